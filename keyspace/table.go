package keyspace

import "math/bits"

// table is one partition of one database: a list of segments whose ranges cover the partition in order.
//
// A segment splits at its median key, not at a bit of the hash, so the table stays balanced and its
// directory small even if someone learns the seed and picks keys whose hashes agree.
type table struct {
	ks        *Keyspace
	partition int
	spans     []span
	// guide cuts the partition into equal parts, about one for each span. guide[i] is the last span
	// that starts before part i, so that a search has only a span or two to choose from.
	guide      []int32
	guideShift uint
	queue      queue
	// cursors is nil unless a view may be reading the table.
	cursors *cursors

	keys     int
	volatile int
	used     int64
	// deadlines is the sum of the keys' deadlines.
	deadlines uint128
}

// span repeats a segment's lo, so that a search need not touch the segment.
type span struct {
	lo      uint64
	segment *segment
}

// partitionRange returns the first and the last hash of a partition.
func partitionRange(partition int) (lo, hi uint64) {
	lo = uint64(partition) << partitionShift
	return lo, lo + (1<<partitionShift - 1)
}

func newTable(k *Keyspace, partition int) *table {
	t := &table{ks: k, partition: partition}
	lo, hi := partitionRange(partition)
	var b builder
	b.start(k, lo, nil)
	t.splice(0, 0, b.finish(hi))
	return t
}

// locate returns the span whose range holds a key.
func (t *table) locate(hash uint64, key []byte) int {
	part := hash & (1<<partitionShift - 1) >> t.guideShift
	first, last := int(t.guide[part]), int(t.guide[part+1])
	for first < last {
		mid := (first + last + 1) / 2
		if sp := t.spans[mid]; sp.lo < hash || sp.lo == hash && string(sp.segment.firstKey) <= string(key) {
			first = mid
		} else {
			last = mid - 1
		}
	}
	return first
}

func (t *table) rebuildGuide() {
	partBits := bits.Len(uint(len(t.spans)))
	if size := 1<<partBits + 1; len(t.guide) != size {
		t.guide = make([]int32, size)
	}
	t.guideShift = uint(partitionShift - partBits)
	base, i := t.spans[0].lo, 0
	for part := range t.guide {
		for i+1 < len(t.spans) && t.spans[i+1].lo-base < uint64(part)<<t.guideShift {
			i++
		}
		t.guide[part] = int32(i)
	}
}

// own returns the segment of span i for writing, having replaced it by a clone if a view holds it.
func (t *table) own(i int) *segment {
	s := t.spans[i].segment
	if !t.ks.memory.viewed() {
		s.borrowed = 0
		return s
	}
	if !s.hold.active() {
		return s
	}
	c := s.clone()
	t.ks.memory.charge(s.hold, s.overhead())
	t.spans[i].segment = c
	if c.queued >= 0 {
		t.queue[c.queued].segment = c
	}
	return c
}

func (t *table) put(hash uint64, key []byte, e *Entry) {
	if t.cursors != nil {
		t.lock()
		defer t.unlock()
	}
	i := t.locate(hash, key)
	s := t.own(i)
	at, found := s.find(hash, key)
	if t.cursors != nil {
		t.setAside(s, at, found, position{hash, key}, e)
	}
	if found {
		t.debit(s.charged(s.at(s.slots[at].ref())))
		s.update(at, key, e)
	} else {
		s.insert(at, hash, key, e)
	}
	t.credit(e.Size(key), e.Deadline)
	t.queue.update(s)

	// Records may move only now that key and e, which can alias them, have been copied.
	if s.keys > maxKeys || s.live > maxLive {
		t.split(i)
	} else if s.dead > max(s.live/8, pageSize/2) {
		s.compact()
	}
}

// edit returns the Object of the entry in a slot of span i, in a form that no view can see.
func (t *table) edit(i, at int, key []byte, e *Entry) Object {
	if t.cursors != nil {
		t.lock()
		defer t.unlock()
	}
	s := t.own(i)
	if t.cursors != nil {
		t.setAside(s, at, true, position{t.ks.hash(key), key}, e)
	}
	return s.ownObject(s.at(s.slots[at].ref()))
}

func (t *table) remove(i, at int) {
	if t.cursors != nil {
		t.lock()
		defer t.unlock()
	}
	s := t.own(i)
	if t.cursors != nil {
		key := s.key(s.at(s.slots[at].ref()))
		t.setAside(s, at, true, position{t.ks.hash(key), key}, nil)
	}
	t.debit(s.charged(s.at(s.slots[at].ref())))
	s.remove(at)
	t.queue.update(s)

	// Deletes tolerate more holes than puts do, or a mass expiry would keep moving doomed records.
	if !t.merge(i) && s.dead > max(s.live/2, pageSize/2) {
		s.compact()
	}
}

func (t *table) credit(size int64, d Deadline) {
	t.keys++
	t.used += size
	t.ks.used[t.partition].bytes += size
	if d != 0 {
		t.volatile++
		t.deadlines.add(uint64(d))
	}
}

func (t *table) debit(size int64, d Deadline) {
	t.keys--
	t.used -= size
	t.ks.used[t.partition].bytes -= size
	if d != 0 {
		t.volatile--
		t.deadlines.sub(uint64(d))
	}
}

// drop settles the accounts of a table that is being thrown away.
func (t *table) drop() {
	t.ks.used[t.partition].bytes -= t.used
	if !t.ks.memory.viewed() {
		return
	}
	if t.cursors != nil {
		t.lock()
		defer t.unlock()
		// The views go on reading the table, which is never written again.
		for _, c := range t.cursors.list {
			c.charge(t.used)
		}
	}
	for _, sp := range t.spans {
		s := sp.segment
		if s.hold.active() {
			t.ks.memory.charge(s.hold, s.overhead()+int64(s.pageCount)*pageSize+s.spilled)
		} else {
			t.ks.memory.charge(s.origin, int64(bits.OnesCount32(s.borrowed))*pageSize+s.spilled)
		}
	}
}
