package keyspace

import (
	"bytes"
	"iter"
	"slices"
	"sync/atomic"
)

// A Fork is the keyspace as it was at one moment, for lookups and scans that need no lock while
// writes go on. Unlike a View it holds every segment until it is released, so until then writers
// copy whatever they change: it is for a read that takes a second, not for a snapshot.
type Fork struct {
	// Keys may only be read. It shares its hints with the live keyspace, and must not update them.
	Keys *Keyspace

	memory *memory
	// held is nil once the fork is released.
	held atomic.Pointer[[]*hold]
}

// Fork takes time in proportion to the number of segments. It may run beside readers, but not beside
// a writer. The caller must release the fork.
func (k *Keyspace) Fork() *Fork {
	forked := &Keyspace{seed: k.seed, hashMask: k.hashMask, used: k.used}
	forked.numberDatabases(k.Extent())
	var held []*hold
	for db := range k.Extent() {
		for t := range k.dbs[db].eachTable {
			copied := *t
			copied.ks, copied.spans, copied.guide = forked, slices.Clone(t.spans), slices.Clone(t.guide)
			copied.queue, copied.cursors = slices.Clone(t.queue), nil
			forked.dbs[db].tables[t.partition] = &copied
			for _, sp := range t.spans {
				held = append(held, sp.segment.hold)
			}
		}
	}
	// In a loop of their own, the atomic operations do not serialise the cache misses above.
	for _, h := range held {
		h.acquire()
	}
	k.memory.views.Add(1)
	f := &Fork{Keys: forked, memory: &k.memory}
	f.held.Store(&held)
	return f
}

// Release lets writers change in place what the fork held. Keys must not be read afterwards.
func (f *Fork) Release() {
	held := f.held.Swap(nil)
	if held == nil {
		return
	}
	for _, h := range *held {
		f.memory.release(h)
	}
	f.memory.views.Add(-1)
}

// Changes yields the databases in which a key of the live keyspace differs from the fork's. It may
// include one where the key was rewritten with the same content. It is a read of live.
func (f *Fork) Changes(live *Keyspace, key []byte) iter.Seq[int] {
	return func(yield func(int) bool) {
		for db := range max(f.Keys.Extent(), live.Extent()) {
			if differ(f.Keys.DB(db), live.DB(db), key) && !yield(db) {
				return
			}
		}
	}
}

func differ(forked, live *DB, key []byte) bool {
	if forked.tables == [Shards]*table{} && live.tables == forked.tables {
		return false
	}
	was, _ := forked.Get(key)
	is, _ := live.Get(key)
	// A writer never changes an Object that a fork holds, but a clone of it.
	return was.Type != is.Type || was.Object != is.Object || was.Deadline != is.Deadline ||
		!bytes.Equal(was.Packed, is.Packed)
}
