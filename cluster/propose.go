package cluster

import (
	"slices"
	"sync"
	"time"

	"github.com/mayfly/mayfly/cluster/internal/format"
)

// An entry is closed at either limit. One proposal may pass the second; one
// that passes the first goes in pieces.
const (
	maxEntryBytes = 1 << 20
	maxEntryWork  = 4096
)

// Proposal is one write, or several that are applied together.
type Proposal struct {
	Payload []byte
	// Work is the number of commands in Payload. It bounds an entry.
	Work int
	// Attachment is the caller's, to be found again through Part.Local.
	Attachment any

	done     chan error
	deadline time.Time
	sent     int // the bytes applied so far, if it goes in pieces
	hello    bool
	habit    habit
}

// writer takes this node's proposals to the log, each exactly once.
//
// One entry is in flight at a time, and whatever arrives meanwhile makes up
// the next, so batches grow with load. An entry that may have been appended is
// sent again unchanged until it is applied here or nobody waits for it; the
// applier drops the duplicates.
type writer struct {
	c   *Cluster
	due signal

	mu      sync.Mutex
	queue   []*Proposal
	flight  *flight
	seq     uint64
	stopped bool
	// bytes and work sum up the queue, if nothing has left it but by boarding.
	bytes, work int
	gathering   gathering
	// One timer serves every deadline. alarmAt is zero while it is idle.
	alarm   *time.Timer
	alarmAt time.Time
}

// A flight is an entry on its way to the log.
type flight struct {
	seq, seen uint64
	data      []byte
	left      time.Time
	// riders has one element for each part: nil once that proposal has timed out.
	riders []*Proposal
	// upTo is how much of its one rider a piece other than the last completes.
	upTo int
	// applying means that the applier owns the riders, who can no longer leave.
	applying bool
	landed   chan struct{}
}

func newWriter(c *Cluster) *writer {
	w := &writer{c: c, due: newSignal()}
	w.alarm = time.AfterFunc(time.Hour, w.expire)
	w.alarm.Stop()
	return w
}

// Propose blocks until this node has applied p, or until the deadline, when it
// fails with ErrNotApplied or ErrUnknownOutcome. Calls made one after another
// take effect in that order. p and its Payload can be reused after any return.
func (c *Cluster) Propose(p *Proposal, deadline time.Time) error {
	if p.done == nil {
		p.done = make(chan error, 1)
	}
	p.deadline, p.sent = deadline, 0
	now := time.Now()
	if !now.Before(deadline) {
		return ErrNotApplied
	}
	w := c.writer
	w.mu.Lock()
	if w.stopped {
		w.mu.Unlock()
		return ErrNotApplied
	}
	w.queue = append(w.queue, p)
	w.watch(p)
	w.bytes, w.work = w.bytes+len(p.Payload), w.work+max(p.Work, 1)
	wake := w.gathering.arrive(&p.habit, now) || len(w.queue) == 1 || w.full()
	w.mu.Unlock()
	if wake {
		w.due.raise()
	}
	return <-p.done
}

func (w *writer) full() bool { return w.bytes >= maxEntryBytes || w.work >= maxEntryWork }

// watch makes sure that the alarm rings by p's deadline.
func (w *writer) watch(p *Proposal) {
	if w.alarmAt.IsZero() || p.deadline.Before(w.alarmAt) {
		w.alarmAt = p.deadline
		w.alarm.Reset(time.Until(p.deadline))
	}
}

// expire fails the proposals that are past their deadline, or all once stopped.
func (w *writer) expire() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.alarmAt = time.Time{}
	now := time.Now()
	failed := func(p *Proposal, err error) bool {
		if !w.stopped && p.deadline.After(now) {
			w.watch(p)
			return false
		}
		p.done <- err
		return true
	}
	w.queue = slices.DeleteFunc(w.queue, func(p *Proposal) bool { return failed(p, ErrNotApplied) })
	f := w.flight
	if f == nil || f.applying {
		return
	}
	outcome := ErrUnknownOutcome
	if f.upTo > 0 {
		outcome = ErrNotApplied // its last piece will never be sent
	}
	waiting := false
	for i, p := range f.riders {
		if p != nil && failed(p, outcome) {
			f.riders[i] = nil
		}
		waiting = waiting || f.riders[i] != nil
	}
	if !waiting {
		w.end(f)
	}
}

func (w *writer) stop() {
	w.mu.Lock()
	w.stopped = true
	w.alarm.Stop()
	w.mu.Unlock()
	w.expire()
}

func (w *writer) waiting() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.queue) > 0
}

// board makes a flight of the proposals at the head of the queue, if any.
func (w *writer) board() *flight {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.queue) == 0 {
		return nil
	}
	w.seq++
	f := &flight{seq: w.seq, seen: w.c.applier.applied.Load(), left: time.Now(), landed: make(chan struct{})}
	entry := format.Entry{
		Kind: format.Batch, Origin: w.c.origin.ID, Boot: w.c.origin.Boot, Seq: f.seq, Floor: f.seq, Seen: f.seen,
	}
	count := 1
	switch head := w.queue[0]; {
	case head.hello:
		entry.Kind = format.Hello
	case len(head.Payload) > maxEntryBytes:
		end := min(head.sent+maxEntryBytes, len(head.Payload))
		entry.Kind, entry.Offset, entry.Total = format.Piece, uint64(head.sent), uint64(len(head.Payload))
		entry.Parts = [][]byte{head.Payload[head.sent:end]}
		if end < len(head.Payload) {
			f.upTo = end
		}
	default:
		entry.Parts = batch(w.queue)
		count = len(entry.Parts)
	}
	f.data = entry.Encode()
	f.riders = slices.Clone(w.queue[:count])
	w.queue = slices.Delete(w.queue, 0, count)
	w.flight, w.bytes, w.work = f, 0, 0
	for _, p := range w.queue {
		w.bytes, w.work = w.bytes+len(p.Payload), w.work+max(p.Work, 1)
	}
	return f
}

// batch returns the payloads of as many leading proposals as fit in one entry.
func batch(queue []*Proposal) [][]byte {
	parts := make([][]byte, 0, min(len(queue), maxEntryWork))
	size, work := 0, 0
	for _, p := range queue {
		size += len(p.Payload)
		work += max(p.Work, 1)
		if len(parts) > 0 && (p.hello || size > maxEntryBytes || work > maxEntryWork) {
			break
		}
		parts = append(parts, p.Payload)
	}
	return parts
}

func (w *writer) end(f *flight) {
	w.flight = nil
	close(f.landed)
}

// requeue ends a flight and puts those who still wait back at the head of the queue.
func (w *writer) requeue(f *flight) {
	riders := slices.DeleteFunc(f.riders, func(p *Proposal) bool { return p == nil })
	for _, p := range riders {
		if w.stopped {
			p.done <- ErrNotApplied
			continue
		}
		w.watch(p)
	}
	if !w.stopped {
		w.queue = slices.Insert(w.queue, 0, riders...)
	}
	w.end(f)
}

// recall takes back a flight that surely was not appended.
func (w *writer) recall(f *flight) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.flight == f && !f.applying {
		w.requeue(f)
	}
}

// claim gives the applier the flight in progress if match accepts it. The
// applier must then land it.
func (w *writer) claim(match func(*flight) bool) *flight {
	w.mu.Lock()
	defer w.mu.Unlock()
	if f := w.flight; f != nil && match(f) {
		f.applying = true
		return f
	}
	return nil
}

// land ends a claimed flight with its outcome.
func (w *writer) land(f *flight, outcome error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if f.upTo > 0 {
		if outcome == nil {
			f.riders[0].sent = f.upTo
			w.requeue(f)
			return
		}
		outcome = ErrNotApplied
	}
	now := time.Now()
	w.gathering.land(now, now.Sub(f.left))
	for _, p := range f.riders {
		if p != nil {
			w.gathering.expect(&p.habit)
			p.done <- outcome
		}
	}
	w.end(f)
}
