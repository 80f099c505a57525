package keyspace

import (
	"bytes"
	"cmp"
	"math/bits"
	"slices"
	"unsafe"
)

// A segment splits when it passes either limit.
const (
	maxKeys = 1024
	maxLive = 64 << 10
)

// slot is an entry of a segment's hash index: a tag in the top 16 bits, then a bit that says
// whether the record is timed, then its ref. Tags start at one, so a zero slot is empty.
type slot uint32

const slotTimed slot = 1 << 15

func makeSlot(tag uint32, r ref, isTimed bool) slot {
	if isTimed {
		return slot(tag)<<16 | slotTimed | slot(r)
	}
	return slot(tag)<<16 | slot(r)
}

func (s slot) tag() uint32 { return uint32(s >> 16) }
func (s slot) timed() bool { return s&slotTimed != 0 }
func (s slot) ref() ref    { return ref(s & (slotTimed - 1)) }

// segment holds the keys of one range of the (hash, key) order.
//
// Its index is a linear-probing table that is kept sorted. A key's tag is its hash scaled to the
// segment's range, and its home slot is its tag scaled to the table, so both rise with the hash. A
// key lies at or after its home with no empty slot between, and the table does not wrap round. One
// array thus serves for lookups and for walking in order from any cursor.
//
// While a view holds a segment, nothing that the view reads in it changes: the writer works on a
// clone.
type segment struct {
	slots []slot
	// lo and hi bound the hashes, inclusively.
	lo, hi   uint64
	tagShift uint
	// homeScale is home slots per tag, with 16 bits of fraction.
	homeScale uint64
	keys      int
	// timers is a binary heap of the timed records, by due time. Each record knows its place in it.
	timers []ref
	// due is that of timers[0], if there is one.
	due  Deadline
	hold *hold
	// queued is the segment's place in its table's queue, or -1.
	queued int
	// firstKey is where the range starts among the keys whose hash is lo. It is nil unless a split
	// fell between two keys with equal hashes.
	firstKey []byte
	slab
}

// compare orders keys by hash, then by their bytes.
func compare(hashA uint64, keyA []byte, hashB uint64, keyB []byte) int {
	if hashA != hashB {
		return cmp.Compare(hashA, hashB)
	}
	return bytes.Compare(keyA, keyB)
}

// setRange fixes the range of a segment whose index is empty.
func (s *segment) setRange(lo, hi uint64) {
	s.lo, s.hi = lo, hi
	s.tagShift = uint(max(0, bits.Len64(hi-lo)-16))
	if s.tag(hi) >= 1<<16 {
		s.tagShift++
	}
}

func (s *segment) tag(hash uint64) uint32 { return uint32((hash-s.lo)>>s.tagShift) + 1 }
func (s *segment) home(tag uint32) int    { return int(uint64(tag) * s.homeScale >> 16) }

// find returns the slot of key or, if there is none, the slot where it belongs.
func (s *segment) find(hash uint64, key []byte) (int, bool) {
	tag := s.tag(hash)
	i := s.home(tag)
	for ; i < len(s.slots); i++ {
		sl := s.slots[i]
		if sl == 0 || sl.tag() > tag {
			break
		}
		if sl.tag() < tag {
			continue
		}
		other := s.key(s.at(sl.ref()))
		if bytes.Equal(other, key) {
			return i, true
		}
		if compare(s.ks.hash(other), other, hash, key) > 0 {
			break
		}
	}
	return i, false
}

// seek returns a slot such that the keys from there on are those with at least the given hash.
func (s *segment) seek(hash uint64) int {
	tag := s.tag(hash)
	i := s.home(tag)
	for ; i < len(s.slots) && s.slots[i] != 0; i++ {
		sl := s.slots[i]
		if sl.tag() > tag || sl.tag() == tag && s.ks.hash(s.key(s.at(sl.ref()))) >= hash {
			break
		}
	}
	return i
}

// insert adds a key at the slot that find gave for it.
func (s *segment) insert(i int, hash uint64, key []byte, e *Entry) {
	r := s.add(key, e, s.ks.freshHint)
	isTimed := e.Due() != 0
	carry := makeSlot(s.tag(hash), r, isTimed)
	for ; carry != 0 && i < len(s.slots); i++ {
		s.slots[i], carry = carry, s.slots[i]
	}
	if carry != 0 {
		s.slots = append(s.slots, carry)
	}
	if isTimed {
		s.addTimer(r)
	}
	s.keys++
	if s.keys*5 > len(s.slots)*4 && s.keys <= maxKeys {
		s.resize()
	}
}

// update replaces the entry in slot i.
func (s *segment) update(i int, key []byte, e *Entry) {
	old, due := s.slots[i], e.Due()
	var timer int
	var wasDue Deadline
	if old.timed() {
		prev := s.at(old.ref())
		timer, wasDue = prev.timer(), prev.due()
	}
	r := s.replace(old.ref(), key, e)
	s.slots[i] = makeSlot(old.tag(), r, due != 0)
	switch {
	case due == wasDue && (due == 0 || r == old.ref()):
	case due == 0:
		s.removeTimer(timer)
	case wasDue == 0:
		s.addTimer(r)
	case due > wasDue:
		// A refreshed TTL is the usual case, and a look at the parent would be a wait for memory.
		s.siftDown(timer, r, due)
	default:
		s.sift(timer, r)
	}
}

// remove deletes the key in slot i.
func (s *segment) remove(i int) {
	r := s.at(s.slots[i].ref())
	s.drop(r)
	if s.slots[i].timed() {
		s.removeTimer(r.timer())
	}
	for ; i+1 < len(s.slots) && s.slots[i+1] != 0 && s.home(s.slots[i+1].tag()) <= i; i++ {
		s.slots[i] = s.slots[i+1]
	}
	s.slots[i] = 0
	s.keys--
}

// resize sizes the index for the number of keys.
func (s *segment) resize() {
	old := s.slots
	s.newSlots()
	next := 0
	for _, sl := range old {
		if sl != 0 {
			next = s.appendSlot(next, sl)
		}
	}
}

// newSlots makes an empty index that the segment's keys will fill to about three fifths.
func (s *segment) newSlots() {
	s.slots = slices.Grow([]slot(nil), min(s.keys*5/3, maxKeys*4/3)+8)
	s.slots = s.slots[:cap(s.slots)]
	// The last few slots are nobody's home: they take the overflow of those before them.
	homes := len(s.slots) - min(16, len(s.slots)/4)
	s.homeScale = uint64(homes) << 16 / uint64(s.tag(s.hi)+1)
}

// appendSlot places a slot that sorts after all others, which lie before next, and returns the new
// value of next.
func (s *segment) appendSlot(next int, sl slot) int {
	i := max(next, s.home(sl.tag()))
	if i == len(s.slots) {
		s.slots = append(s.slots, 0)
	}
	s.slots[i] = sl
	return i + 1
}

// compact closes the holes in the slab. Slots and timers keep their places.
func (s *segment) compact() {
	old := s.slab
	s.pages, s.pageCount, s.borrowed, s.room = [maxPages]*page{}, 0, 0, 0
	s.live, s.dead = s.spillsInUse()*spillSize, 0
	for i, sl := range s.slots {
		if sl == 0 {
			continue
		}
		r := old.at(sl.ref())
		moved, _ := s.addCopy(r)
		s.slots[i] = makeSlot(sl.tag(), moved, sl.timed())
		if sl.timed() {
			s.timers[r.timer()] = moved
		}
	}
	old.discard()
	if s.vacant > len(s.spills)/4 {
		s.packSpills()
	}
	if len(s.slots) > 4*s.keys+64 {
		s.resize()
	}
	if cap(s.timers) > 4*len(s.timers)+64 {
		s.timers = append([]ref(nil), s.timers...)
	}
}

// clone returns a segment with the same slots and refs that can change without s changing.
func (s *segment) clone() *segment {
	c := *s
	c.slots, c.timers, c.spills = slices.Clone(s.slots), slices.Clone(s.timers), slices.Clone(s.spills)
	c.hold, c.origin = new(hold), s.hold
	c.borrowed = 1<<s.pageCount - 1
	for i := range c.spills {
		c.spills[i].borrowed = true
	}
	return &c
}

// overhead returns the bytes that a clone does not share.
func (s *segment) overhead() int64 {
	return int64(int(unsafe.Sizeof(*s)) + 4*cap(s.slots) + 2*cap(s.timers) + spillSize*cap(s.spills))
}
