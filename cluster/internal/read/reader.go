// Package read makes reads linearizable without putting them in the log, by Raft's read index and a leader's lease.
//
//	follower:  Barrier -> round -> fetch ---peer port---> leader: serveReadIndex -> confirm with a majority
//	              ^                                                                        |
//	              +--- wait until the index is applied here <--- commit index and time <---+
//
// # Promises
//
// When Barrier returns, this node has applied every write that was acknowledged before the call.
//
// # Assumptions
//
// A voter raises its term before it votes. A leader's own reads also assume its lease (see package consensus), unless
// Config.NoLease is set.
//
// # Goroutines
//
// Callers of Barrier join the next round, under Reader.mu, and sleep. Reader.Run alone fetches read indexes. On the
// leader, each voter that is asked has a goroutine, its prober, which ends with the term.
package read

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mayfly/mayfly/cluster/internal/clock"
	"github.com/mayfly/mayfly/cluster/internal/consensus"
	"github.com/mayfly/mayfly/cluster/internal/format"
	"github.com/mayfly/mayfly/cluster/internal/peer"
	"github.com/mayfly/mayfly/cluster/internal/wait"
)

// Consensus is what the read path needs of Raft.
type Consensus interface {
	ID() string
	View() *consensus.View
	AwaitLeader() *consensus.View
	CurrentTerm() uint64
	CommitIndex() uint64
	Voters() []string
	NoteCommit(leader string, term, index uint64)
}

// Progress is what the read path needs to know of the applied log.
type Progress interface {
	Index() uint64
	// Behind returns nil if index is applied, and otherwise a channel that is closed when it is worth asking again.
	Behind(index uint64) <-chan struct{}
	// Extend returns a deadline as heavy work has moved it so far.
	Extend(deadline time.Time) time.Time
	// Epoch changes whenever a configuration is applied.
	Epoch() uint64
}

// Config is what a Reader is built from.
type Config struct {
	Consensus Consensus
	Progress  Progress
	Net       *peer.Net
	Clock     *clock.Clock
	// NoLease makes a leader ask a majority before each of its own reads.
	NoLease bool
}

// Reader fetches read indexes, one at a time. Every Barrier that arrives while one is being fetched shares the next:
// it may not use an answer to a question asked before it arrived.
type Reader struct {
	cfg    Config
	ctx    context.Context
	due    wait.Signal
	timers timerPool
	leader atomic.Pointer[leader] // of the latest term in which this node has led

	mu   sync.Mutex // guards next
	next *round
}

// A round is one fetch. Its fields are set before done is closed.
type round struct {
	done  chan struct{}
	point point
	ok    bool
}

// A point is a leader's commit index and clock, read while it was known to lead.
type point struct {
	index  uint64
	micros int64
}

// New returns a reader that works, once Run is called, until ctx ends. It registers its handlers.
func New(ctx context.Context, cfg Config) *Reader {
	r := &Reader{cfg: cfg, ctx: ctx, due: wait.NewSignal()}
	cfg.Net.Handle(peer.OpReadIndex, r.serveReadIndex)
	cfg.Net.Handle(peer.OpProbe, r.serveProbe)
	return r
}

// Barrier returns once this node has applied everything committed before the call. It returns the leader's cluster
// time in Unix milliseconds, or ErrNoQuorum. Heavy work moves the deadline.
func (r *Reader) Barrier(deadline time.Time) (now int64, err error) {
	return r.barrier(waiter{reader: r, deadline: deadline})
}

// TryBarrier is Barrier with a timeout that nothing moves.
func (r *Reader) TryBarrier(timeout time.Duration) error {
	_, err := r.barrier(waiter{reader: r, deadline: time.Now().Add(timeout), fixed: true})
	return err
}

func (r *Reader) barrier(w waiter) (now int64, err error) {
	defer w.release()
	var at point
	confirmed := false
	if t := r.cfg.Consensus.View().Own; t != nil && t.IsOpen() {
		at = r.ownPoint()
		if !w.untilApplied(at.index) {
			return 0, consensus.ErrNoQuorum
		}
		confirmed = r.Leased(t)
	}
	for !confirmed {
		next := r.join()
		if !w.until(next.done) {
			return 0, consensus.ErrNoQuorum
		}
		at, confirmed = next.point, next.ok
	}
	if !w.untilApplied(at.index) {
		return 0, consensus.ErrNoQuorum
	}
	return at.micros / 1000, nil
}

// AwaitApplied reports whether this node applied the index by the deadline.
func (r *Reader) AwaitApplied(index uint64, deadline time.Time) bool {
	w := waiter{reader: r, deadline: deadline}
	defer w.release()
	return w.untilApplied(index)
}

func (r *Reader) join() *round {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.next == nil {
		r.next = &round{done: make(chan struct{})}
		r.due.Raise()
	}
	return r.next
}

// Run serves one round after another until the node stops.
func (r *Reader) Run() {
	for r.due.Wait(r.ctx) {
		v := r.cfg.Consensus.AwaitLeader()
		if v == nil {
			return
		}
		// Readers that are ready to run join this round, and do not need one of their own.
		runtime.Gosched()
		r.mu.Lock()
		current := r.next
		r.next = nil
		r.mu.Unlock()
		current.point, current.ok = r.fetch(v)
		close(current.done)
		if !current.ok {
			wait.Sleep(v.Ctx, consensus.RetryPause)
		}
	}
}

func (r *Reader) fetch(v *consensus.View) (point, bool) {
	if v.Own != nil {
		return r.confirmedPoint(v.Own, "")
	}
	// The term is read after the round has closed, which makes it this node's confirmation of the leader.
	request := format.AppendUints(make([]byte, 0, 8), r.cfg.Consensus.CurrentTerm())
	reply, err := r.cfg.Net.Call(v.Ctx, v.Leader, peer.CallTimeout, peer.OpReadIndex, request)
	fields := format.NewReader(reply)
	term, at := fields.Uint(), point{index: fields.Uint(), micros: int64(fields.Uint())}
	if err != nil || fields.Err() != nil {
		return at, false
	}
	if !r.cfg.Clock.Read().Set {
		r.cfg.Clock.Follow(clock.Reading{Now: at.micros})
	}
	if at.index > r.cfg.Progress.Index() {
		r.cfg.Consensus.NoteCommit(v.Leader, term, at.index)
	}
	return at, true
}

func (r *Reader) serveReadIndex(call peer.Request) ([]byte, error) {
	t := r.cfg.Consensus.View().Own
	if t == nil || format.NewReader(call.Body).Uint() != t.Number {
		return nil, consensus.ErrNotLeader
	}
	at, ok := r.confirmedPoint(t, call.From)
	if !ok {
		return nil, consensus.ErrNoQuorum
	}
	return format.AppendUints(make([]byte, 0, 24), t.Number, at.index, uint64(at.micros)), nil
}
