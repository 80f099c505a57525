package server

import (
	"errors"
	"math/rand/v2"
	"time"

	"github.com/mayfly/mayfly/cluster"
	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace"
)

const errNoRoom resp.Error = "OOM command not allowed when used memory > 'maxmemory'."

// commit runs the batch and gives every command in it a reply.
func (c *session) commit() {
	if len(c.batch.ops) > 0 {
		c.settle(c.execute())
	}
}

// settle ends a batch, giving the error to the commands that have no reply.
func (c *session) settle(err error) {
	b := &c.batch
	if err == errDown {
		c.goDown()
	}
	for ; b.done < len(b.ops); b.done++ {
		s := &b.slots[b.done]
		if s.failed != nil {
			s.failed()
		}
		if !s.follows && !s.muted {
			c.out.Error(err.Error())
			c.srv.Counters.countError([]byte(err.Error()))
		}
		c.out.Raw(b.after(b.done))
	}
	b.reset()
}

// execute answers as much of the batch as it can.
func (c *session) execute() error {
	b := &c.batch
	if c.down {
		return errDown
	}
	deadline := b.arrived.Add(c.srv.requestTimeout())
	local := c.readsLocally()
	if !b.replicated && (local || !c.unsettled) {
		err := c.read(local, deadline)
		if b.done > 0 {
			c.srv.Counters.ReadLatency.Observe(time.Since(b.arrived), b.done)
			deadline = time.Now().Add(c.srv.requestTimeout()) // the client may have been slow to read
		}
		if err != nil || b.done == len(b.ops) {
			return err
		}
	}
	return c.propose(deadline)
}

func (c *session) readsLocally() bool { return c.readOnly || c.srv.LocalReads }

// read answers from the node's own copy, and may leave commands for the log.
func (c *session) read(local bool, deadline time.Time) error {
	b := &c.batch
	var now int64
	if local {
		now = c.srv.Cluster.Now()
	} else {
		var err error
		now, err = c.srv.Cluster.Barrier(deadline)
		if err != nil {
			return errDown
		}
	}
	for b.done < len(b.ops) {
		b.query = fsm.Query{Ops: b.ops[b.done:], Now: keyspace.Millis(now), Linearizable: !local,
			Seed: rand.Uint64(), Client: b, Out: &b.replies}
		answered, stop, err := c.srv.Machine.Read(&b.query)
		c.emit(answered)
		switch {
		case err != nil:
			return resp.Error("ERR " + err.Error())
		case stop == fsm.Loading && local:
			return errLoading
		case stop != fsm.Answered:
			return nil
		case b.done < len(b.ops):
			c.sendAndHold()
		}
	}
	return nil
}

// propose runs the rest of the batch through the log.
func (c *session) propose(deadline time.Time) error {
	b, srv := &c.batch, c.srv
	if b.growth > 0 {
		if !srv.Keeper.Admit(b.growth, deadline) {
			return errNoRoom
		}
		defer srv.Keeper.Release(b.growth)
	}
	ops := b.ops[b.done:]
	b.proposal.Payload, b.proposal.Work = fsm.AppendPayload(b.proposal.Payload[:0], ops...), len(ops)
	start := time.Now()
	switch err := srv.Cluster.Propose(&b.proposal, deadline); {
	case err == nil:
	case errors.Is(err, cluster.ErrNotApplied) || !b.replicated:
		return errDown
	default:
		c.unsettled = true
		return errUnknown
	}
	c.unsettled = false
	took := time.Since(start)
	srv.Counters.CommitLatency.Observe(took, 1)
	srv.Counters.WriteLatency.Observe(start.Sub(b.arrived)+took, len(ops))
	c.emit(len(ops))
	return nil
}

// emit passes on the state machine's replies to the next n ops.
func (c *session) emit(n int) {
	b, start := &c.batch, 0
	for ; n > 0; n-- {
		s := &b.slots[b.done]
		reply := b.replies.Buf[start:s.end]
		switch {
		case b.capture != nil:
			b.capture(reply)
		case !s.muted:
			if s.opens > 0 {
				c.out.Array(s.opens)
			}
			c.out.Raw(reply)
		}
		if s.outcome == fsm.Failed {
			c.srv.Counters.countError(reply[1:])
		}
		// A command that has to wait has no reply, and is counted when it gets one.
		if s.row != nil && len(reply) > 0 {
			c.ran(s.row, b.ops[b.done].Args, s.took, s.outcome == fsm.Failed)
		}
		c.out.Raw(b.after(b.done))
		start = s.end
		b.done++
	}
	b.replies.Buf = recycle(b.replies.Buf)
}

// after returns the node's own replies between an op and the next.
func (b *batch) after(op int) []byte {
	end := b.between.Len()
	if op+1 < len(b.slots) {
		end = b.slots[op+1].between
	}
	return b.between.Buf[b.slots[op].between:end]
}
