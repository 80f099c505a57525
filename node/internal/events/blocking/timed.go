package blocking

import "time"

// recheckEvery is how late a waiter can be whose command is served by the passing of time.
const recheckEvery = 100 * time.Millisecond

// timedWaiters is those waiters. One timer serves them all, so that a queue is looked through once each
// time, however many of them are in it. The hub's lock guards it.
type timedWaiters struct {
	waiters map[*Waiter]struct{}
	armed   bool
}

// addTimed needs the hub's lock.
func (h *Hub) addTimed(w *Waiter) {
	if h.timed.waiters == nil {
		h.timed.waiters = map[*Waiter]struct{}{}
	}
	h.timed.waiters[w] = struct{}{}
	if !h.timed.armed {
		h.timed.armed = true
		time.AfterFunc(recheckEvery, h.recheck)
	}
}

func (h *Hub) recheck() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for w := range h.timed.waiters {
		w.hinted.Store(true)
		for _, key := range w.Keys {
			if q := h.queues[w.DB][string(key)]; q != nil {
				h.mark(q)
			}
		}
	}
	h.timed.armed = len(h.timed.waiters) > 0
	if h.timed.armed {
		time.AfterFunc(recheckEvery, h.recheck)
	}
}
