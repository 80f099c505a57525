package route

import (
	"maps"
	"sync"
	"time"

	"github.com/mayfly/mayfly/fsm"
)

// The member that proposes a routed write may die before it has answered. The origin then sends the batch to another,
// where it is a duplicate. So every member builds the replies, and keeps each origin's last.
const (
	// spareReplyBytes bounds what is kept of one batch. Past it the origin can only say "unknown outcome".
	spareReplyBytes = 4 << 20
	// keptFor is how long the replies are kept, on top of request-timeout.
	keptFor = 10 * time.Second
)

// applied is one routed batch, as this node has applied it.
type applied struct {
	boot, seq uint64
	at        time.Time
	recorders []*recorder
	// room is what the replies may still take. It is the recorders' resp.Quota.
	room int

	finishing sync.Once
	results   []*result
}

func (a *applied) Reserve(n int) bool {
	a.room -= n
	return a.room >= 0
}

func (a *applied) Release(n int) { a.room += n }

// begin is called under the state's lock.
func (h *host) begin(batch *fsm.Routed, room int) *applied {
	a := &applied{boot: batch.From.Boot, seq: batch.Seq, at: time.Now(), room: room}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.latest[batch.From.ID] = a
	return a
}

// witness is the fsm.Relay of a batch that another member has proposed.
type witness struct{ host *host }

func (w witness) Parts(batch *fsm.Routed) []fsm.Part {
	a := w.host.begin(batch, spareReplyBytes)
	parts, recorders := make([]fsm.Part, len(batch.Payloads)), make([]recorder, len(batch.Payloads))
	for i := range parts {
		rec := &recorders[i]
		rec.out.Quota = a
		a.recorders = append(a.recorders, rec)
		parts[i] = fsm.Part{Client: rec, Out: &rec.out, Spare: true}
	}
	return parts
}

// delivery is the fsm.Relay of a batch that this node has proposed for a guest.
type delivery struct {
	guest *guest
	flags []int
	// applied stays nil if the batch was a duplicate.
	applied *applied
}

func (d *delivery) Parts(batch *fsm.Routed) []fsm.Part {
	a := d.guest.host.begin(batch, mostReplyBytes)
	parts := make([]fsm.Part, len(batch.Payloads))
	for i := range parts {
		client := d.guest.newClient(d.flags[i], a)
		a.recorders = append(a.recorders, &client.recorder)
		parts[i] = fsm.Part{Client: client, Out: &client.out, Postponed: &client.postponed}
	}
	d.applied = a
	return parts
}

// repliesTo returns the results of a batch that this node has applied, or nil if it does not have them.
// own is set if the caller's proposal was the one to be applied.
func (h *host) repliesTo(batch *fsm.Routed, own *applied) []*result {
	a := own
	if a == nil {
		h.mu.Lock()
		a = h.latest[batch.From.ID]
		h.mu.Unlock()
	}
	if a == nil || a.boot != batch.From.Boot || a.seq != batch.Seq {
		return nil
	}
	a.finishing.Do(func() { h.finish(batch, a) })
	return a.results
}

// finish runs the batch's long reads, and gathers its results.
func (h *host) finish(batch *fsm.Routed, a *applied) {
	lost := false
	for _, rec := range a.recorders {
		rec.postponed.Finish(h.router.ctx)
		lost = lost || rec.out.Discard
		a.results = append(a.results, rec.finish(len(rec.marks)))
	}
	if lost {
		a.results = nil
	}
	size := 0
	for _, res := range a.results {
		size += len(res.replies)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if size > spareReplyBytes && h.latest[batch.From.ID] == a {
		delete(h.latest, batch.From.ID)
	}
}

func (h *host) forgetOldReplies() {
	limit := keptFor + h.router.requestTimeout()
	h.mu.Lock()
	defer h.mu.Unlock()
	maps.DeleteFunc(h.latest, func(_ string, a *applied) bool { return time.Since(a.at) > limit })
}
