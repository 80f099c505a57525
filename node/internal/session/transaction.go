package session

import (
	"slices"
	"strings"

	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/node/internal/wire"
)

func transactionCommands() []Command {
	const flags, control = command.Fast | command.NoScript, eager | unqueued
	return []Command{
		{Name: "multi", Arity: 1, Flags: flags, Traits: control, Run: multi,
			Summary: "Starts a transaction."},
		{Name: "exec", Arity: 1, Flags: command.NoScript, Traits: control | Waits, Run: exec,
			Summary: "Runs the queued commands as one step."},
		{Name: "discard", Arity: 1, Flags: flags, Traits: control, Run: discard,
			Summary: "Abandons a transaction."},
		{Name: "watch", Arity: -2, Keys: command.AllKeys, Flags: flags, Traits: control, Run: watchKeys,
			Summary: "Makes the next EXEC fail if any of the keys changes first."},
		{Name: "unwatch", Arity: 1, Flags: flags, Traits: eager, Run: unwatch,
			Summary: "Forgets the watched keys."},
	}
}

type transaction struct {
	commands []queuedCommand
	bytes    int
	// refused is set once a command could not be queued.
	refused bool
	// noRoom is set once one has been refused for want of memory. That command is kept,
	// since under ONCE the transaction may be the resend of one that has run.
	noRoom bool
	// watch is nil unless the connection watches keys.
	watch *watch
}

type queuedCommand struct {
	*Row
	args [][]byte
}

// InTransaction reports whether the connection is between MULTI and the end of EXEC.
func (c *Session) InTransaction() bool { return c.queued >= 0 }

func multi(c *Session, _ [][]byte) error {
	if c.queued >= 0 {
		return resp.Error("ERR MULTI calls can not be nested")
	}
	c.edit(func() { c.queued = 0 })
	c.Reply().OK()
	return nil
}

func (c *Session) queue(r *Row, args [][]byte) {
	for _, arg := range args {
		c.tx.bytes += len(arg) + argOverhead
	}
	if c.tx.bytes > c.srv.backend.Settings().QueryBufferBytes {
		c.tx.commands = nil
		c.conn.Memory.Set(wire.Transaction, 0)
		c.reject(r, args, resp.Error("ERR the transaction is larger than client-query-buffer-limit"))
		return
	}
	c.countBatch() // the command is no longer counted as one that is about to run
	if !c.conn.Memory.Set(wire.Transaction, c.tx.bytes+(len(c.tx.commands)+1)*queuedOverhead) {
		c.reject(r, args, wire.ErrEvicted)
		return
	}
	c.tx.commands = append(c.tx.commands, queuedCommand{r, args})
	if r.Is(command.Grows) && c.memoryFull() {
		c.tx.noRoom = true
		c.srv.Counters.commands[r.ID].Rejected.Add(1)
		c.replyError(ErrOutOfMemory)
		return
	}
	c.edit(func() { c.queued++ })
	c.Reply().Status("QUEUED")
}

// memoryFull refuses a command as it is queued. EXEC checks again, in the log, so only a
// refusal must be sure: room may just have been made, by this client or through another node.
func (c *Session) memoryFull() bool {
	if !c.srv.backend.Full() {
		return false
	}
	c.runBatch()
	c.srv.backend.TryBarrier()
	return c.srv.backend.Full()
}

func discard(c *Session, _ [][]byte) error {
	if c.queued < 0 {
		return resp.Error("ERR DISCARD without MULTI")
	}
	c.Reply().OK()
	c.endTransaction()
	return nil
}

func (c *Session) endTransaction() {
	c.endWatch()
	c.tx = transaction{}
	c.conn.Memory.Set(wire.Transaction, 0)
	c.edit(func() { c.queued = -1 })
}

func exec(c *Session, _ [][]byte) error {
	if c.queued < 0 {
		return resp.Error("ERR EXEC without MULTI")
	}
	defer c.endTransaction()
	commands := c.tx.commands
	if c.tx.refused || (c.tx.noRoom && c.token == nil) {
		return resp.Error("EXECABORT Transaction discarded because of previous errors.")
	}
	for _, q := range commands {
		if err := c.authorize(q.Row, q.args); err != nil {
			return resp.Error("NOPERM ACLs rules changed between the moment the transaction was accumulated " +
				"and the EXEC call. This command is no longer allowed for the following reason: " + withoutCode(err))
		}
	}
	c.countCrossSlot(commands...)
	mixed := slices.ContainsFunc(commands, func(q queuedCommand) bool { return q.Run.run != nil })
	if mixed {
		c.runBatch()
	}
	switch {
	case c.token != nil:
		c.execOnce(commands)
	case c.tx.watch != nil && c.tx.watch.failed:
		c.Reply().NullArray()
	case mixed:
		c.execMixed(commands)
	case !c.addTransaction(commands) && len(commands) == 0:
		c.Reply().Array(0)
	}
	return nil
}

// addTransaction puts the commands that need the state in the batch, whose ops
// run as one step. It reports whether an op that checks the watch and memory,
// and starts the reply, went ahead of them.
func (c *Session) addTransaction(commands []queuedCommand) (guarded bool) {
	members, grows := 0, false
	guarded = c.tx.watch != nil || c.token != nil
	for _, q := range commands {
		if q.Run.run == nil {
			members++
			guarded, grows = guarded || q.Replicated(), grows || q.Is(command.Grows)
		}
	}
	if guarded {
		if w := c.takeWatch(); w == nil {
			c.batch.addOwn(fsm.ExecOp("", len(commands), members, grows))
		} else {
			p := c.batch.addOwn(fsm.ExecOp(w.name, len(commands), members, grows))
			p.failed = func(error) { c.srv.dropWatch(w) }
		}
	}
	if !guarded && members > 0 {
		c.batch.separate()
	}
	db, opened := c.db, guarded
	for _, q := range commands {
		if q.Name == "select" {
			if n, err := c.parseDB(q.args[1]); err == nil {
				db = n
			}
		} else if q.Run.run == nil {
			op := c.op(q.args)
			op.DB, op.InTx = db, true
			s := c.batch.add(q.Row, op)
			s.follows = opened
			if !opened {
				s.opens, opened = len(commands), true
			}
		}
	}
	return guarded
}

// execMixed runs a transaction that has commands of the node's own. They run
// just after the step, if it was not aborted, and their replies are put in place.
func (c *Session) execMixed(commands []queuedCommand) {
	captured := c.newWriter()
	defer captured.Drain(resp.Recycle)
	bounds := []int{0} // the next reply lies between the first two
	guarded := c.addTransaction(commands)
	if len(c.batch.ops) > 0 {
		c.batch.capture = func(from, to int) {
			captured.Move(&c.batch.replies, from, to)
			bounds = append(bounds, captured.Len())
		}
		err := c.execute()
		guarded = guarded || c.batch.pending[0].outcome == fsm.Rejected // its first reply is all of it
		c.endBatch(err)
		// A client whose replies were dropped has been cut off.
		if err != nil || captured.Discard || c.batch.replies.Discard {
			return
		}
	}
	if guarded {
		if opening := captured.Bytes(0, bounds[1]); opening[0] != '*' || opening[1] == '-' {
			c.Reply().Raw(opening)
			return
		}
		bounds = bounds[1:]
	}
	c.Reply().Array(len(commands))
	for _, q := range commands {
		if q.Run.run == nil {
			c.Reply().Move(&captured, bounds[0], bounds[1])
			bounds = bounds[1:]
		} else {
			c.runLocal(q.Row, q.args)
			c.runBatch()
		}
	}
}

func withoutCode(err error) string {
	return strings.TrimPrefix(strings.TrimPrefix(err.Error(), "ERR "), "NOPERM ")
}
