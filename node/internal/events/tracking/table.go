// Package tracking remembers which of a node's clients cache which keys.
package tracking

import (
	"sync"
	"sync/atomic"
)

// Tracker is one connection's tracking, from CLIENT TRACKING ON until OFF.
type Tracker struct {
	// Invalidate gets changed keys, or nil for all keys. It must not block.
	Invalidate func(keys []string)
	// NoLoop leaves out the changes that the tracker's own client makes.
	NoLoop atomic.Bool
	// Count, if set, is told how the memory of the keys and prefixes changes. It must not block.
	Count func(bytes int)
	// Relay is set if the client is a node of another shard. It hears only of this shard's changes, or those of others
	// would go round for ever.
	Relay bool

	keys map[string]struct{}
	// weight is that of the keys.
	weight   int
	prefixes []string
	// bytes is the sum of what Count has been told.
	bytes int
}

// keyBytes is how much of a name counts as one key against the table's limit,
// which thereby bounds its memory too.
const keyBytes = 256

func weigh(nameBytes int) int { return 1 + nameBytes/keyBytes }

// nameOverhead is the memory of a tracker's key or prefix beside its bytes.
const nameOverhead = 96

func (tr *Tracker) count(bytes int) {
	tr.bytes += bytes
	if tr.Count != nil {
		tr.Count(bytes)
	}
}

// Table is safe for concurrent use, and its zero value is empty. As in Redis, it
// knows key names and not databases.
type Table struct {
	active atomic.Int64

	mu       sync.Mutex
	trackers map[*Tracker]struct{}
	readers  map[string]map[*Tracker]struct{}
	prefixes map[string]map[*Tracker]struct{}
	// lengths counts the trackers' prefixes by their length. A changed key is looked
	// up once for each, so a client with many prefixes does not slow every write.
	lengths map[int]int
	// weight is that of the keys in readers.
	weight int
	// greedy is the tracker that was last found to be over its share, or nil.
	greedy *Tracker
	// gathered holds, by prefix, the changes that Broadcast has yet to send. gatheredBytes is their size.
	gathered      map[string][]change
	gatheredBytes int
}

// Len counts the trackers.
func (t *Table) Len() int { return int(t.active.Load()) }

// Size counts the keys and prefixes that are tracked.
func (t *Table) Size() (keys, prefixes int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.readers), len(t.prefixes)
}

// Items counts the tracked keys, once for each tracker of one.
func (t *Table) Items() (n int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for tr := range t.trackers {
		n += len(tr.keys)
	}
	return n
}

// Add starts a tracker, or gives it more prefixes. It hears of every key that
// starts with one of them.
func (t *Table) Add(tr *Tracker, prefixes []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.trackers == nil {
		t.trackers, t.lengths = map[*Tracker]struct{}{}, map[int]int{}
		t.readers, t.prefixes = map[string]map[*Tracker]struct{}{}, map[string]map[*Tracker]struct{}{}
	}
	t.trackers[tr] = struct{}{}
	t.active.Store(int64(len(t.trackers)))
	for _, prefix := range prefixes {
		link(t.prefixes, prefix, tr)
		t.lengths[len(prefix)]++
		tr.count(len(prefix) + nameOverhead)
	}
	tr.prefixes = append(tr.prefixes, prefixes...)
}

// Remove ends a tracker.
func (t *Table) Remove(tr *Tracker) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for key := range tr.keys {
		t.release(tr, key)
	}
	for _, prefix := range tr.prefixes {
		unlink(t.prefixes, prefix, tr)
		t.lengths[len(prefix)]--
		if t.lengths[len(prefix)] == 0 {
			delete(t.lengths, len(prefix))
		}
	}
	if t.greedy == tr {
		t.greedy = nil
	}
	tr.count(-tr.bytes)
	delete(t.trackers, tr)
	t.active.Store(int64(len(t.trackers)))
	if len(t.trackers) == 0 {
		t.gathered, t.gatheredBytes = nil, 0
	}
}

// Read notes that the tracker's client may now cache the key. Past the limit,
// if that is positive, a key is invalidated to make room: one of a client that holds
// more than an equal share, so that one client cannot empty the others' caches.
func (t *Table) Read(tr *Tracker, key []byte, limit int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if _, known := tr.keys[string(key)]; known {
		return
	}
	weight := weigh(len(key))
	if t.readers[string(key)] == nil {
		if limit > 0 && !t.makeRoom(tr, weight, limit) {
			tr.Invalidate([]string{string(key)}) // the push waits behind the reply with the value
			return
		}
		t.weight += weight
	}
	tr.weight += weight
	if tr.keys == nil {
		tr.keys = map[string]struct{}{}
	}
	name := string(key)
	tr.keys[name] = struct{}{}
	link(t.readers, name, tr)
	tr.count(len(key) + nameOverhead)
}

// makeRoom fails if the reader's new key is by itself more than a share.
func (t *Table) makeRoom(reader *Tracker, weight, limit int) bool {
	share := limit / len(t.trackers)
	for t.weight+weight > limit {
		victim := reader
		if reader.weight+weight <= share {
			victim = t.overShare(share)
		}
		if len(victim.keys) == 0 {
			return false
		}
		for key := range victim.keys {
			t.forget([]byte(key), nil)
			break
		}
	}
	return true
}

// overShare returns a tracker that holds more than the share. There is one if the
// table is full and some other tracker is under its share.
func (t *Table) overShare(share int) *Tracker {
	if t.greedy == nil || t.greedy.weight <= share {
		for tr := range t.trackers {
			t.greedy = tr
			if tr.weight > share {
				break
			}
		}
	}
	return t.greedy
}

// Changed invalidates a key. by is the tracker of the client that changed it, or nil.
// Those who track a prefix hear of it at the next Broadcast.
func (t *Table) Changed(key []byte, by *Tracker) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.forget(key, by)
	t.gather(key, by)
}

// ChangedElsewhere is Changed for a key of another shard.
func (t *Table) ChangedElsewhere(key []byte) { t.Changed(key, elsewhere) }

// elsewhere stands for whoever has changed such a key.
var elsewhere = new(Tracker)

func (t *Table) forget(key []byte, by *Tracker) {
	readers := t.readers[string(key)]
	if readers == nil {
		return
	}
	t.weight -= weigh(len(key))
	for tr := range readers {
		delete(tr.keys, string(key))
		tr.weight -= weigh(len(key))
		tr.count(-len(key) - nameOverhead)
		if tr != by || !tr.NoLoop.Load() {
			tr.Invalidate([]string{string(key)})
		}
	}
	delete(t.readers, string(key))
}

// Flush invalidates everything.
func (t *Table) Flush() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for tr := range t.trackers {
		kept := 0
		for _, prefix := range tr.prefixes {
			kept += len(prefix) + nameOverhead
		}
		tr.count(kept - tr.bytes)
		tr.keys, tr.weight = nil, 0
		tr.Invalidate(nil)
	}
	clear(t.readers)
	t.weight = 0
}

// FlushElsewhere is Flush for the keys of another shard.
func (t *Table) FlushElsewhere() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for tr := range t.trackers {
		if tr.Relay {
			continue
		}
		for key := range tr.keys {
			t.release(tr, key)
			tr.count(-len(key) - nameOverhead)
		}
		tr.keys, tr.weight = nil, 0
		tr.Invalidate(nil)
	}
}

// release takes a tracker from a key's readers.
func (t *Table) release(tr *Tracker, key string) {
	unlink(t.readers, key, tr)
	if t.readers[key] == nil {
		t.weight -= weigh(len(key))
	}
}

func link(index map[string]map[*Tracker]struct{}, name string, tr *Tracker) {
	if index[name] == nil {
		index[name] = map[*Tracker]struct{}{}
	}
	index[name][tr] = struct{}{}
}

func unlink(index map[string]map[*Tracker]struct{}, name string, tr *Tracker) {
	delete(index[name], tr)
	if len(index[name]) == 0 {
		delete(index, name)
	}
}
