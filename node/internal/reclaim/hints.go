package reclaim

import (
	"context"
	"sync"
	"time"

	"github.com/mayfly/mayfly/cluster"
	"github.com/mayfly/mayfly/expire"
	"github.com/mayfly/mayfly/fsm/setting"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/node/internal/wait"
)

func countsUses(s *setting.Values) bool {
	return s.Policy == setting.AllKeysLFU || s.Policy == setting.VolatileLFU
}

// needsHints reports whether the leader chooses victims by their use.
func needsHints(s *setting.Values) bool {
	return s.MaxMemory > 0 && (s.Policy == setting.AllKeysLRU || s.Policy == setting.VolatileLRU || countsUses(s))
}

func (r *Reclaimer) meter(s *setting.Values) expire.Meter {
	return expire.Meter{Now: keyspace.Millis(r.clock.Load()), Since: keyspace.Millis(r.loaded.Load()),
		LFU: countsUses(s), LogFactor: s.LFULogFactor, DecayMinutes: s.LFUDecayMinutes}
}

// advance moves the hint clock, and with it the hint of new keys.
func (r *Reclaimer) advance(now keyspace.Millis) {
	for old := r.clock.Load(); old < int64(now) && !r.clock.CompareAndSwap(old, int64(now)); {
		old = r.clock.Load()
	}
	meter := r.meter(r.settings())
	if fresh := uint32(meter.Fresh()); r.fresh.Swap(fresh) != fresh {
		r.machine.SetFreshHint(fresh)
	}
}

// Accessed records the use of a key. The leader sees replicated commands for
// itself. It is told of a follower's read only if that changed the hint, so a
// hot key costs a few notes a second however often it is read.
func (r *Reclaimer) Accessed(d *keyspace.DB, db int, key []byte, replicated bool) {
	s := r.settings()
	meter := r.meter(s)
	changed, counted := false, 0
	d.UpdateHint(key, func(old uint32) uint32 {
		var next expire.Hint
		next, counted = meter.Touch(expire.Hint(old), 1)
		if !replicated {
			next = next.AsRead()
		}
		changed = uint32(next) != old
		return uint32(next)
	})
	if changed && !replicated && needsHints(s) && r.term.Load() == nil {
		r.outbox.add(note{kind: noteUsed, db: db, number: uint64(counted), key: key})
	}
}

// Usage returns a key's idle seconds and LFU counter, as this node knows them.
func (r *Reclaimer) Usage(d *keyspace.DB, key []byte) (idle int64, frequency int) {
	meter := r.meter(r.settings())
	hint, _ := d.Hint(key)
	return int64(meter.Idle(expire.Hint(hint)) / 1000), meter.Frequency(expire.Hint(hint))
}

// SetUsage records what RESTORE says of a key's use. Every node applies the command, so none tells another.
func (r *Reclaimer) SetUsage(d *keyspace.DB, key []byte, idleSeconds int64, frequency int) {
	meter := r.meter(r.settings())
	d.UpdateHint(key, func(uint32) uint32 { return uint32(meter.Given(idleSeconds, frequency)) })
}

// hintScanKeys are scanned under one hold of the read lock.
const hintScanKeys = 1024

// syncHints sends each new leader the hints of all keys that have been read on this
// node, and does the same when the settings begin to call for hints.
func (r *Reclaimer) syncHints(ctx context.Context, c peers, tell func([]byte)) {
	var sentInTerm uint64
	for ok := true; ok; ok = wait.Pause(ctx, tick, nil) {
		s := r.settings()
		if !needsHints(s) {
			sentInTerm = 0
			r.hintSenders.clear()
		}
		if s.MaxMemory == 0 {
			continue
		}
		status := c.Status()
		r.throttle.members.Store(int64(len(status.Members)))
		if !needsHints(s) || status.Term == sentInTerm || status.LeaderID == "" || status.LeaderID == status.ID {
			continue
		}
		if r.sendHints(ctx, tell) {
			sentInTerm = status.Term
			tell(note{kind: noteHintsSent, number: sentInTerm, key: []byte(status.ID)}.appendTo(nil))
		}
	}
}

// sendHints goes through all databases side by side, in hash order from the
// start. A new leader looks for victims in that same order and far more slowly,
// so even if it cannot wait for the end, it judges keys whose hints have come.
func (r *Reclaimer) sendHints(ctx context.Context, tell func([]byte)) bool {
	var msg []byte
	extent := keyspace.Databases
	r.machine.Inspect(func(keys *keyspace.Keyspace, _ keyspace.Millis) { extent = keys.Extent() })
	cursors, done := make([]uint64, extent), make([]bool, extent)
	for db, left := 0, extent; left > 0; db = (db + 1) % extent {
		if done[db] {
			continue
		}
		loaded := r.machine.Inspect(func(keys *keyspace.Keyspace, _ keyspace.Millis) {
			d := keys.DB(db)
			cursors[db] = d.Scan(cursors[db], hintScanKeys, func(key []byte, _ keyspace.Entry) {
				if hint, _ := d.Hint(key); expire.Hint(hint).Read() {
					msg = note{kind: noteHint, db: db, number: uint64(hint), key: key}.appendTo(msg)
				}
			})
		})
		if !loaded || ctx.Err() != nil {
			return false
		}
		done[db] = cursors[db] == 0
		if done[db] {
			left--
		}
		if len(msg) >= messageBytes || len(msg) > 0 && left == 0 {
			tell(msg)
			msg = nil
			// Messages sent faster than the leader takes them would be dropped.
			wait.Pause(ctx, time.Millisecond, nil)
		}
	}
	return true
}

// hintSenders records, for each member, the latest term for which it has sent its hints.
type hintSenders struct {
	mu    sync.Mutex
	terms map[string]uint64
}

func (h *hintSenders) mark(member string, term uint64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.terms == nil {
		h.terms = map[string]uint64{}
	}
	h.terms[member] = max(h.terms[member], term)
}

func (h *hintSenders) clear() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.terms = nil
}

// complete reports whether every other member that seems alive has sent this leader its hints.
func (h *hintSenders) complete(status cluster.Status) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, m := range status.Members {
		if m.ID != status.ID && m.Alive && h.terms[m.ID] < status.Term {
			return false
		}
	}
	return true
}
