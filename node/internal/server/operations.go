package server

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/mayfly/mayfly/cluster"
	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/resp"
)

// changeTimeout bounds a change of leader or of members.
const changeTimeout = 10 * time.Second

func operationCommands() []local {
	const admin = command.Admin | command.NoScript | command.NoMulti
	return []local{
		{"mayfly|status", 2, admin, early | waits, clusterStatus, "Describes the cluster and its members, in JSON."},
		{"mayfly|transfer", -2, admin, waits, transferLead, "Moves leadership to the named voter, or to any, and returns the new leader's name."},
		{"mayfly|remove", 3, admin, waits, removeMember, "Takes a member out of the cluster for good, unless that would cost the quorum."},
	}
}

// clusterReport is the reply to MAYFLY STATUS, as the node that was asked sees things.
type clusterReport struct {
	Cluster     string         `json:"cluster"`
	Node        string         `json:"node"`
	Leader      string         `json:"leader"`
	Term        uint64         `json:"term"`
	CommitIndex uint64         `json:"commit_index"`
	Level       uint32         `json:"level"`
	Members     []memberReport `json:"members"`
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

func clusterStatus(c *session, _ [][]byte) error {
	srv := c.srv
	reports := srv.Cluster.Survey(srv.ctx)
	s := srv.Cluster.Status()
	all := clusterReport{Cluster: s.ClusterID, Node: s.Name, Leader: s.LeaderName, Term: s.Term,
		CommitIndex: s.CommitIndex, Level: srv.Level(), Members: []memberReport{}}
	for _, m := range s.Members {
		row := memberReport{Name: m.Name, ID: m.ID, Role: m.Role(s.LeaderID), State: "unreachable", Digest: cluster.Unknown,
			ClientAddr: m.Meta.ClientAddr, PeerAddr: m.PeerAddr, Version: m.Meta.Version, Level: m.Meta.Level}
		if r, answered := reports[m.ID]; answered {
			row.State, row.AppliedIndex, row.SkewMs, row.Digest = "not-serving", r.AppliedIndex, r.Skew.Milliseconds(), r.Audit.Verdict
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
	c.reply().Bulk(text)
	return nil
}

func transferLead(c *session, args [][]byte) error {
	var to string
	switch len(args) {
	case 2:
	case 3:
		to = string(args[2])
	default:
		return resp.ErrSyntax
	}
	ctx, cancel := context.WithTimeout(c.srv.ctx, changeTimeout)
	defer cancel()
	if err := c.srv.Cluster.Transfer(ctx, to); err != nil {
		return asReply(err)
	}
	c.reply().BulkString(c.srv.Cluster.Status().LeaderName)
	return nil
}

func removeMember(c *session, args [][]byte) error {
	ctx, cancel := context.WithTimeout(c.srv.ctx, changeTimeout)
	defer cancel()
	if err := c.srv.Cluster.Remove(ctx, string(args[2])); err != nil {
		return asReply(err)
	}
	c.reply().OK()
	return nil
}

func asReply(err error) error {
	return resp.Error("ERR " + strings.ReplaceAll(err.Error(), "\n", ": "))
}
