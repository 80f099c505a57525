package server

import (
	"time"

	"github.com/mayfly/mayfly/cluster"
	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/node/internal/stats"
	"github.com/mayfly/mayfly/node/internal/tracking"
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
	session *session
	ops     []fsm.Op
	slots   []slot // one for each op
	// between holds replies that the node made itself while the batch gathered.
	between resp.Writer
	bytes   int
	// growth is the size of the commands that may add data.
	growth     int
	replicated bool
	arrived    time.Time

	// done counts the ops that have been answered. The state machine numbers
	// the rest from zero, and writes their replies to replies.
	done     int
	replies  resp.Writer
	clock    time.Duration
	proposal cluster.Proposal
	query    fsm.Query
	// capture, if set, gets each reply in place of the client.
	capture func(reply []byte)
}

type slot struct {
	// row is nil for an op that the node made up.
	row *row
	// between is where the node's own replies after this op's begin.
	between int
	// opens is the length of a read-only transaction that starts with this op.
	opens int
	// follows marks the rest of a transaction, which fails with one error.
	follows bool
	muted   bool
	tracked bool
	// failed, if set, is told when the op gets no reply from the state machine.
	failed func()

	end     int // of its reply
	took    time.Duration
	outcome fsm.Outcome
}

// op puts a command in the connection's present state.
func (c *session) op(args [][]byte) fsm.Op {
	return fsm.Op{Args: args, DB: c.db, RESP3: c.RESP3(), NoTouch: c.noTouch, User: c.user}
}

// add appends a client's command or, with a nil row, one of the node's own.
// The slot is valid until the next add.
func (b *batch) add(r *row, op fsm.Op) *slot {
	c := b.session
	if len(b.ops) == 0 {
		b.arrived = time.Now()
	}
	size := 0
	for _, arg := range op.Args {
		size += len(arg)
	}
	b.bytes += size
	b.replicated = b.replicated || r == nil || r.Replicated()
	if r != nil {
		c.monitor(r, op.Args)
		if r.Is(command.Grows) || r.Group == command.Scripting {
			b.growth += size + 8*len(op.Args) // each key is charged more than its bytes
		}
	}
	b.ops = append(b.ops, op)
	b.slots = append(b.slots, slot{row: r, between: b.between.Len(), muted: c.muted, tracked: c.tracks()})
	return &b.slots[len(b.slots)-1]
}

// addOwn appends an op that the node made up, with replies in the client's protocol.
func (b *batch) addOwn(op fsm.Op) *slot {
	op.RESP3 = b.session.RESP3()
	return b.add(nil, op)
}

func (b *batch) full() bool {
	// Near maxmemory a batch is small, so that it cannot overshoot by itself.
	share := b.session.srv.Keeper.BatchBytes()
	return (share > 0 && b.growth >= share) || len(b.ops) >= maxBatchOps || b.bytes+b.between.Len() >= maxBatchBytes
}

func (b *batch) reset() {
	clear(b.ops)
	clear(b.slots)
	b.ops, b.slots = b.ops[:0], b.slots[:0]
	if cap(b.ops) > 2*maxBatchOps {
		b.ops, b.slots = nil, nil
	}
	b.between.Buf, b.proposal.Payload = recycle(b.between.Buf), recycle(b.proposal.Payload)
	b.bytes, b.growth, b.done, b.replicated, b.capture, b.query.Ops = 0, 0, 0, false, nil, nil
}

// The methods below are called by the state machine, under its lock.

func (b *batch) Replies() *resp.Writer { return &b.replies }

func (b *batch) Tracker() *tracking.Tracker { return b.session.track.tracker }

func (b *batch) Started() {
	b.session.block.parked = false
	b.clock = stats.Clock()
}

func (b *batch) Finished(op int, outcome fsm.Outcome) {
	s, now := &b.slots[b.done+op], stats.Clock()
	s.end, s.took, s.outcome = b.replies.Len(), now-b.clock, outcome
	b.clock = now
}

func (b *batch) KeyRead(op int, key []byte) {
	if b.slots[b.done+op].tracked {
		srv := b.session.srv
		srv.Tracking.Read(b.Tracker(), key, srv.Settings().TrackingMaxKeys)
	}
}

func (b *batch) Block(db int, wait fsm.Wait) {
	c := b.session
	c.block.parked = true
	if c.block.waiter == nil {
		c.block.waiter = c.srv.Blocked.Enter(db, wait, b.slots[len(b.slots)-1].row.Replicated())
	}
}
