// Package tx is the replicated side of transactions: the table of watched keys,
// and the check that opens an EXEC.
package tx

import (
	"errors"
	"slices"

	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/level"
	"github.com/mayfly/mayfly/fsm/resp"
)

// The commands' names. A watch's name is unique within its origin.
const (
	// Watch takes the watch's name and keys.
	Watch = "mayfly.watch"
	// WatchMore is Watch for a watch that should exist. If a move has ended it, or another node made it, it is broken.
	WatchMore = "mayfly.watch-more"
	// Unwatch takes the watch's name.
	Unwatch = "mayfly.unwatch"
	// Exec takes the watch's name or an empty one, the length of the reply, how
	// many of the following commands are the transaction's, and 1 if any adds data.
	Exec = "mayfly.exec"
)

const execArity = 5

const errTooManyKeys resp.Error = "ERR too many keys are being watched in the cluster"

// Family declares the commands.
var Family = &engine.Family{
	Group: command.Transactions, SectionName: "watches", Section: func() engine.Section { return newTable() },
	Commands: []engine.Command{
		{Name: Watch, Arity: -3, Flags: command.Internal, Run: watchKeys},
		{Name: WatchMore, Arity: -3, Flags: command.Internal, Level: level.Two, Run: watchMore},
		{Name: Unwatch, Arity: 2, Flags: command.Internal, Run: unwatch},
		{Name: Exec, Arity: execArity, Flags: command.Internal, Run: exec},
	},
}

func watchOf(c *engine.Call) (*table, watchID) {
	return engine.SectionOf[*table](c.State), watchID{c.Origin, string(c.Args[1])}
}

func watchKeys(c *engine.Call) error {
	t, id := watchOf(c)
	for _, name := range c.Args[2:] {
		// A key that is already dead goes now, so that its removal later is no change.
		c.Peek(name)
		w, key := t.open(id), watchedKey{c.DB, string(name)}
		_, known := w.known[key]
		switch {
		case known:
		case c.AtLevelOne():
			if err := t.addAtLevelOne(w, key); err != nil {
				return err
			}
		case t.admits(w, key):
			t.add(w, key)
		default:
			// Its EXEC will fail whatever happens to the keys, so others can have their room.
			w.broken = true
			t.empty(w)
			return errTooManyKeys
		}
	}
	c.Out.OK()
	return nil
}

func watchMore(c *engine.Call) error {
	if t, id := watchOf(c); t.watches[id] == nil {
		t.open(id).broken = true
	}
	return watchKeys(c)
}

// EndWatches removes the watches with a key that is leaving, and those that have no key left to tell by. Their EXEC
// fails wherever it goes.
func EndWatches(s *engine.State, leaving func(db int, key []byte) bool) {
	t := engine.SectionOf[*table](s)
	for id, w := range t.watches {
		leaves := func(key watchedKey) bool { return leaving(key.db, []byte(key.name)) }
		if len(w.keys) == 0 || slices.ContainsFunc(w.keys, leaves) {
			t.remove(id)
		}
	}
}

func unwatch(c *engine.Call) error {
	t, id := watchOf(c)
	t.remove(id)
	c.Out.OK()
	return nil
}

func exec(c *engine.Call) error {
	length, ok1 := resp.ParseInt(c.Args[2])
	members, ok2 := resp.ParseInt(c.Args[3])
	if !ok1 || !ok2 {
		return errors.New("malformed counts")
	}
	intact := len(c.Args[1]) == 0 || endWatch(c)
	switch {
	case string(c.Args[4]) == "1" && c.LockedOut():
		c.Skip(int(members))
		return "EXECABORT Transaction discarded because of: " + c.Lock.Refusal()
	case string(c.Args[4]) == "1" && c.Full():
		c.Skip(int(members))
		return "EXECABORT Transaction discarded because of: " + engine.ErrOutOfMemory
	case !intact:
		c.Skip(int(members))
		c.Out.NullArray()
	default:
		c.Out.Array(int(length))
	}
	return nil
}

// Members returns how many of the ops after this one are its transaction: none, unless it is Exec.
func Members(op *engine.Op) int {
	if len(op.Args) != execArity || string(op.Args[0]) != Exec {
		return 0
	}
	members, _ := resp.ParseInt(op.Args[3])
	return int(members)
}

// Abandon stands in for an op that is answered without being run. If it is Exec, its watch ends
// and its transaction is skipped.
func Abandon(s *engine.Step, op *engine.Op) {
	if len(op.Args) == execArity && string(op.Args[0]) == Exec {
		engine.SectionOf[*table](s.State).remove(watchID{s.Origin, string(op.Args[1])})
		s.Skip(Members(op))
	}
}

// endWatch reports whether no watched key has changed or reached its deadline.
func endWatch(c *engine.Call) bool {
	t, id := watchOf(c)
	w := t.watches[id]
	if w == nil {
		return false
	}
	for _, key := range w.keys {
		c.DB = key.db
		c.Peek([]byte(key.name))
	}
	t.remove(id)
	return !w.broken
}

// WatchedKeys counts the keys that some connection watches, and that have not changed since.
func WatchedKeys(s *engine.State) (n int) {
	for _, keys := range engine.SectionOf[*table](s).unchanged {
		n += len(keys)
	}
	return n
}
