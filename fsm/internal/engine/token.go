package engine

import (
	"bytes"

	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/meter"
)

// This file is what package once needs of a step, to run a command whose reply is kept.

// TokenKeeper is the section that holds the tokens of ONCE.
type TokenKeeper interface {
	Spent(user string, token []byte, now keyspace.Millis) bool
}

// Effect is what a command has done that its reply does not tell. It is the same on every node.
type Effect uint8

// The effects.
const (
	// Plain: nothing of the kind.
	Plain Effect = iota
	// Waited: a blocking command has found nothing to take.
	Waited
	// ScriptWrote: a script has called a command that writes, so an error may have come too late.
	ScriptWrote
)

// TakeTurn comes before an op that may be answered without being run. It reports false if the op
// is deferred.
func (s *Step) TakeTurn(op *Op) bool {
	s.OutOfAllowance, s.reading = false, false
	if s.defers(op) {
		return false
	}
	s.budget.begin(op.InTx)
	return true
}

// AddWork counts work that every node does outside a command towards the step's share of the entry.
func (s *Step) AddWork(w meter.Work) { s.budget.partWork += w }

// RunEverywhere is Run for a command whose reply becomes part of the state. So every node runs it,
// even if it only reads, and in its place in the entry. It is not deferred: TakeTurn has decided that.
func (s *Step) RunEverywhere(position int, op *Op, out *resp.Writer) (Outcome, Effect, error) {
	s.everywhere, s.effect, s.Allowance = true, Plain, 0
	outcome, err := s.Run(position, op, out)
	s.everywhere = false
	return outcome, s.effect, err
}

// ReplyIsReplicated reports whether the reply may reach the state, through a script or a token.
// It may then hold nothing that differs between nodes.
func (c *Call) ReplyIsReplicated() bool { return c.InScript || c.everywhere }

// orSpent also ends a wait once its token is spent. The client has then sent the command twice, and
// the other copy, perhaps on a connection that it has given up, has taken what both waited for.
func (c *Call) orSpent(w Wait) Wait {
	user, token, ready, length := c.User, bytes.Clone(c.Token), w.Ready, w.Len
	spent := func(c *Call) bool { return SectionOf[TokenKeeper](c.State).Spent(user, token, c.Now) }
	w.Ready = func(c *Call, key []byte) bool { return ready(c, key) || spent(c) }
	if length != nil {
		w.Len = func(c *Call, key []byte) int {
			if spent(c) {
				return 1 // the kept reply, whatever the key holds by now
			}
			return length(c, key)
		}
	}
	return w
}
