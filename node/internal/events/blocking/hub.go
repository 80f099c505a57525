// Package blocking keeps one node's blocked clients and wakes them in order.
package blocking

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/keyspace"
)

// Waiter is one blocked command.
type Waiter struct {
	fsm.Wait
	DB int
	// Takes is set if the command removes what it finds, through the log.
	Takes bool
	// Turn receives when the command should be tried again. The waiter then
	// calls Rest or Leave.
	Turn chan struct{}
	// Panic is set, with its stack, ahead of a turn if the test for readiness has panicked.
	Panic string

	trying atomic.Bool
	// hinted is set if a foreign waiter's keys may have changed since its last attempt began.
	hinted atomic.Bool
	// ahead is closed once the attempt before this one has its place in the log's queue, and
	// queued once this one has. The hub sets both ahead of a turn.
	// Both the writer and the goroutine that applies the attempt may close queued, so they take it out first.
	ahead  chan struct{}
	queued atomic.Pointer[chan struct{}]
	// left is guarded by Hub.mu.
	left bool
	// yields marks a command that only waits for those ahead of it to be served.
	yields bool
}

// Hub has a queue for each awaited key. When a key changes it looks, in the
// node's own copy, how many elements it has, and gives a turn to as many waiters as
// those would serve. So one element costs one attempt on each node, however many
// wait, and the attempts for many elements share their commits.
type Hub struct {
	waiters, withTimeout atomic.Int64
	changed              chan struct{}

	mu     sync.Mutex
	queues [keyspace.MaxDatabases]map[string]*queue
	dirty  []*queue
	timed  timedWaiters
	// foreignDatabases are those that have ever had a foreign waiter.
	foreignDatabases []int
}

type queue struct {
	key     []byte
	waiters []*Waiter
	dirty   bool
	// busy is set from a change until the hub has seen that no waiter is about to take anything.
	busy bool
	// lastQueued is the queued channel of the latest attempt.
	lastQueued chan struct{}
}

// New returns a hub, which wakes nobody until Run is called.
func New() *Hub {
	h := &Hub{changed: make(chan struct{}, 1)}
	for db := range h.queues {
		h.queues[db] = map[string]*queue{}
	}
	return h
}

// Len counts the waiters.
func (h *Hub) Len() int { return int(h.waiters.Load()) }

// Enter queues a waiter. It is called under the state's lock, in the step that
// found nothing, so no change can be missed.
func (h *Hub) Enter(db int, wait fsm.Wait, takes bool) *Waiter {
	w := &Waiter{Wait: wait, DB: db, Takes: takes, Turn: make(chan struct{}, 1)}
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, key := range w.Keys {
		q := h.queues[db][string(key)]
		if q == nil {
			q = &queue{key: slices.Clone(key)}
			h.queues[db][string(key)] = q
		}
		if n := len(q.waiters); n == 0 || q.waiters[n-1] != w {
			q.waiters = append(q.waiters, w)
		}
	}
	if w.Foreign() && !slices.Contains(h.foreignDatabases, db) {
		h.foreignDatabases = append(h.foreignDatabases, db)
	}
	if w.Timed {
		h.addTimed(w)
	}
	h.waiters.Add(1)
	h.withTimeout.Add(min(w.TimeoutMs, 1))
	return w
}

// Rest ends a turn that got nothing. The waiter keeps its place.
func (h *Hub) Rest(w *Waiter) {
	w.Queued()
	if w.Pops {
		h.spareOthers(w)
	}
	w.trying.Store(false)
	for _, key := range w.Keys {
		h.Changed(w.DB, key)
	}
}

// Leave removes a waiter, and passes on a turn that it may have had.
func (h *Hub) Leave(w *Waiter) {
	h.mu.Lock()
	defer h.mu.Unlock()
	w.left = true
	w.Queued()
	for _, key := range w.Keys {
		// There is no queue if the command named the key twice.
		if q := h.queues[w.DB][string(key)]; q != nil {
			h.remove(q, w)
			h.mark(q)
		}
	}
	delete(h.timed.waiters, w)
	h.waiters.Add(-1)
	h.withTimeout.Add(-min(w.TimeoutMs, 1))
}

func (h *Hub) remove(q *queue, w *Waiter) {
	if i := slices.Index(q.waiters, w); i == 0 {
		q.waiters[0], q.waiters = nil, q.waiters[1:] // a crowd leaves from the front, and moves nobody
	} else if i > 0 {
		q.waiters = slices.Delete(q.waiters, i, i+1)
	}
	if len(q.waiters) == 0 {
		delete(h.queues[w.DB], string(q.key))
	}
}

// Changed notes a change to a key.
func (h *Hub) Changed(db int, key []byte) {
	if h.Len() == 0 {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if q := h.queues[db][string(key)]; q != nil {
		h.mark(q)
	}
}

// Replaced notes that any key of the database may have changed.
func (h *Hub) Replaced(db int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, q := range h.queues[db] {
		h.mark(q)
	}
}

func (h *Hub) mark(q *queue) {
	q.busy = true
	if !q.dirty {
		q.dirty, h.dirty = true, append(h.dirty, q)
		select {
		case h.changed <- struct{}{}:
		default:
		}
	}
}

// Run hands out turns until the context ends.
func (h *Hub) Run(ctx context.Context, supply Supply) {
	var waiters []*Waiter
	for {
		// supply takes the state's lock, under which Changed takes ours.
		h.mu.Lock()
		var q *queue
		if len(h.dirty) > 0 {
			q, h.dirty = h.dirty[0], h.dirty[1:]
			q.dirty, waiters = false, append(waiters[:0], q.waiters...)
		}
		h.mu.Unlock()
		if q != nil {
			h.offer(q, waiters, supply)
			clear(waiters)
			continue
		}
		select {
		case <-h.changed:
		case <-ctx.Done():
			return
		}
	}
}
