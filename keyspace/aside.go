package keyspace

import (
	"slices"
	"sync"
)

// This file is the writer's side of a View: it sets old records aside before they change.

// absent is the type of an old record which says that its key did not exist.
const absent = Type(typeMask)

// cursors lists the views that may still read a table. Only the writer touches the list.
type cursors struct {
	mu   sync.Mutex
	list []*cursor
}

func (t *table) openCursor(db int, aside *Keyspace) *cursor {
	if t.cursors != nil {
		t.lock()
		t.unlock()
	}
	if t.cursors == nil {
		t.cursors = new(cursors)
	}
	c := &cursor{db: db, aside: aside, mu: &t.cursors.mu, live: t}
	t.cursors.list = append(t.cursors.list, c)
	return c
}

// lock keeps views from taking a stretch of a table that has cursors, and forgets the closed ones.
func (t *table) lock() {
	t.cursors.mu.Lock()
	t.cursors.list = slices.DeleteFunc(t.cursors.list, func(c *cursor) bool { return c.live == nil })
}

// unlock leaves a table whose cursors have all closed to be written with no lock.
func (t *table) unlock() {
	all := t.cursors
	if len(all.list) == 0 {
		t.cursors = nil
	}
	all.mu.Unlock()
}

// setAside comes before a change to the key that is, or belongs, in slot i of s. next is the entry
// that the key will have, or nil if it is being deleted. The table is locked, and s is not held.
func (t *table) setAside(s *segment, i int, exists bool, at position, next *Entry) {
	for _, c := range t.cursors.list {
		if at.before(c.next) {
			continue
		}
		if c.old == nil {
			c.old = newTable(c.aside, t.partition)
		}
		span := c.old.locate(at.hash, at.key)
		kept := c.old.spans[span].segment
		slot, known := kept.find(at.hash, at.key)
		switch {
		case !known && exists:
			c.keep(at, s.lend(i), next)
		case !known:
			c.keep(at, Entry{Type: absent}, next)
		case next == nil && Type(kept.at(kept.slots[slot].ref()).header()&typeMask) == absent:
			// Keys that come and go leave nothing behind, however long the view stays open.
			c.old.remove(span, slot)
			c.charge(-Entry{}.Size(at.key))
		}
	}
}

func (c *cursor) keep(at position, old Entry, next *Entry) {
	c.old.put(at.hash, at.key, &old)
	if next != nil && old.sharesValue(next) {
		c.charge(old.sizeWithoutValue(at.key))
	} else {
		c.charge(old.Size(at.key))
	}
}

// lend returns the entry in slot i, whose Object will from here on be cloned before it is changed.
func (s *segment) lend(i int) (e Entry) {
	r := s.at(s.slots[i].ref())
	s.read(r, &e)
	if e.Object != nil {
		s.spills[r.header().spill()].borrowed = true
	}
	return e
}

// sharesValue reports whether two entries have one value that is too large to be copied.
func (e *Entry) sharesValue(other *Entry) bool {
	if e.Object != nil {
		return e.Object == other.Object
	}
	return len(e.Packed) >= immutableBytes && len(other.Packed) > 0 && &e.Packed[0] == &other.Packed[0]
}
