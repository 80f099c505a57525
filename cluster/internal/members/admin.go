package members

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/mayfly/mayfly/cluster/internal/consensus"
	"github.com/mayfly/mayfly/cluster/internal/format"
	"github.com/mayfly/mayfly/cluster/internal/peer"
	"github.com/mayfly/mayfly/cluster/internal/store"
	"github.com/mayfly/mayfly/cluster/internal/wait"
)

const (
	// requestTimeout bounds one attempt of the leader at a request.
	requestTimeout = 10 * time.Second
	// stepDownTimeout bounds how long a leader looks for a successor.
	stepDownTimeout = 3 * time.Second
)

// ErrRemoved stops a node that an operator has removed.
var ErrRemoved = errors.New(
	"this node was removed from its cluster: to join again as a new member, delete its data folder")

var errUnconfirmed = errors.New("no leader confirmed the change in time")

// A request asks the leader for a change. It names members by ID and describes the outcome, so it can be made again
// after a lost answer.
type request struct {
	// Remove is a member that is to go for good.
	Remove string `json:"remove,omitempty"`
	// Yield is a member that is stopping, and is to lose its vote if there are more than Keep voters.
	Yield string `json:"yield,omitempty"`
	Keep  int    `json:"keep,omitempty"`
	// Otherwise From is to lead no longer, and To, if given, is to lead.
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
}

func (r request) isTransfer() bool { return r.Remove == "" && r.Yield == "" }

// metBy reports whether the request is a transfer that has nothing left to do under this leader.
func (r request) metBy(leader string) bool {
	return r.isTransfer() && (leader == r.To || r.To == "" && leader != r.From)
}

// Admin takes an operator's requests to the leader.
type Admin struct {
	cfg       Config
	ctx       context.Context
	directory *Directory
	changer   *Changer
	removing  wait.Mutex // held by each call of Remove
}

// NewAdmin registers the handlers for other nodes' requests, and for the leader's dismissal of this one.
func NewAdmin(ctx context.Context, cfg Config, directory *Directory, changer *Changer) *Admin {
	a := &Admin{cfg: cfg, ctx: ctx, directory: directory, changer: changer, removing: wait.NewMutex()}
	cfg.Net.Handle(peer.OpAdmin, a.serveRequest)
	cfg.Net.Handle(peer.OpDismiss, a.serveDismissal)
	return a
}

// Remove takes a member, given by name or ID, out of the cluster for good.
func (a *Admin) Remove(ctx context.Context, member string) error {
	id, err := a.directory.find(member)
	if err != nil {
		return err
	}
	if !a.removing.LockUnless(ctx) {
		return errUnconfirmed
	}
	defer a.removing.Unlock()
	return a.submit(ctx, request{Remove: id})
}

// Transfer makes a voter, given by name or ID, the leader. With no member it picks the one that is furthest ahead.
func (a *Admin) Transfer(ctx context.Context, member string) (err error) {
	r := request{From: a.cfg.Consensus.View().Leader}
	if member != "" {
		r.To, err = a.directory.find(member)
	} else if r.From == "" {
		err = consensus.ErrNoQuorum
	}
	if err != nil {
		return err
	}
	return a.submit(ctx, r)
}

// StepDown passes the lead on, if this node has it and another can take it.
func (a *Admin) StepDown() {
	if a.cfg.Consensus.View().Own == nil || len(a.cfg.Consensus.Voters()) == 1 {
		return
	}
	ctx, cancel := context.WithTimeout(a.ctx, stepDownTimeout)
	defer cancel()
	if err := a.submit(ctx, request{From: a.cfg.Self.ID}); err != nil && a.ctx.Err() == nil {
		a.cfg.Log.Info("leadership not handed over", "reason", err)
	}
}

// submit takes a request to whoever leads, until one has carried it out or declined.
func (a *Admin) submit(ctx context.Context, r request) error {
	for {
		v, err := a.cfg.Consensus.View(), consensus.ErrNoQuorum
		switch {
		case v.Leader == "":
		case r.metBy(v.Leader):
			return nil
		case v.Own != nil:
			err = a.carryOut(ctx, v.Own, r)
		default:
			err = a.forward(ctx, v.Leader, r)
		}
		if _, final := errors.AsType[declined](err); final || err == nil && !r.isTransfer() {
			return err
		}
		wait.Sleep(v.Ctx, consensus.RetryPause)
		if ctx.Err() != nil || a.ctx.Err() != nil {
			return errors.Join(errUnconfirmed, err)
		}
	}
}

func (a *Admin) forward(ctx context.Context, leader string, r request) error {
	body, err := json.Marshal(r)
	if err != nil {
		return err
	}
	reply, err := a.cfg.Net.Call(ctx, leader, requestTimeout, peer.OpAdmin, body)
	if len(reply) > 0 {
		return declined(reply)
	}
	return err
}

func (a *Admin) serveRequest(call peer.Request) ([]byte, error) {
	var r request
	if err := json.Unmarshal(call.Body, &r); err != nil {
		return nil, err
	}
	t := a.cfg.Consensus.View().Own
	if t == nil {
		return nil, consensus.ErrNotLeader
	}
	err := a.carryOut(t.Ctx, t, r)
	if reason, final := errors.AsType[declined](err); final {
		return []byte(reason), nil
	}
	return nil, err
}

func (a *Admin) carryOut(ctx context.Context, t *consensus.Term, r request) error {
	select {
	case <-t.Opened():
	case <-t.Ctx.Done():
		return consensus.ErrNotLeader
	case <-ctx.Done():
		return ctx.Err()
	}
	switch {
	case r.Remove != "":
		return a.changer.removeForGood(t, r.Remove)
	case r.Yield != "":
		return a.changer.takeVote(t, r.Yield, r.Keep)
	case r.metBy(a.cfg.Self.ID):
		return nil
	}
	return a.changer.transfer(ctx, t, r.To)
}

// serveDismissal stops this node on the leader's word.
func (a *Admin) serveDismissal(call peer.Request) ([]byte, error) {
	fields := format.NewReader(call.Body)
	forGood, why := fields.Uint() != 0, string(fields.Bytes())
	if err := fields.Err(); err != nil {
		return nil, err
	}
	// A node that has asked for its own removal gets its answer first.
	a.removing.Lock()
	defer a.removing.Unlock()
	reason := errors.New(why)
	if forGood {
		reason = ErrRemoved
		a.cfg.Folder.Update(func(id *store.Identity) bool {
			id.Removed = true
			return true
		})
	}
	a.cfg.Fatal(reason)
	return nil, nil
}
