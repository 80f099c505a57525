package server

import (
	"strings"

	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/level"
)

// traits say when a command that the node serves itself may run.
type traits uint8

const (
	// early: before the node has caught up, and so with no quorum.
	early traits = 1 << iota
	// eager: without waiting for the replies of the commands ahead of it, so
	// that it does not split a batch.
	eager
	// unqueued: at once, even after MULTI.
	unqueued
	// whileSubscribed: on a RESP2 connection that has subscriptions.
	whileSubscribed
	// secret: its arguments stay out of MONITOR and SLOWLOG.
	secret
	// waits: its time is spent waiting, and is not counted as execution.
	waits
)

// handler writes its reply to c.reply(), or returns a resp.Error.
type handler func(c *session, args [][]byte) error

// action has no run for a command of the state machine.
type action struct {
	run    handler
	traits traits
}

type (
	table = command.Table[action]
	row   = command.Row[action]
)

func has(r *row, t traits) bool { return r.Run.traits&t != 0 }

// local is the declaration of a command that the node serves itself.
type local struct {
	name    string
	arity   int
	flags   command.Flags
	traits  traits
	run     handler
	summary string
}

type family struct {
	group    command.Group
	commands []local
}

func families() []family {
	return []family{
		{command.Connection, connectionCommands()},
		{command.Connection, clientCommands()},
		{command.Connection, trackingCommands()},
		{command.Connection, waitCommands()},
		{command.Transactions, transactionCommands()},
		{command.PubSub, subscribeCommands()},
		{command.Server, configCommands()},
		{command.Server, userCommands()},
		{command.Server, introspectionCommands()},
		{command.Server, adminCommands()},
		{command.Server, diagnosticCommands()},
		{command.Server, operationCommands()},
		{command.Server, syncCommands()},
		{command.Server, refusedCommands()},
	}
}

func newTable() *table {
	t := new(table)
	for _, spec := range fsm.Commands() {
		if !spec.Is(command.Internal) {
			t.Add(spec, action{})
		}
	}
	for _, f := range families() {
		for _, l := range f.commands {
			spec := command.Spec{Name: l.name, Arity: l.arity, Flags: l.flags, Group: f.group, Summary: l.summary}
			if l.name == "watch" {
				spec.Keys = command.AllKeys
			}
			t.Add(spec, action{l.run, l.traits})
		}
	}
	for _, container := range t.TopLevel() {
		if container.Subs != nil && container.Subs["help"] == nil {
			t.Add(command.Spec{Name: container.Name + "|help", Arity: 2, Group: container.Group, Summary: "Lists the subcommands."},
				action{help(container), early})
		}
	}
	return t
}

func help(container *row) handler {
	return func(c *session, _ [][]byte) error {
		out, subs := c.reply(), container.Subcommands()
		out.Array(1 + 2*len(subs))
		out.Status(strings.ToUpper(container.Name) + " <subcommand> [<arg> [value] [opt] ...]. Subcommands are:")
		for _, sub := range subs {
			out.Status(strings.ToUpper(sub.Name[len(container.Name)+1:]))
			out.Status("    " + sub.Summary)
		}
		return nil
	}
}

// NodeCommands returns the specs of the commands that the node serves itself.
func NodeCommands() []command.Spec {
	var specs []command.Spec
	for _, r := range newTable().Rows() {
		if r.Run.run != nil {
			specs = append(specs, r.Spec)
		}
	}
	return specs
}

// Level is the level of this build. A build for fault tests may have a command above it.
func Level() uint32 {
	newest := uint32(level.Newest)
	for _, spec := range fsm.Commands() {
		newest = max(newest, spec.Level)
	}
	return newest
}
