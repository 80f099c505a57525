package stream

import (
	"cmp"
	"iter"
)

// A group can keep its pending entries in a second order, longest idle first, for readers that claim
// what others have left. Most groups never need that, so the queue is made on first use. Whether a
// group has one, and what is in it, decides the size and the work that are counted: it is content.

// queuedCharge is what Size counts for a place in the queue.
const queuedCharge = 80

// claimedBefore orders the queue: released entries as they were released, then the others by delivery.
func claimedBefore(a, b Pending) bool {
	// Taking one off makes zero, which is "not released", the highest.
	return cmp.Or(cmp.Compare(a.Released-1, b.Released-1), cmp.Compare(a.Delivered, b.Delivered),
		a.ID.Compare(b.ID)) < 0
}

// HasQueue reports whether the group keeps its pending entries in order of idleness.
func (g *Group) HasQueue() bool { return g.queue != nil }

// LongestIdle visits the queue, if there is one. The group must not change meanwhile.
func (g *Group) LongestIdle() iter.Seq[Pending] {
	return func(yield func(Pending) bool) {
		if g.queue != nil {
			g.queue.Scan(yield)
		}
	}
}

// ReleasedCount returns the number of pending entries that no consumer holds.
func (g *Group) ReleasedCount() int { return g.pending.Len() - g.held.Len() }

// MakeQueue gives the group a queue, unless it has one, at a PendingPrice for each pending entry.
func (e Editor) MakeQueue() {
	if e.queue != nil {
		return
	}
	e.queue = newTree(claimedBefore)
	for p := range e.PendingFrom(ID{}) {
		e.enqueue(p)
	}
}

func (e Editor) enqueue(p Pending) {
	if e.queue != nil {
		e.queue.Set(p)
		e.stream.size += queuedCharge
	}
}

// Dequeue takes a pending entry out of the queue until it is next assigned or released. That is for one
// which has left the stream, so that each reader need not pass over it again.
func (e Editor) Dequeue(p Pending) {
	if e.queue == nil {
		return
	}
	if _, found := e.queue.Delete(p); found {
		e.stream.size -= queuedCharge
	}
}

// Release records a pending entry that no consumer holds, in place of any with its ID. It comes in the
// queue after those released before it, and ahead of all others.
func (e Editor) Release(id ID, deliveries int64) {
	e.releases++
	e.putReleased(Pending{ID: id, Deliveries: deliveries, Released: e.releases})
}

func (e Editor) putReleased(p Pending) {
	e.MakeQueue()
	e.Acknowledge(p.ID)
	e.pending.Set(p)
	e.enqueue(p)
	e.stream.size += pendingCharge
}
