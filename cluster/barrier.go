package cluster

import (
	"runtime"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/mayfly/mayfly/cluster/internal/clock"
	"github.com/mayfly/mayfly/cluster/internal/format"
	"github.com/mayfly/mayfly/cluster/internal/peer"
)

// reader fetches read indexes, one at a time. Every Barrier that arrives while
// one is being fetched shares the next: it may not use an answer to a question
// asked before it arrived.
type reader struct {
	c   *Cluster
	due signal

	mu   sync.Mutex
	next *round
}

// A round is one fetch. Its fields are set before done is closed.
type round struct {
	done chan struct{}
	readPoint
	ok bool
}

// A readPoint is a leader's commit index and clock, read while it was known to lead.
type readPoint struct {
	index  uint64
	micros int64
}

func newReader(c *Cluster) *reader { return &reader{c: c, due: newSignal()} }

// Barrier returns once this node has applied everything committed before the
// call. It returns the leader's cluster time in Unix milliseconds, or ErrNoQuorum.
func (c *Cluster) Barrier(deadline time.Time) (now int64, err error) {
	wait := patience{deadline: deadline, stopped: c.ctx.Done()}
	defer wait.release()
	var point readPoint
	ok := false
	if t := c.view.Load().own; t != nil && t.isOpen() {
		point = t.now()
		if !wait.untilApplied(c.applier, point.index) {
			return 0, ErrNoQuorum
		}
		ok = t.leased()
	}
	for !ok {
		r := c.reader.join()
		if !wait.until(r.done) {
			return 0, ErrNoQuorum
		}
		point, ok = r.readPoint, r.ok
	}
	if !wait.untilApplied(c.applier, point.index) {
		return 0, ErrNoQuorum
	}
	return point.micros / 1000, nil
}

func (c *Cluster) awaitApplied(index uint64, deadline time.Time) bool {
	wait := patience{deadline: deadline, stopped: c.ctx.Done()}
	defer wait.release()
	return wait.untilApplied(c.applier, index)
}

func (r *reader) join() *round {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.next == nil {
		r.next = &round{done: make(chan struct{})}
		r.due.raise()
	}
	return r.next
}

func (r *reader) run() {
	for r.due.wait(r.c.ctx) {
		v := r.c.awaitLeader()
		if v == nil {
			return
		}
		// Readers that are ready to run join this round, and do not need one of their own.
		runtime.Gosched()
		r.mu.Lock()
		current := r.next
		r.next = nil
		r.mu.Unlock()
		current.readPoint, current.ok = r.fetch(v)
		close(current.done)
		if !current.ok {
			peer.Sleep(v.ctx, retryPause)
		}
	}
}

func (r *reader) fetch(v *view) (readPoint, bool) {
	c := r.c
	if v.own != nil {
		return v.own.readPoint("")
	}
	// The term is read after the round has closed, which makes it this node's
	// confirmation of the leader.
	request := format.AppendUints(make([]byte, 0, 8), c.raft.CurrentTerm())
	reply, err := c.net.Call(v.ctx, v.leader, callTimeout, peer.OpReadIndex, request)
	fields := format.NewReader(reply)
	term, point := fields.Uint(), readPoint{index: fields.Uint(), micros: int64(fields.Uint())}
	if err != nil || fields.Err() != nil {
		return point, false
	}
	if !c.clock.Read().Set {
		c.clock.Follow(clock.Reading{Now: point.micros})
	}
	if point.index > c.applier.applied.Load() {
		c.transport.Notice(v.leader, term, point.index)
	}
	return point, true
}

func (c *Cluster) serveReadIndex(call peer.Request) ([]byte, error) {
	t := c.view.Load().own
	if t == nil || format.NewReader(call.Body).Uint() != t.number {
		return nil, raft.ErrNotLeader
	}
	point, ok := t.readPoint(call.From)
	if !ok {
		return nil, ErrNoQuorum
	}
	return format.AppendUints(make([]byte, 0, 24), t.number, point.index, uint64(point.micros)), nil
}

// timers are reused because nearly every barrier needs one and none fires.
var timers = sync.Pool{New: func() any { return time.NewTimer(time.Hour) }}

// patience waits for several things in turn under one deadline.
type patience struct {
	deadline time.Time
	stopped  <-chan struct{}
	timer    *time.Timer
}

func (p *patience) until(done <-chan struct{}) bool {
	if p.timer == nil {
		p.timer = timers.Get().(*time.Timer)
		p.timer.Reset(time.Until(p.deadline))
	}
	select {
	case <-done:
		return true
	case <-p.timer.C:
	case <-p.stopped:
	}
	return false
}

func (p *patience) untilApplied(a *applier, index uint64) bool {
	for moved := a.behind(index); moved != nil; moved = a.behind(index) {
		if !p.until(moved) {
			return false
		}
	}
	return true
}

func (p *patience) release() {
	if p.timer != nil {
		p.timer.Stop()
		timers.Put(p.timer)
	}
}
