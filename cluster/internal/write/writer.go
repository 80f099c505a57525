package write

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/mayfly/mayfly/cluster/internal/consensus"
	"github.com/mayfly/mayfly/cluster/internal/peer"
	"github.com/mayfly/mayfly/cluster/internal/wait"
)

// ProgressTimeout is the least time that a request has left after each step of heavy work, its own or another's.
const ProgressTimeout = 2500 * time.Millisecond

// Proposal is one write, or several that are applied together.
type Proposal struct {
	Payload []byte
	// Work is the number of commands in Payload. It bounds an entry.
	Work int
	// Attachment is the caller's, to be found again through Part.Local.
	Attachment any
	// Queued, if set, is called by Propose once no later proposal of this node can overtake this one.
	Queued func()

	done     chan error
	deadline time.Time
	sent     int // the bytes applied so far, if it goes in pieces
	hello    bool
	proposer proposer
}

// progressed gives a large proposal back the time that its last step took, so that its pieces share no deadline.
func (p *Proposal) progressed(now time.Time, took time.Duration) {
	p.deadline = now.Add(max(p.deadline.Sub(now)+took, ProgressTimeout))
}

// Consensus is what the write path needs of Raft.
type Consensus interface {
	View() *consensus.View
	AwaitLeader() *consensus.View
	NoteCommit(leader string, term, index uint64)
}

// Progress is what the write path needs to know of the applied log.
type Progress interface {
	Index() uint64
	IsMember(id string) bool
	// Extend returns a deadline as heavy work has moved it so far.
	Extend(deadline time.Time) time.Time
}

// Config is what a Writer and a Leader are built from.
type Config struct {
	// ID and Boot name this run of this node.
	ID   string
	Boot uint64

	Consensus Consensus
	Progress  Progress
	Net       *peer.Net
	// Level returns the cluster's level, as far as this node has applied the log.
	Level func() uint32
	// Now returns cluster time in Unix milliseconds.
	Now func() int64
}

// Writer is the origin's side of the write path.
type Writer struct {
	cfg    Config
	ctx    context.Context
	leader *Leader
	due    wait.Signal

	mu       sync.Mutex // guards the fields below, and every Proposal and Batch that they reach
	queue    []*Proposal
	inFlight *Batch
	seq      uint64
	stopped  bool
	// sentPiece says that the last batch was a piece of a large proposal.
	sentPiece bool
	// bytes and work sum up the queue, unless a proposal has timed out or come back since the last batch was made.
	bytes, work int
	linger      linger
	// One timer serves every deadline. alarmAt is zero while it is idle.
	alarm   *time.Timer
	alarmAt time.Time
}

// NewWriter returns a writer that works, once Run is called, until ctx ends. It uses leader when this node leads.
func NewWriter(ctx context.Context, cfg Config, leader *Leader) *Writer {
	w := &Writer{cfg: cfg, ctx: ctx, leader: leader, due: wait.NewSignal()}
	w.alarm = time.AfterFunc(time.Hour, w.expire)
	w.alarm.Stop()
	return w
}

// Propose queues p for Writer.send, and sleeps until the applier calls Finish or the deadline passes.
func (w *Writer) Propose(p *Proposal, deadline time.Time) error {
	if p.done == nil {
		p.done = make(chan error, 1)
	}
	p.deadline, p.sent = deadline, 0
	now := time.Now()
	if len(p.Payload) > MaxEntryBytes {
		p.progressed(now, 0) // the caller may have used up its time in putting the payload together
	}
	if !now.Before(p.deadline) && !now.Before(w.cfg.Progress.Extend(p.deadline)) {
		return consensus.ErrNotApplied
	}
	w.mu.Lock()
	if w.stopped {
		w.mu.Unlock()
		return consensus.ErrNotApplied
	}
	w.queue = append(w.queue, p)
	w.watch(p.deadline)
	w.count(p)
	wake := w.linger.arrive(&p.proposer, now) || len(w.queue) == 1 || w.full()
	w.mu.Unlock()
	if wake {
		w.due.Raise() // wakes Run, which calls send
	}
	if p.Queued != nil {
		p.Queued()
	}
	return <-p.done
}

// Hello announces this boot with an empty entry. That comes after everything committed before the process started,
// and only a member's is applied.
func (w *Writer) Hello(deadline time.Time) error { return w.Propose(&Proposal{hello: true}, deadline) }

func (w *Writer) count(p *Proposal) {
	w.bytes += len(p.Payload)
	w.work += max(p.Work, 1)
}

func (w *Writer) full() bool { return w.bytes >= MaxEntryBytes || w.work >= MaxEntryWork }

// Backlog returns the number of proposals in the queue, and whether a batch is in flight ahead of them.
func (w *Writer) Backlog() (queued int, inFlight bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.queue), w.inFlight != nil
}

// watch makes sure that the alarm rings by the deadline.
func (w *Writer) watch(deadline time.Time) {
	if w.alarmAt.IsZero() || deadline.Before(w.alarmAt) {
		w.alarmAt = deadline
		w.alarm.Reset(time.Until(deadline))
	}
}

// expire fails the proposals that are past their deadline, or all once stopped.
func (w *Writer) expire() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.alarmAt = time.Time{}
	now := time.Now()
	failed := func(p *Proposal, err error) bool {
		if deadline := w.cfg.Progress.Extend(p.deadline); !w.stopped && deadline.After(now) {
			w.watch(deadline)
			return false
		}
		p.done <- err
		return true
	}
	w.queue = slices.DeleteFunc(w.queue, func(p *Proposal) bool { return failed(p, consensus.ErrNotApplied) })
	b := w.inFlight
	if b == nil || b.claimed {
		return
	}
	outcome := consensus.ErrUnknownOutcome
	if b.upTo > 0 {
		outcome = consensus.ErrNotApplied // its last piece will never be sent
	}
	waiting := false
	for i, p := range b.proposals {
		if p != nil && failed(p, outcome) {
			b.proposals[i] = nil
		}
		waiting = waiting || b.proposals[i] != nil
	}
	if !waiting {
		w.end(b)
	}
}

func (w *Writer) stop() {
	w.mu.Lock()
	w.stopped = true
	w.alarm.Stop()
	w.mu.Unlock()
	w.expire()
}
