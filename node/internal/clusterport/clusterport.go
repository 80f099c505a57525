// Package clusterport answers the commands by which a client of Redis Cluster learns where each key is. The sessions
// of that port are ordinary ones, and package route gives them MOVED and CROSSSLOT.
//
// Each shard shows as one primary, its leader, with the other members as replicas. Any of them serves the shard's
// keys, so a client that takes the wrong one for the primary pays a hop and gets no error.
//
// The answers come from the view by which this node routes, which has what the node's own shard knows on top of the
// map. So they agree with its MOVED, and a client that asks again after one does not get the old owner back.
package clusterport

import (
	"fmt"
	"net"
	"strings"

	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/node/internal/route"
	"github.com/mayfly/mayfly/node/internal/session"
	"github.com/mayfly/mayfly/node/internal/session/reply"
)

// Options describe the port.
type Options struct {
	Listener net.Listener
	// TLS is set if it takes connections with TLS.
	TLS bool
}

type service struct {
	Options
	router   *route.Router
	sessions *session.Server
	// subcommands are not in the sessions' table, where the other ports and scripts would see them.
	subcommands command.Table[session.Handler]
}

// Register adds the port to a server that has not started.
func Register(router *route.Router, sessions *session.Server, o Options) {
	s := &service{Options: o, router: router, sessions: sessions}
	s.declare()
	sessions.AddClusterPort(&session.ClusterPort{
		Listener: o.Listener, Primary: s.primary, Repeated: s.repeated,
		Handlers: map[string]session.Handler{"cluster": s.cluster, "asking": asking},
	})
}

func (s *service) declare() {
	add := func(name string, arity int, run session.Handler, summary string) {
		s.subcommands.Add(command.Spec{Name: "cluster|" + name, Arity: arity, Summary: summary}, run)
	}
	add("slots", 2, s.slots, "Lists the ranges of slots, each with its primary and replicas.")
	add("shards", 2, s.shards, "Lists the shards, each with its slots and nodes.")
	add("nodes", 2, s.nodes, "Describes each node in a line.")
	add("replicas", 3, s.replicas, "Describes the replicas of the primary with an ID.")
	add("slaves", 3, s.replicas, "Is another name for REPLICAS.")
	add("info", 2, s.info, "Counts the slots and nodes.")
	add("myid", 2, s.myID, "Returns this node's ID.")
	add("myshardid", 2, s.myShardID, "Returns the ID of this node's shard.")
	add("keyslot", 3, keySlot, "Returns a key's slot.")
	add("countkeysinslot", 3, s.countKeysInSlot, "Counts this shard's keys in a slot, by reading all its keys.")
	add("getkeysinslot", 4, s.getKeysInSlot, "Returns up to a number of those keys.")
	add("help", 2, s.help, "Lists the subcommands.")
	for _, r := range refusals {
		for name := range strings.FieldsSeq(r.names) {
			message := fmt.Sprintf("ERR CLUSTER %s is not supported: %s", strings.ToUpper(name), r.instead)
			add(name, -2, session.Refuse(message), "")
		}
	}
}

// refusals are the rest of Redis's subcommands.
var refusals = []struct{ names, instead string }{
	{"addslots addslotsrange delslots delslotsrange flushslots setslot",
		"move slots with 'mayfly shards rebalance' or 'mayfly shards drain'"},
	{"meet replicate", "add a node by starting it with --join, and --shard for its shard"},
	{"forget reset", "take a node out with 'mayfly remove', and a shard with 'mayfly shards forget'"},
	{"failover", "each shard elects its own leader, which 'mayfly transfer' moves"},
	{"bumpepoch set-config-epoch saveconfig",
		"Mayfly numbers and saves the map by itself, and 'mayfly shards' shows it"},
	{"links count-failure-reports", "'mayfly status' shows which nodes are up"},
}

func (s *service) cluster(c *session.Session, args [][]byte) error {
	sub, err := s.subcommands.Resolve(args)
	if err != nil {
		return err
	}
	return sub.Run(c, args)
}

func (s *service) help(c *session.Session, _ [][]byte) error {
	lines := []string{"CLUSTER <subcommand> [<arg> [value] [opt] ...]. Subcommands are:"}
	for _, sub := range s.subcommands.Rows() {
		if sub.Summary != "" {
			lines = append(lines, strings.ToUpper(strings.TrimPrefix(sub.Name, "cluster|")), "    "+sub.Summary)
		}
	}
	c.Reply().Array(len(lines))
	for _, line := range lines {
		c.Reply().Status(line)
	}
	return nil
}

// asking has nothing to do: slots move whole, so no client is ever told to ask.
var asking = session.Answer(ok)

var ok reply.Value = (*resp.Writer).OK
