// Package blocking keeps one node's blocked clients and wakes them in order.
package blocking

import (
	"context"
	"fmt"
	"runtime/debug"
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
}

// Hub has a queue for each awaited key. When a key changes it looks, in the
// node's own copy, whether the first waiter would be served, and gives that one
// its turn. The next that takes has its turn only after that attempt has ended,
// so one element costs one log entry on each node, however many wait.
type Hub struct {
	waiters, withTimeout atomic.Int64
	changed              chan struct{}

	mu     sync.Mutex
	queues [keyspace.Databases]map[string]*queue
	dirty  []*queue
}

type queue struct {
	key     []byte
	waiters []*Waiter
	dirty   bool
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
	h.waiters.Add(1)
	h.withTimeout.Add(min(w.TimeoutMs, 1))
	return w
}

// Rest ends a turn that got nothing. The waiter keeps its place.
func (h *Hub) Rest(w *Waiter) {
	w.trying.Store(false)
	for _, key := range w.Keys {
		h.Changed(w.DB, key)
	}
}

// Leave removes a waiter, and passes on a turn that it may have had.
func (h *Hub) Leave(w *Waiter) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, key := range w.Keys {
		q := h.queues[w.DB][string(key)]
		if q == nil {
			continue // the command named it twice
		}
		q.waiters = slices.DeleteFunc(q.waiters, func(o *Waiter) bool { return o == w })
		if len(q.waiters) == 0 {
			delete(h.queues[w.DB], string(key))
		} else {
			h.mark(q)
		}
	}
	h.waiters.Add(-1)
	h.withTimeout.Add(-min(w.TimeoutMs, 1))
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
	if !q.dirty {
		q.dirty, h.dirty = true, append(h.dirty, q)
		select {
		case h.changed <- struct{}{}:
		default:
		}
	}
}

// Run hands out turns until the context ends.
func (h *Hub) Run(ctx context.Context, ready func(db int, w *fsm.Wait, key []byte) bool) {
	var waiters []*Waiter
	for {
		// ready takes the state's lock, under which Changed takes ours.
		h.mu.Lock()
		var q *queue
		if len(h.dirty) > 0 {
			q, h.dirty = h.dirty[0], h.dirty[1:]
			q.dirty, waiters = false, append(waiters[:0], q.waiters...)
		}
		h.mu.Unlock()
		if q != nil {
			offer(q.key, waiters, ready)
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

func offer(key []byte, waiters []*Waiter, ready func(db int, w *fsm.Wait, key []byte) bool) {
	taken := false
	for _, w := range waiters {
		switch {
		case w.Takes && taken:
		case w.trying.Load():
			taken = taken || w.Takes
		case w.isDue(key, ready):
			w.trying.Store(true)
			w.Turn <- struct{}{}
			taken = taken || w.Takes
		}
	}
}

// isDue reports whether the waiter should have a turn. The test is the command's own
// code, so a panic in it goes to the command's connection, and the hub carries on.
func (w *Waiter) isDue(key []byte, ready func(db int, w *fsm.Wait, key []byte) bool) (due bool) {
	defer func() {
		if cause := recover(); cause != nil {
			w.Panic, due = fmt.Sprintf("%v\n%s", cause, debug.Stack()), true
		}
	}()
	return ready(w.DB, &w.Wait, key)
}
