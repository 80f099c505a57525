package session

import (
	"time"

	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/node/internal/events/tracking"
	"github.com/mayfly/mayfly/node/internal/observe/stats"
)

// A batch is run once it passes either bound. A transaction is never split.
const (
	maxBatchOps   = 1024
	maxBatchBytes = 256 << 10
)

// batch is the run of commands that a connection has received and not yet run.
// If any of them writes, all go through the log as one proposal, reads among
// them; otherwise they share one barrier. Either way they keep their order.
type batch struct {
	session *Session
	ops     []fsm.Op
	pending []pending // one for each op
	// between holds replies that the node made itself while the batch gathered.
	between resp.Writer
	// bytes and args measure the ops' arguments.
	bytes, args int
	arrived     time.Time
	request     Request

	// done counts the ops that have been answered. The state machine numbers
	// the rest from zero, and writes their replies to replies.
	done      int
	replies   resp.Writer
	postponed fsm.Postponed
	clock     time.Duration
	// scriptDenials counts the commands that its scripts were not allowed.
	scriptDenials int
	scriptFlushes []scriptFlush
	// capture, if set, is told where each reply lies in replies, and takes it in place of the client.
	capture func(from, to int)
}

// pending is what the session remembers of a command until it has its reply.
type pending struct {
	// row is nil for an op that the node made up.
	row *Row
	// between is where the node's own replies after this op's begin.
	between int
	// opens is the length of a read-only transaction that starts with this op.
	opens int
	// follows marks the rest of a transaction, which fails with one error.
	follows bool
	muted   bool
	tracked bool
	// remoteReceivers is how many clients of other nodes a PUBLISH reaches.
	remoteReceivers int
	// failed, if set, is told when the op gets no reply from the state machine.
	failed func(err error)

	end     int // of its reply
	took    time.Duration
	outcome fsm.Outcome
}

// op puts a command in the connection's present state.
func (c *Session) op(args [][]byte) fsm.Op {
	return fsm.Op{Args: args, DB: c.db, RESP3: c.RESP3(), NoTouch: c.noTouch, User: c.user}
}

// add appends a client's command or, with a nil row, one of the node's own.
// The result is valid until the next add.
func (b *batch) add(r *Row, op fsm.Op) *pending {
	c := b.session
	if len(b.ops) == 0 {
		b.arrived = time.Now()
	}
	size := len(op.Token)
	for _, arg := range op.Args {
		size += len(arg)
	}
	b.bytes += size
	b.args += len(op.Args)
	b.request.Writes = b.request.Writes || r == nil || r.Replicated()
	if r != nil {
		c.monitor(r, op.Args)
		b.request.Growth += Growth(&r.Spec, op.Args)
		if r.Keys.Several() && !op.InTx && SplitStride(r.Name) == 0 {
			c.countCrossSlot(queuedCommand{r, op.Args})
		}
	}
	b.ops = append(b.ops, op)
	b.pending = append(b.pending, pending{row: r, between: b.between.Len(), muted: c.muted, tracked: c.tracks()})
	return &b.pending[len(b.pending)-1]
}

// addOwn appends an op that the node made up, with replies in the client's protocol.
func (b *batch) addOwn(op fsm.Op) *pending {
	op.RESP3 = b.session.RESP3()
	return b.add(nil, op)
}

// separate comes before a transaction that only reads, and so has no op to open it.
// The state machine takes a run of ops marked InTx for one transaction, with one
// budget and no pause for other clients. A cheap read between two keeps them apart.
func (b *batch) separate() {
	if n := len(b.ops); n > 0 && b.ops[n-1].InTx {
		b.ops = append(b.ops, fsm.SeparatorOp())
		b.pending = append(b.pending, pending{between: b.between.Len(), muted: true})
	}
}

func (b *batch) full() bool {
	// Near maxmemory a batch is small, so that it cannot overshoot by itself.
	share := b.session.srv.backend.BatchBytes()
	return (share > 0 && b.request.Growth >= share) || len(b.ops) >= maxBatchOps ||
		b.bytes+b.between.Len() >= maxBatchBytes
}

func (b *batch) reset() {
	clear(b.ops)
	clear(b.pending)
	b.ops, b.pending = b.ops[:0], b.pending[:0]
	if cap(b.ops) > 2*maxBatchOps {
		b.ops, b.pending = nil, nil
	}
	b.between.Truncate(0)
	b.scriptDenials, b.scriptFlushes = 0, nil
	b.bytes, b.args, b.done, b.capture, b.request = 0, 0, 0, nil, Request{}
}

// releaseBetween moves the node's own replies between an op and the next to the connection's.
func (b *batch) releaseBetween(op int) {
	end := b.between.Len()
	if op+1 < len(b.pending) {
		end = b.pending[op+1].between
	}
	b.session.out.Move(&b.between, b.pending[op].between, end)
}

// The methods below make the batch a Client.

func (b *batch) Replies() *resp.Writer { return &b.replies }

func (b *batch) Postponed() *fsm.Postponed { return &b.postponed }

func (b *batch) Tracker() *tracking.Tracker { return b.session.track.tracker }

func (b *batch) Started() {
	b.session.block.parked = false
	b.clock = stats.Clock()
}

func (b *batch) Finished(op int, outcome fsm.Outcome) {
	now := stats.Clock()
	b.FinishedElsewhere(op, outcome, now-b.clock)
	b.clock = now
}

func (b *batch) FinishedElsewhere(op int, outcome fsm.Outcome, took time.Duration) {
	s := &b.pending[b.done+op]
	if s.remoteReceivers > 0 && outcome == fsm.Succeeded {
		b.addRemoteReceivers(op)
	}
	s.end, s.took, s.outcome = b.replies.Len(), took, outcome
}

func (b *batch) KeyRead(op int, key []byte) {
	if b.pending[b.done+op].tracked {
		srv := b.session.srv
		srv.events.Tracking.Read(b.Tracker(), key, srv.backend.Settings().TrackingMaxKeys)
	}
}

func (b *batch) Block(db int, wait fsm.Wait) {
	c := b.session
	c.block.parked = true
	if w := c.block.waiter; w != nil && w.Foreign() != (wait.Ready == nil) {
		c.srv.events.Blocked.Leave(w) // its keys have moved to this shard, or away
		c.block.waiter = nil
	}
	if c.block.waiter == nil {
		c.block.waiter = c.srv.events.Blocked.Enter(db, wait, b.pending[len(b.pending)-1].row.Replicated())
	}
}
