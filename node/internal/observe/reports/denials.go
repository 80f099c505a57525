package reports

import (
	"cmp"
	"slices"
	"strings"

	"github.com/mayfly/mayfly/fsm/acl"
	"github.com/mayfly/mayfly/node/internal/observe/fleet"
	"github.com/mayfly/mayfly/node/internal/observe/history"
)

const denialsShown = 50

// Denial is an entry of a member's ACL log.
type Denial struct {
	// AtMs is the time of the last of Count.
	AtMs  int64  `json:"at_ms"`
	Count int64  `json:"count"`
	Node  string `json:"node"`
	User  string `json:"user"`
	// Reason is auth, command, key or channel, and Object is its name.
	Reason     string `json:"reason"`
	Object     string `json:"object"`
	Client     string `json:"client"`
	ClientName string `json:"client_name"`
}

func (r *Reports) ownDenials(fleet.None) (all []Denial) {
	for _, d := range r.node.Sessions.Denials.Latest(denialsShown) {
		field := func(name string) string {
			_, rest, _ := strings.Cut(d.Client, " "+name+"=")
			value, _, _ := strings.Cut(rest, " ")
			return history.Text(value)
		}
		all = append(all, Denial{AtMs: d.Last.UnixMilli(), Count: d.Count, User: history.Text(d.User),
			Reason: d.Reason, Object: history.Text(d.Object), Client: field("addr"), ClientName: field("name")})
	}
	return all
}

// denials returns the latest of the members that answer, newest first.
func (r *Reports) denials(*acl.User) []Denial {
	all := []Denial{}
	answers, _ := r.askDenials.AskAll(fleet.None{})
	for _, a := range answers {
		for _, d := range a.Value {
			d.Node = a.Name
			all = append(all, d)
		}
	}
	slices.SortStableFunc(all, func(a, b Denial) int { return cmp.Compare(b.AtMs, a.AtMs) })
	return all[:min(len(all), denialsShown)]
}
