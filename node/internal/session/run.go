package session

import (
	"time"

	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/node/internal/session/reply"
	"github.com/mayfly/mayfly/node/internal/wire"
)

// runBatch runs the batch and gives every command in it a reply.
func (c *Session) runBatch() {
	if len(c.batch.ops) > 0 {
		c.endBatch(c.execute())
	}
}

// execute has the backend answer the batch, up to the first failure. It loops because
// the backend may answer only the front of a long batch.
func (c *Session) execute() error {
	if c.down {
		return ErrDown
	}
	if !c.countBatch() {
		return wire.ErrEvicted
	}
	b, request := &c.batch, &c.batch.request
	request.Ops, request.Client, request.Local = b.ops, b, c.ReadsLocally()
	request.ThroughLog, request.Direct = c.unsettled && !request.Local, c.clusterPort
	request.Deadline = b.arrived.Add(c.srv.RequestTimeout())
	if request.Writes && c.clusterScope() {
		b.countRemoteReceivers()
	}
	for {
		result, err := c.runner.Run(request)
		b.postponed.Finish(c.srv.ctx)
		if result.Logged || IsUnknown(err) {
			c.unsettled = IsUnknown(err)
		}
		panicked := b.dropUnanswered(&result) == fsm.Panicked
		c.collect(result)
		if panicked || err == ErrPanicked {
			c.send()
			panic(ErrPanicked) // any later reply would be taken for the missing one
		}
		if err != nil || b.done == len(b.ops) {
			return err
		}
		request.Ops = b.rest(result)
		if result.Answered > 0 {
			// The backend has let other connections in. The rest gets a full timeout
			// from when these replies have left, since the client may be slow to read.
			c.sendAndHold()
			request.Deadline = time.Now().Add(c.srv.RequestTimeout())
		}
	}
}

// dropUnanswered ends the result at the first command that has no reply, and says why it has none.
// The state machine defers the rest of a batch that has had its share of an entry.
func (b *batch) dropUnanswered(result *Result) fsm.Outcome {
	for i := range result.Answered {
		if outcome := b.pending[b.done+i].outcome; outcome == fsm.Deferred || outcome == fsm.Panicked {
			result.Answered = i
			return outcome
		}
	}
	return fsm.Succeeded
}

// rest returns the commands to send after a result that left some unanswered.
func (b *batch) rest(last Result) []fsm.Op {
	ops := b.ops[b.done:]
	if !last.Logged {
		return ops
	}
	// What is deferred has taken room in the log for nothing. Sending at most twice what
	// ran last time keeps that waste in step with the batch's size, and not its square.
	n := min(max(2*last.Answered, 1), len(ops))
	for n < len(ops) && ops[n].InTx {
		n++
	}
	return ops[:n]
}

// collect moves the backend's replies to the connection's, and counts the commands.
func (c *Session) collect(result Result) {
	b, counters := &c.batch, &c.srv.Counters
	if result.Logged {
		counters.WriteLatency.Observe(time.Since(b.arrived), result.Answered)
	} else if result.Answered > 0 {
		counters.ReadLatency.Observe(time.Since(b.arrived), result.Answered)
	}
	start := 0
	for range result.Answered {
		p := &b.pending[b.done]
		failed := p.outcome == fsm.Failed || p.outcome == fsm.Rejected
		if p.outcome == fsm.Rejected && p.failed != nil {
			p.failed(ErrUnknown)
		}
		var repeat reply.Value
		if failed {
			repeat = c.replyToRepeat(start)
			failed = repeat == nil
		}
		if failed {
			counters.countError(b.replies.Bytes(start+len("-"), min(p.end, start+errorCodeBytes)))
		}
		if p.row != nil && p.end > start {
			c.sample(p.row, b.ops[b.done].Args, b.ops[b.done].DB, p.took, Span{&b.replies, start, p.end})
		}
		switch {
		case b.capture != nil:
			b.capture(start, p.end)
		case p.muted:
		case repeat != nil:
			repeat(&c.out)
		default:
			if p.opens > 0 && p.outcome != fsm.Rejected {
				c.out.Array(p.opens)
			}
			c.out.Move(&b.replies, start, p.end)
		}
		// A command that has to wait has no reply, and is counted when it gets one.
		if p.row != nil && p.end > start {
			c.ran(p.row, b.ops[b.done].Args, p.took, failed)
			if Has(p.row, audited) {
				c.auditFlush(p.row, b.ops[b.done].DB, effectOf(p.outcome, nil))
			}
		}
		b.releaseBetween(b.done)
		start = p.end
		b.done++
	}
	b.replies.Truncate(0)
}

// endBatch gives the error to the commands that have no reply, and empties the batch.
func (c *Session) endBatch(err error) {
	b := &c.batch
	if IsDown(err) {
		c.goDown()
	}
	for ; b.done < len(b.ops); b.done++ {
		p := &b.pending[b.done]
		if p.failed != nil {
			p.failed(err)
		}
		if p.row != nil && Has(p.row, audited) {
			c.auditFlush(p.row, b.ops[b.done].DB, effectOf(fsm.Failed, err))
		}
		if !p.follows && !p.muted {
			c.out.Error(err.Error())
			c.srv.Counters.countError([]byte(err.Error()))
		}
		b.releaseBetween(b.done)
	}
	b.reset()
}

// Apply runs ops that a handler has made up, as one write. The first one's reply is the command's.
func (c *Session) Apply(ops ...fsm.Op) Effect {
	first := len(c.batch.ops)
	for i, op := range ops {
		p := c.batch.addOwn(op)
		p.muted = p.muted || i > 0
	}
	err := c.execute()
	effect := effectOf(c.batch.pending[first].outcome, err)
	c.endBatch(err)
	return effect
}

// ReadsLocally reports whether the connection reads with no barrier.
func (c *Session) ReadsLocally() bool { return c.readOnly || c.srv.options.LocalReads }
