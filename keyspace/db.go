package keyspace

import "math/bits"

// DB is one numbered database.
type DB struct {
	ks     *Keyspace
	number int32
	// tables[i] is nil until partition i is first written.
	tables [Shards]*table
}

// place says where a key is stored.
type place struct {
	table   *table
	segment *segment
	span    int
	slot    int
}

func (p place) record() record { return p.segment.at(p.segment.slots[p.slot].ref()) }

func (d *DB) find(key []byte) (place, bool) {
	h := d.ks.hash(key)
	t := d.tables[h>>partitionShift]
	if t == nil {
		return place{}, false
	}
	span := t.locate(h, key)
	s := t.spans[span].segment
	slot, found := s.find(h, key)
	return place{t, s, span, slot}, found
}

// Get returns the entry under key, whether or not its deadline has passed. Its Object must not be
// changed.
func (d *DB) Get(key []byte) (e Entry, found bool) {
	p, found := d.find(key)
	if found {
		p.segment.read(p.record(), &e)
	}
	return e, found
}

// Mutable is Get for a writer that will change the entry's Object in place, and then call Put or
// Delete to settle the accounts. If a view may share the Object, the key is first given a clone.
// Entries returned earlier stay valid.
func (d *DB) Mutable(key []byte) (e Entry, found bool) {
	p, found := d.find(key)
	if !found {
		return e, false
	}
	p.segment.read(p.record(), &e)
	if e.Object != nil {
		e.Object = p.table.edit(p.span, p.slot, key, &e)
	}
	return e, true
}

// Put stores e under key. It copies key, Packed and Channel, any of which may alias storage, and
// takes over Object, which must be of a comparable type such as a pointer. An overwrite keeps the
// key's hint.
func (d *DB) Put(key []byte, e Entry) {
	if len(e.Packed) >= immutableBytes && !d.holds(key, e.Packed) {
		e.Packed = cloneInSteps(e.Packed)
	}
	d.put(key, &e)
}

// Share is Put for an entry that this keyspace returned under another key, with its Packed bytes as
// they were. A large value is then not copied: both keys refer to it.
func (d *DB) Share(key []byte, e Entry) { d.put(key, &e) }

// holds reports whether key has these very bytes, as when only its deadline is changing.
func (d *DB) holds(key, value []byte) bool {
	e, _ := d.Get(key)
	return len(e.Packed) == len(value) && &e.Packed[0] == &value[0]
}

func (d *DB) put(key []byte, e *Entry) {
	h := d.ks.hash(key)
	partition := int(h >> partitionShift)
	if d.tables[partition] == nil {
		d.ks.extendTo(d.number)
		d.tables[partition] = newTable(d.ks, partition)
	}
	d.tables[partition].put(h, key, e)
}

// Delete removes key and reports whether it was there.
func (d *DB) Delete(key []byte) bool {
	p, found := d.find(key)
	if found {
		p.table.remove(p.span, p.slot)
	}
	return found
}

// Flush removes every key without visiting any.
func (d *DB) Flush() {
	for t := range d.eachTable {
		t.drop()
	}
	d.tables = [Shards]*table{}
}

func (d *DB) eachTable(yield func(*table) bool) {
	for _, t := range &d.tables {
		if t != nil && !yield(t) {
			return
		}
	}
}

// Len returns the number of keys.
func (d *DB) Len() int {
	n := 0
	for t := range d.eachTable {
		n += t.keys
	}
	return n
}

// Volatile returns the number of keys that have a Deadline.
func (d *DB) Volatile() int {
	n := 0
	for t := range d.eachTable {
		n += t.volatile
	}
	return n
}

// MeanDeadline returns the mean Deadline of the keys that have one, or zero if none has.
func (d *DB) MeanDeadline() Deadline {
	n := d.Volatile()
	if n == 0 {
		return 0
	}
	var sum uint128
	for t := range d.eachTable {
		sum.add(t.deadlines.lo)
		sum.hi += t.deadlines.hi
	}
	mean, _ := bits.Div64(sum.hi, sum.lo, uint64(n))
	return Deadline(mean)
}

// Hint returns the 32 bits that this node keeps beside key for eviction. They are in no snapshot.
func (d *DB) Hint(key []byte) (uint32, bool) {
	p, found := d.find(key)
	if !found {
		return 0, false
	}
	return p.record().hint().Load(), true
}

// UpdateHint replaces the hint of key, if there is such a key, by what fn makes of it. It counts as
// a read. When two readers race, fn is called again with the newer hint.
func (d *DB) UpdateHint(key []byte, fn func(old uint32) uint32) {
	p, found := d.find(key)
	if !found {
		return
	}
	hint := p.record().hint()
	for {
		old := hint.Load()
		if next := fn(old); next == old || hint.CompareAndSwap(old, next) {
			return
		}
	}
}

// uint128 is wide enough for the sum of any number of deadlines.
type uint128 struct{ hi, lo uint64 }

func (u *uint128) add(v uint64) {
	lo, carry := bits.Add64(u.lo, v, 0)
	u.hi, u.lo = u.hi+carry, lo
}

func (u *uint128) sub(v uint64) {
	lo, borrow := bits.Sub64(u.lo, v, 0)
	u.hi, u.lo = u.hi-borrow, lo
}
