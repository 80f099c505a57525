package session

import (
	"slices"
	"strings"

	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/level"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/node/internal/session/reply"
)

// Traits say when a command that the node serves itself may run.
type Traits uint16

const (
	// Early: before the node has caught up, and so with no quorum.
	Early Traits = 1 << iota
	// Secret: its arguments stay out of MONITOR and SLOWLOG.
	Secret
	// Waits: its time is spent waiting, and is not counted as execution.
	Waits
	// eager: without waiting for the replies of the commands ahead of it, so
	// that it does not split a batch.
	eager
	// unqueued: at once, even after MULTI.
	unqueued
	// whileSubscribed: on a RESP2 connection that has subscriptions.
	whileSubscribed
	// wraps: never, since the command inside it runs in its place.
	wraps
	// audited marks one of the flushes.
	audited
	// generated marks a HELP that Add has made up.
	generated
)

// Handler runs on the connection's goroutine. It writes its reply to c.Reply(),
// or returns a resp.Error.
type Handler func(c *Session, args [][]byte) error

// Command declares a command that the node serves itself, with no replicated state.
type Command struct {
	Name    string
	Arity   int
	Flags   command.Flags
	Keys    command.Keys
	Traits  Traits
	Run     Handler
	Summary string
	// Level is set for a command that the previous release lacks. Below it, scripts take the name for unknown.
	Level uint32
}

// Action is what a row of the table does. For a command of the state machine it is zero.
type Action struct {
	run    Handler
	traits Traits
	// onClusterPort, if set, runs there in place of run.
	onClusterPort Handler
}

type (
	// Table holds every command that a client can send.
	Table = command.Table[Action]
	// Row is one of them.
	Row = command.Row[Action]
)

// Has reports whether the command has the trait.
func Has(r *Row, t Traits) bool { return r.Run.traits&t != 0 }

// addBuiltIns fills the table with the state machine's commands and those on a connection's own state.
func (s *Server) addBuiltIns() {
	for _, spec := range fsm.Commands() {
		if !spec.Is(command.Internal) {
			var action Action
			if slices.Contains(flushes, spec.Name) {
				action.traits = audited
			}
			s.table.Add(spec, action)
		}
	}
	s.Add(command.Connection, slices.Concat(connectionCommands(), clientCommands(), trackingCommands()))
	s.Add(command.Transactions, slices.Concat(transactionCommands(), onceCommands()))
	s.Add(command.PubSub, subscribeCommands())
	s.Add(command.Server, monitorCommands())
}

// Add declares more commands. It is called before Serve.
func (s *Server) Add(group command.Group, commands []Command) {
	for _, c := range commands {
		spec := command.Spec{Name: c.Name, Arity: c.Arity, Flags: c.Flags, Keys: c.Keys, Group: group,
			Summary: c.Summary, Level: c.Level}
		s.table.Add(spec, Action{run: c.Run, traits: c.Traits})
	}
	for _, container := range s.table.TopLevel() {
		if container.Subs != nil && container.Subs["help"] == nil {
			spec := command.Spec{
				Name: container.Name + "|help", Arity: 2, Group: container.Group, Summary: "Lists the subcommands.",
				Level: level.Newest,
			}
			s.table.Add(spec, Action{run: help(container), traits: Early | generated})
		}
		// A later call may bring an older subcommand, and a script's error for HELP must not depend on their order.
		if row := container.Subs["help"]; row != nil && Has(row, generated) {
			row.Level = firstLevel(container)
		}
	}
	rows := len(s.table.Rows())
	s.Counters.commands = slices.Grow(s.Counters.commands[:0], rows)[:rows] // each is large, and all are still zero
}

// firstLevel returns the level that brought the first of a container's subcommands.
func firstLevel(container *Row) uint32 {
	first := uint32(level.Newest)
	for _, sub := range container.Subs {
		first = min(first, sub.Level)
	}
	return first
}

// Table returns the commands, which the caller must not change.
func (s *Server) Table() *Table { return &s.table }

// NodeCommands returns the specs of the commands that the node serves itself.
func (s *Server) NodeCommands() []command.Spec {
	var specs []command.Spec
	for _, r := range s.table.Rows() {
		if r.Run.run != nil {
			specs = append(specs, r.Spec)
		}
	}
	return specs
}

func help(container *Row) Handler {
	return func(c *Session, _ [][]byte) error {
		out, subs := c.Reply(), container.Subcommands()
		out.Array(1 + 2*len(subs))
		out.Status(strings.ToUpper(container.Name) + " <subcommand> [<arg> [value] [opt] ...]. Subcommands are:")
		for _, sub := range subs {
			out.Status(strings.ToUpper(sub.Name[len(container.Name)+1:]))
			out.Status("    " + sub.Summary)
		}
		return nil
	}
}

// Answer returns a handler whose reply is always the same.
func Answer(v reply.Value) Handler {
	return func(c *Session, _ [][]byte) error {
		v(c.Reply())
		return nil
	}
}

// Refuse returns a handler that always fails with the message.
func Refuse(message string) Handler {
	return func(*Session, [][]byte) error { return resp.Error(message) }
}
