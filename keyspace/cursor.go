package keyspace

import (
	"runtime"
	"sync"
)

// position is a point in the (hash, key) order.
type position struct {
	hash uint64
	key  []byte
}

func (p position) before(q position) bool { return compare(p.hash, p.key, q.hash, q.key) < 0 }

// cursor is a view's progress through one table, and the old records that it has yet to read.
//
// For each key at or after next, the view's record is the one in old if there is one, and otherwise
// the one in live. The writer keeps that true: see aside.go.
type cursor struct {
	db int
	// aside owns old.
	aside *Keyspace

	// mu is shared by the cursors of a table. It guards the fields below, and the table's list of
	// segments. The reader takes it only to pick its next stretch, and never while it reads one.
	mu *sync.Mutex
	// live is nil once the cursor is closed.
	live *table
	// old is nil until it is needed.
	old  *table
	next position
	// charged is this cursor's part of Copied.
	charged int64
}

// stretch is a range of keys that lies within one live segment and one segment of old records. Both
// are held, so a writer leaves them as they are and carries on with clones.
type stretch struct {
	live, old *segment
	from, to  position
	// last means that the stretch runs to the end of the table, and to is not set.
	last bool
}

// walk visits the table's keys as they were. The last pass gives up each stretch as it goes.
func (c *cursor) walk(lastPass bool, fn func(db int, key []byte, e Entry) error) error {
	var st stretch
	for !st.last {
		var open bool
		st, open = c.take(st.to, lastPass)
		if !open {
			return errViewSpent
		}
		if err := c.visit(&st, fn); err != nil {
			return err
		}
	}
	if lastPass {
		c.close()
	}
	return nil
}

// take holds the stretch that starts at from, unless the cursor is closed.
func (c *cursor) take(from position, advance bool) (st stretch, open bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.live == nil {
		return st, false
	}
	from.hash = max(from.hash, c.live.spans[0].lo)
	st = stretch{from: from, last: true}
	st.live = st.holdIn(c.live)
	if c.old != nil {
		st.old = st.holdIn(c.old)
	}
	if advance && !st.last {
		c.next = st.to
	}
	return st, true
}

// holdIn holds the segment of t in which the stretch starts, and ends the stretch within it.
func (st *stretch) holdIn(t *table) *segment {
	i := t.locate(st.from.hash, st.from.key)
	if i+1 < len(t.spans) {
		following := t.spans[i+1]
		if end := (position{following.lo, following.segment.firstKey}); st.last || end.before(st.to) {
			st.to, st.last = end, false
		}
	}
	s := t.spans[i].segment
	s.hold.acquire()
	return s
}

// bounds returns the part of a segment's index that covers the stretch.
func (st *stretch) bounds(s *segment) (from, to int) {
	from = s.slotAt(st.from)
	if st.last {
		return from, len(s.slots)
	}
	return from, max(from, s.slotAt(st.to))
}

// slotAt returns a slot such that the keys from there on are those at or after p.
func (s *segment) slotAt(p position) int {
	// Without a key, p is only a hash. find would take it for the empty key, whose hash is another.
	if len(p.key) == 0 {
		return s.seek(p.hash)
	}
	i, _ := s.find(p.hash, p.key)
	return i
}

// visit merges the old records of a stretch with the live ones, and lets go of it.
func (c *cursor) visit(st *stretch, fn func(db int, key []byte, e Entry) error) error {
	live := st.live
	defer live.release()
	at, end := st.bounds(live)
	live.warm(live.slots[at:end])
	var oldSlots []slot
	if st.old != nil {
		defer st.old.release()
		from, to := st.bounds(st.old)
		oldSlots = st.old.slots[from:to]
	}
	for _, sl := range oldSlots {
		if sl == 0 {
			continue
		}
		var e Entry
		key := st.old.read(st.old.at(sl.ref()), &e)
		place, replaced := live.find(live.ks.hash(key), key)
		place = max(place, at)
		if err := c.visitSlots(live, live.slots[at:place], fn); err != nil {
			return err
		}
		at = place
		if replaced {
			at++
		}
		if e.Type == absent {
			continue
		}
		if err := fn(c.db, key, e); err != nil {
			return err
		}
	}
	return c.visitSlots(live, live.slots[at:max(at, end)], fn)
}

func (c *cursor) visitSlots(s *segment, slots []slot, fn func(db int, key []byte, e Entry) error) error {
	for _, sl := range slots {
		if sl == 0 {
			continue
		}
		var e Entry
		key := s.read(s.at(sl.ref()), &e)
		if err := fn(c.db, key, e); err != nil {
			return err
		}
	}
	return nil
}

// warm loads records in a loop so short that their cache misses overlap.
func (s *segment) warm(slots []slot) {
	var loaded header
	for _, sl := range slots {
		if sl != 0 {
			loaded += s.at(sl.ref()).header()
		}
	}
	runtime.KeepAlive(loaded)
}

// close drops the old records. The table forgets the cursor when it is next written or frozen.
func (c *cursor) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.live != nil {
		c.charge(-c.charged)
		c.live, c.old, c.aside = nil, nil, nil
	}
}

func (c *cursor) charge(bytes int64) {
	c.charged += bytes
	c.live.ks.memory.copied.Add(bytes)
}
