// Package tracking remembers which of a node's clients cache which keys.
package tracking

import (
	"bytes"
	"sync"
	"sync/atomic"
)

// Tracker is one connection's tracking, from CLIENT TRACKING ON until OFF.
type Tracker struct {
	// Invalidate gets a changed key, or nil for all keys. own is set if the
	// tracker's own client made the change. It must not block.
	Invalidate func(key []byte, own bool)

	keys     map[string]struct{}
	prefixes []string
}

// Table is safe for concurrent use, and its zero value is empty. As in Redis, it
// knows key names and not databases.
type Table struct {
	active atomic.Int64

	mu       sync.Mutex
	trackers map[*Tracker]struct{}
	readers  map[string]map[*Tracker]struct{}
	prefixes map[string]map[*Tracker]struct{}
}

// Len counts the trackers.
func (t *Table) Len() int { return int(t.active.Load()) }

// Size counts the keys and prefixes that are tracked.
func (t *Table) Size() (keys, prefixes int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.readers), len(t.prefixes)
}

// Add starts a tracker, or gives it more prefixes. It hears of every key that
// starts with one of them.
func (t *Table) Add(tr *Tracker, prefixes []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.trackers == nil {
		t.trackers = map[*Tracker]struct{}{}
		t.readers, t.prefixes = map[string]map[*Tracker]struct{}{}, map[string]map[*Tracker]struct{}{}
	}
	t.trackers[tr] = struct{}{}
	t.active.Store(int64(len(t.trackers)))
	for _, prefix := range prefixes {
		link(t.prefixes, prefix, tr)
	}
	tr.prefixes = append(tr.prefixes, prefixes...)
}

// Remove ends a tracker.
func (t *Table) Remove(tr *Tracker) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for key := range tr.keys {
		unlink(t.readers, key, tr)
	}
	for _, prefix := range tr.prefixes {
		unlink(t.prefixes, prefix, tr)
	}
	delete(t.trackers, tr)
	t.active.Store(int64(len(t.trackers)))
}

// Read notes that the tracker's client may now cache the key. Past the limit,
// if that is positive, some other key is invalidated to make room.
func (t *Table) Read(tr *Tracker, key []byte, limit int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if _, known := tr.keys[string(key)]; known {
		return
	}
	if limit > 0 && len(t.readers) >= limit && t.readers[string(key)] == nil {
		for victim := range t.readers {
			t.forget([]byte(victim), nil)
			if len(t.readers) < limit {
				break
			}
		}
	}
	if tr.keys == nil {
		tr.keys = map[string]struct{}{}
	}
	name := string(key)
	tr.keys[name] = struct{}{}
	link(t.readers, name, tr)
}

// Changed invalidates a key. by is the tracker of the client that changed it, or nil.
func (t *Table) Changed(key []byte, by *Tracker) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if key == nil {
		key = []byte{}
	}
	t.forget(key, by)
	for prefix, trackers := range t.prefixes {
		if bytes.HasPrefix(key, []byte(prefix)) {
			for tr := range trackers {
				tr.Invalidate(key, tr == by)
			}
		}
	}
}

func (t *Table) forget(key []byte, by *Tracker) {
	for tr := range t.readers[string(key)] {
		delete(tr.keys, string(key))
		tr.Invalidate(key, tr == by)
	}
	delete(t.readers, string(key))
}

// Flush invalidates everything.
func (t *Table) Flush() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for tr := range t.trackers {
		tr.keys = nil
		tr.Invalidate(nil, false)
	}
	clear(t.readers)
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
