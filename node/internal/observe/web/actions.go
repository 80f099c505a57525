package web

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"mime"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/mayfly/mayfly/fsm/acl"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/node/internal/observe/console"
	"github.com/mayfly/mayfly/node/internal/observe/fleet"
	"github.com/mayfly/mayfly/node/internal/observe/history"
	"github.com/mayfly/mayfly/node/internal/observe/spell"
)

const maxActionBytes = 64 << 10

var errNoClient = errors.New("there is no such client on that node")

// order is the body of a request for an action. Each action reads only some of it.
type order struct {
	Action    string `json:"action"`
	Confirmed bool   `json:"confirmed"`
	DB        int    `json:"db"`
	// Key is spelled as in a Go string.
	Key *string `json:"key"`
	// TTLSeconds is -1 for none.
	TTLSeconds int64  `json:"ttl_seconds"`
	Setting    string `json:"setting"`
	Value      string `json:"value"`
	Node       string `json:"node"`
	ClientID   int64  `json:"client_id"`

	request *http.Request
	user    *acl.User
}

// outcome is the reply to an order.
type outcome struct {
	Message string `json:"message"`
	// Download is the address of a backup.
	Download string `json:"download,omitempty"`
}

type action struct {
	// deed follows the user's name on the timeline, which names no key. It is empty for what leaves no mark.
	deed string
	// details are for the audit log, and hold no value.
	details func(o *order) string
	run     func(s *Site, o *order) (outcome, error)
}

func keyDetails(o *order) string {
	return fmt.Sprintf("db=%d key=%.512s", o.DB, *cmp.Or(o.Key, new("")))
}

func nodeDetails(o *order) string { return "node=" + history.Text(o.Node) }

var actions = map[string]action{
	"delete-key": {"deleted a key", keyDetails, (*Site).deleteKey},
	"set-ttl": {"changed a key's TTL",
		func(o *order) string { return fmt.Sprintf("%s ttl=%d", keyDetails(o), o.TTLSeconds) }, (*Site).setTTL},
	"set-setting": {"changed a setting",
		func(o *order) string { return "setting=" + history.Text(o.Setting) }, (*Site).setSetting},
	"kill-client": {"closed a client's connection",
		func(o *order) string { return fmt.Sprintf("%s id=%d", nodeDetails(o), o.ClientID) }, (*Site).killClient},
	"move-leader": {"moved leadership", nodeDetails, (*Site).moveLeader},
	"snapshot":    {"asked for a snapshot", nodeDetails, (*Site).snapshot},
	"backup":      {"", func(*order) string { return "" }, (*Site).offerBackup},
}

// act takes only JSON, which no form can send, and no other origin's script without a consent that is never given.
// That holds even for a browser that does not say where a request comes from.
func (s *Site) act(w http.ResponseWriter, r *http.Request, user *acl.User) {
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind != "application/json" {
		http.Error(w, "the body must be application/json", http.StatusUnsupportedMediaType)
		return
	}
	o, body := order{request: r, user: user}, json.NewDecoder(http.MaxBytesReader(w, r.Body, maxActionBytes))
	body.DisallowUnknownFields()
	err := body.Decode(&o)
	a, known := actions[o.Action]
	switch {
	case err != nil:
		http.Error(w, "cannot read the body: "+err.Error(), http.StatusBadRequest)
		return
	case !known:
		names := strings.Join(slices.Sorted(maps.Keys(actions)), ", ")
		http.Error(w, "action must be one of "+names, http.StatusBadRequest)
		return
	case !o.Confirmed:
		http.Error(w, `an action needs "confirmed": true`, http.StatusBadRequest)
		return
	}
	result, err := a.run(s, &o)
	if a.deed != "" || err != nil {
		s.record(r, user, o.Action, a.deed, a.details(&o), err)
	}
	if err != nil {
		http.Error(w, err.Error(), statusOf(err))
		return
	}
	writeJSON(w, result)
}

// record leaves an audit line, and marks the timeline if the action was done.
func (s *Site) record(r *http.Request, user *acl.User, name, deed, details string, err error) {
	effect := "refused"
	switch {
	case err == nil:
		effect = "done"
		s.reports.History.Note(history.KindAction, history.Text(user.Name)+" "+deed)
	case statusOf(err) == http.StatusServiceUnavailable:
		effect = "unknown"
	}
	s.Audit.Info("audit", "action", "dashboard "+name, "user", user.Name, "client", r.RemoteAddr, "outcome", effect,
		"details", details)
}

func (s *Site) command(o *order, words ...string) (string, error) {
	return withSession(s, o.request, o.user, o.DB, func(c *console.Session) (string, error) { return c.Do(words...) })
}

// onKey runs a command on the order's key.
func (s *Site) onKey(o *order, command string, args ...string) (string, error) {
	if o.Key == nil {
		return "", badRequest{errors.New("this action needs a key")}
	}
	key, err := spell.Parse(*o.Key)
	if err != nil {
		return "", badRequest{err}
	}
	return s.command(o, append([]string{command, key}, args...)...)
}

func found(reply string, err error) error {
	if err == nil && reply == "0" {
		return console.ErrNoKey
	}
	return err
}

func (s *Site) deleteKey(o *order) (outcome, error) {
	return outcome{Message: "The key is deleted."}, found(s.onKey(o, "DEL"))
}

func (s *Site) setTTL(o *order) (outcome, error) {
	switch {
	case o.TTLSeconds == -1:
		reply, err := s.onKey(o, "PERSIST")
		if reply == "0" {
			return outcome{Message: "There was no TTL to remove."}, nil
		}
		return outcome{Message: "The TTL is removed."}, err
	case o.TTLSeconds < 1: // EXPIRE would delete the key
		return outcome{}, badRequest{errors.New("ttl_seconds must be at least 1, or -1 for none")}
	}
	return outcome{Message: "The TTL is set."}, found(s.onKey(o, "EXPIRE", strconv.FormatInt(o.TTLSeconds, 10)))
}

func (s *Site) setSetting(o *order) (outcome, error) {
	_, err := s.command(o, "CONFIG", "SET", o.Setting, o.Value)
	return outcome{Message: "The setting is changed for the whole cluster."}, err
}

func (s *Site) moveLeader(o *order) (outcome, error) {
	if m, err := s.member(o, "MAYFLY", "TRANSFER", o.Node); err == nil && m.Group != s.node.Router.Shard() {
		failure, err := s.askLead.Ask(m, fleet.None{})
		if failure != "" {
			err = badRequest{errors.New(failure)}
		}
		return outcome{Message: m.Name + " leads now."}, err
	}
	leader, err := s.command(o, "MAYFLY", "TRANSFER", o.Node)
	return outcome{Message: leader + " leads now."}, err
}

// takeLead makes this node the leader of its shard, for the dashboard of another. It returns why it could not.
func (s *Site) takeLead(fleet.None) (failure string) {
	ctx, cancel := context.WithTimeout(s.node.Sessions.Context(), s.node.Sessions.RequestTimeout())
	defer cancel()
	if err := s.node.Replica.Cluster.Transfer(ctx, s.node.Replica.Cluster.Origin().ID); err != nil {
		return err.Error()
	}
	return ""
}

// member returns the node of an order that stands for a command which would reach only this node.
func (s *Site) member(o *order, command ...string) (fleet.Member, error) {
	if !s.may(o.user, command...) {
		return fleet.Member{}, resp.Error("NOPERM this user may not run " + strings.Join(command, " "))
	}
	members := s.node.Fleet.Members()
	i := slices.IndexFunc(members, func(m fleet.Member) bool { return m.Name == o.Node })
	if i < 0 {
		return fleet.Member{}, badRequest{fmt.Errorf("no member is called %.100q", o.Node)}
	}
	return members[i], nil
}

func (s *Site) killClient(o *order) (outcome, error) {
	m, err := s.member(o, "CLIENT", "KILL", "ID", strconv.FormatInt(o.ClientID, 10))
	if err != nil {
		return outcome{}, err
	}
	killed, err := s.askKill.Ask(m, o.ClientID)
	if err == nil && !killed {
		err = errNoClient
	}
	return outcome{Message: "The connection is closed."}, err
}

func (s *Site) snapshot(o *order) (outcome, error) {
	m, err := s.member(o, "BGSAVE")
	if err != nil {
		return outcome{}, err
	}
	begun, err := s.askSnapshot.Ask(m, fleet.None{})
	if err == nil && !begun {
		err = badRequest{errors.New(m.Name + " is already taking a snapshot")}
	}
	return outcome{Message: m.Name + " is taking a snapshot."}, err
}

func (s *Site) beginSnapshot(fleet.None) bool {
	snapshot := s.node.Replica.BeginSave()
	if snapshot != nil {
		go func() { // it ends if the node stops
			if err := snapshot(); err != nil {
				s.node.Logger.Error("a snapshot for the dashboard failed", "error", err)
			}
		}()
	}
	return snapshot != nil
}
