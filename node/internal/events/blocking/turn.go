package blocking

import (
	"context"
	"fmt"
	"math"
	"runtime/debug"

	"github.com/mayfly/mayfly/fsm"
)

// Supply returns how many elements the key has for a waiter: zero if an attempt would get no reply.
type Supply func(db int, w *fsm.Wait, key []byte) int

// offer gives turns to a queue's waiters, in order, for as far as the key's elements go.
func (h *Hub) offer(q *queue, waiters []*Waiter, supply Supply) {
	// reserved counts the elements that the waiters ahead are about to take. It is too high while one
	// has been served and has not left, but leaving brings the queue here again.
	reserved, exhausted := 0, false
	for _, w := range waiters {
		switch {
		case w.trying.Load():
			reserved += w.demand()
		case w.yields:
			if reserved == 0 {
				h.grant(q, w)
			}
		case !w.Takes:
			if w.available(q.key, supply) > 0 {
				h.grant(q, w)
			}
		case exhausted:
		case w.available(q.key, supply) > reserved:
			h.grant(q, w)
			reserved += w.demand()
		default:
			exhausted = reserved > 0
		}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	q.busy = q.dirty || reserved > 0
}

func (w *Waiter) demand() int {
	if !w.Takes {
		return 0
	}
	return min(max(w.Count, 1), math.MaxInt32)
}

// available runs the command's own code, so a panic in it goes to the command's
// connection, with a turn, and the hub carries on.
func (w *Waiter) available(key []byte, supply Supply) (n int) {
	if w.Foreign() {
		if w.hinted.Load() {
			return 1
		}
		return 0
	}
	defer func() {
		if cause := recover(); cause != nil {
			w.Panic, n = fmt.Sprintf("%v\n%s", cause, debug.Stack()), math.MaxInt
		}
	}()
	return supply(w.DB, &w.Wait, key)
}

func (h *Hub) grant(q *queue, w *Waiter) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if w.left {
		return // nobody would close its channel
	}
	if w.Takes {
		queued := make(chan struct{})
		w.ahead, q.lastQueued = q.lastQueued, queued
		w.queued.Store(&queued)
	}
	w.trying.Store(true)
	w.hinted.Store(false)
	w.Turn <- struct{}{}
}

// AwaitOrder comes between a turn and its attempt. It waits until the attempt ahead has been
// queued, though not committed, so that the first waiter gets the first element.
func (w *Waiter) AwaitOrder() {
	if w.ahead != nil {
		<-w.ahead
	}
}

// Queued lets the next waiter send its attempt. Rest and Leave imply it.
func (w *Waiter) Queued() {
	if queued := w.queued.Swap(nil); queued != nil {
		close(*queued)
	}
}

// Awaited reports whether any client waits for the key.
func (h *Hub) Awaited(db int, key []byte) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.queues[db][string(key)] != nil
}

// Yield returns once those who wait for the key now have taken what they can of it, or ctx ends.
func (h *Hub) Yield(ctx context.Context, db int, key []byte) {
	h.mu.Lock()
	q := h.queues[db][string(key)]
	if q == nil || !q.busy {
		h.mu.Unlock()
		return
	}
	w := &Waiter{DB: db, Turn: make(chan struct{}, 1), yields: true}
	q.waiters = append(q.waiters, w)
	h.mark(q)
	h.mu.Unlock()
	select {
	case <-w.Turn:
	case <-ctx.Done():
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.remove(q, w)
}
