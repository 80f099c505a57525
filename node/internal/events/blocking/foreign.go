package blocking

import (
	"bytes"
	"slices"
)

// A foreign waiter's keys are on another shard, so the hub cannot look at them. That shard only says when a key has
// changed. The key's waiters are then hinted, and try one after another until one finds nothing.

// Foreign reports whether the waiter's keys were on another shard when it entered.
func (w *Waiter) Foreign() bool { return w.Ready == nil }

// ChangedElsewhere notes that another shard has changed a key, in any database.
func (h *Hub) ChangedElsewhere(key []byte) {
	if h.Len() == 0 {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, db := range h.foreignDatabases {
		if q := h.queues[db][string(key)]; q != nil {
			h.hintAll(q)
		}
	}
}

// LostTrack has every foreign waiter try again, since changes may have been missed.
func (h *Hub) LostTrack() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, db := range h.foreignDatabases {
		for _, q := range h.queues[db] {
			h.hintAll(q)
		}
	}
}

// hintAll needs the hub's lock.
func (h *Hub) hintAll(q *queue) {
	for _, w := range q.waiters {
		w.hinted.Store(true)
	}
	h.mark(q)
}

// Unanswered comes before Rest if the attempt did not reach its shard, which therefore does not know of the waiter.
func (w *Waiter) Unanswered() { w.hinted.Store(true) }

// spareOthers follows a foreign pop that found its keys empty: so would the other pops of those keys.
func (h *Hub) spareOthers(w *Waiter) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if w.hinted.Load() {
		return // a key has changed since
	}
	for _, other := range h.queues[w.DB][string(w.Keys[0])].waiters {
		if other.Pops && !other.trying.Load() && slices.EqualFunc(other.Keys, w.Keys, bytes.Equal) {
			other.hinted.Store(false)
		}
	}
}
