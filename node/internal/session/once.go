package session

import (
	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/level"
	"github.com/mayfly/mayfly/fsm/resp"
)

// ONCE is taken apart here, and never runs as a command. What it wraps is looked up, authorized,
// counted and batched as if it had come alone, and its op carries the token to the state machine.

const maxTokenBytes = 256

func onceCommands() []Command {
	return []Command{{Name: "once", Arity: -3, Flags: command.NoScript, Traits: wraps, Level: level.Two,
		Run:     Refuse("ERR ONCE cannot be nested"),
		Summary: "Runs a write at most once for a token, and answers a resend with the first reply."}}
}

// unwrap returns the command inside a ONCE and its arguments, admitted, and sets c.token.
func (c *Session) unwrap(once [][]byte) (*Row, [][]byte, error) {
	token, args := once[1], once[2:]
	r, err := c.srv.resolve(args)
	if err == nil {
		err = c.admit(r, args)
	}
	if err == nil {
		err = c.admitToken(r, token)
	}
	if err == nil {
		c.token = token
	}
	return r, args, err
}

func (c *Session) admitToken(r *Row, token []byte) error {
	switch {
	case c.srv.backend.Level() < level.Two:
		return resp.Error("ERR 'once' is not available until every member of the cluster has been upgraded")
	case c.replicaPort:
		return errReadOnly // spending a token is a write, whatever it wraps
	case len(token) == 0 || len(token) > maxTokenBytes:
		return resp.Errorf("ERR a ONCE token must have 1 to %d bytes", maxTokenBytes)
	case r.Name == "exec":
		for _, q := range c.tx.commands {
			// It would run on one node, outside the step that the token covers.
			if q.Run.run != nil {
				return resp.Errorf("ERR ONCE cannot cover '%s', which the node serves itself", q.Name)
			}
		}
	case c.queued >= 0:
		return resp.Error("ERR inside a transaction, ONCE can wrap only EXEC")
	case r.Run.run != nil || !r.Replicated():
		return resp.Errorf("ERR ONCE wraps only writes to the data, and '%s' is not one", r.Name)
	}
	return nil
}

// guardedOp is op with the token, if the command came with one.
func (c *Session) guardedOp(args [][]byte) fsm.Op {
	op := c.op(args)
	if c.token != nil {
		op.Token, op.Fingerprint = c.token, fsm.Fingerprint(op)
	}
	return op
}

// noWatch is the name of no watch, so a transaction that depends on it is aborted.
const noWatch = "-"

// execOnce puts a transaction in the batch with the token on the op that opens it. It goes to the
// log even if its watch is known to have failed or a command found no room, because it may be the
// resend of one that has run. If it is not, it is aborted there.
func (c *Session) execOnce(commands []queuedCommand) {
	if c.tx.noRoom || (c.tx.watch != nil && c.tx.watch.failed) {
		c.endWatch()
		c.tx.watch = &watch{name: noWatch}
	}
	first := len(c.batch.ops)
	c.addTransaction(commands)
	opening := &c.batch.ops[first]
	opening.User, opening.Token, opening.Fingerprint = c.user, c.token, fsm.Fingerprint(c.batch.ops[first+1:]...)
	c.batch.bytes += len(c.token)
}
