package admin

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/mayfly/mayfly/cluster"
	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/fsm/shard"
	"github.com/mayfly/mayfly/node/internal/replica"
	"github.com/mayfly/mayfly/node/internal/session"
)

// changeTimeout bounds a change of leader or of members.
const changeTimeout = 10 * time.Second

func (a *service) operationCommands() []session.Command {
	const admin = command.Admin | command.NoScript | command.NoMulti
	return []session.Command{
		{Name: "mayfly|status", Arity: 2, Flags: admin, Traits: session.Early | session.Waits, Run: a.clusterStatus,
			Summary: "Describes the cluster and its members, in JSON."},
		{Name: "mayfly|transfer", Arity: -2, Flags: admin, Traits: session.Waits, Run: a.transferLead,
			Summary: "Moves leadership to the named voter, or to any, and returns the new leader's name."},
		{Name: "mayfly|remove", Arity: 3, Flags: admin, Traits: session.Waits, Run: a.removeMember,
			Summary: "Takes a member out of the cluster for good, unless that would cost the quorum."},
	}
}

// clusterReport is the reply to MAYFLY STATUS, as the node that was asked sees things.
type clusterReport struct {
	Cluster     string          `json:"cluster"`
	Node        string          `json:"node"`
	Leader      string          `json:"leader"`
	Term        uint64          `json:"term"`
	CommitIndex uint64          `json:"commit_index"`
	Level       uint32          `json:"level"`
	Members     []memberReport  `json:"members"`
	Import      *replica.Import `json:"import,omitempty"`
	// Shard is the node's own, of which all the above speaks. Shards has all, if there are several.
	Shard  string          `json:"shard"`
	Shards []shard.Summary `json:"shards,omitempty"`
}

type memberReport struct {
	Name         string          `json:"name"`
	ID           string          `json:"id"`
	Role         string          `json:"role"`
	State        string          `json:"state"`
	ClientAddr   string          `json:"client_addr"`
	PeerAddr     string          `json:"peer_addr"`
	Version      string          `json:"version"`
	Level        uint32          `json:"level"`
	AppliedIndex uint64          `json:"applied_index"`
	SkewMs       int64           `json:"clock_skew_ms"`
	Digest       cluster.Verdict `json:"digest"`
}

func (a *service) clusterStatus(c *session.Session, _ [][]byte) error {
	reports := a.replica.Cluster.Survey(a.sessions.Context())
	s := a.replica.Cluster.Status()
	all := clusterReport{Cluster: s.ClusterID, Node: s.Name, Leader: s.LeaderName, Term: s.Term,
		CommitIndex: s.CommitIndex, Level: a.replica.Level(), Members: []memberReport{},
		Import: a.replica.Summary().Import, Shard: a.replica.Shard(), Shards: a.Shards(a.sessions.Context())}
	for _, m := range s.Members {
		row := memberReport{
			Name: m.Name, ID: m.ID, Role: m.Role(s.LeaderID), State: "unreachable", Digest: cluster.Unknown,
			ClientAddr: m.Meta.ClientAddr, PeerAddr: m.PeerAddr, Version: m.Meta.Version, Level: m.Meta.Level,
		}
		if r, answered := reports[m.ID]; answered {
			row.State, row.AppliedIndex = "not-serving", r.AppliedIndex
			row.SkewMs, row.Digest = r.Skew.Milliseconds(), r.Audit.Verdict
			if r.Serving {
				row.State = "serving"
			}
		}
		all.Members = append(all.Members, row)
	}
	text, err := json.Marshal(all)
	if err != nil {
		return asReply(err)
	}
	c.Reply().Bulk(text)
	return nil
}

func (a *service) transferLead(c *session.Session, args [][]byte) error {
	var to string
	switch len(args) {
	case 2:
	case 3:
		to = string(args[2])
	default:
		return resp.ErrSyntax
	}
	ctx, cancel := context.WithTimeout(a.sessions.Context(), changeTimeout)
	defer cancel()
	if err := a.replica.Cluster.Transfer(ctx, to); err != nil {
		return cmp.Or(a.pointElsewhere(ctx, to), asReply(err))
	}
	leader := a.replica.Cluster.Status().LeaderName
	c.Audit("MAYFLY TRANSFER", session.Done, "leader", leader)
	c.Reply().BulkString(leader)
	return nil
}

func (a *service) removeMember(c *session.Session, args [][]byte) error {
	ctx, cancel := context.WithTimeout(a.sessions.Context(), changeTimeout)
	defer cancel()
	if err := a.replica.Cluster.Remove(ctx, string(args[2])); err != nil {
		if ctx.Err() != nil {
			c.Audit("MAYFLY REMOVE", session.Unknown, "member", string(args[2]))
		}
		return cmp.Or(a.pointElsewhere(ctx, string(args[2])), asReply(err))
	}
	c.Audit("MAYFLY REMOVE", session.Done, "member", string(args[2]))
	c.Reply().OK()
	return nil
}

func asReply(err error) error {
	return resp.Error("ERR " + strings.ReplaceAll(err.Error(), "\n", ": "))
}
