package keyspace

import (
	"bytes"
	"math"
	"slices"
	"unsafe"
)

// spill is the part of an entry that does not go in a page: an Object or a long value. Moving or
// cloning a segment copies this struct and never what it points to.
//
// A cache of long strings has one for each key, and the collector reads them all in every cycle. So it is kept to
// three words, and what strings do not need is behind the second.
type spill struct {
	// data, length and spare are the value: its bytes, and how many more would fit there. In a vacant spill, length
	// is the number of the next vacant one.
	data   *byte
	rare   *rare
	length uint32
	spare  uint16
	// borrowed means that an open view, if there is one, may be reading the value or the object.
	borrowed bool
}

// rare is the rest of a spill that has an Object, or names. A view may share it, and reads all but charge. So a
// change to anything else makes a new one.
type rare struct {
	object Object
	// names is set if even the key and the channel are too long for a record.
	names *names
	// charge is what the Object added to Entry.Size when it was stored.
	charge int64
}

type names struct{ key, channel []byte }

// value has no spare capacity.
func (sp *spill) value() []byte { return unsafe.Slice(sp.data, sp.length) }

func (sp *spill) setValue(value []byte) {
	sp.data, sp.length = unsafe.SliceData(value), uint32(len(value))
	sp.spare, sp.borrowed = uint16(min(cap(value)-len(value), math.MaxUint16)), false
}

func (sp *spill) capacity() int { return int(sp.length) + int(sp.spare) }

// buffer is the memory of the value, emptied.
func (sp *spill) buffer() []byte { return unsafe.Slice(sp.data, sp.capacity())[:0] }

func (sp *spill) object() Object {
	if sp.rare == nil {
		return nil
	}
	return sp.rare.object
}

// charge is what the value added to Entry.Size when it was stored.
func (sp *spill) charge() int64 {
	if sp.object() != nil {
		return sp.rare.charge
	}
	return int64(sp.length)
}

const spillSize = int(unsafe.Sizeof(spill{}))

// A value of immutableBytes or more is never changed in place, so keys may share it.
const immutableBytes = 256 << 10

// cloneInSteps copies a large value. Go cannot interrupt a copy, and while its collector waits for
// one to end, every other goroutine waits too, heartbeats included.
func cloneInSteps(value []byte) []byte {
	if len(value) <= copyStep {
		return bytes.Clone(value)
	}
	clone := make([]byte, len(value))
	for at := 0; at < len(value); at += copyStep {
		copyStepAt(clone, value, at)
	}
	return clone
}

const copyStep = 1 << 20

// copyStepAt is a function of its own because the scheduler interrupts at calls.
//
//go:noinline
func copyStepAt(to, from []byte, at int) { copy(to[at:], from[at:min(at+copyStep, len(from))]) }

func (s *slab) addSpill(sp spill) int {
	s.live += spillSize
	s.spilled += sp.charge()
	if s.vacant > 0 {
		i := s.firstVacant
		s.vacant, s.firstVacant = s.vacant-1, int(s.spills[i].length)
		s.spills[i] = sp
		return i
	}
	if n := len(s.spills); n == cap(s.spills) {
		// Doubling, as append does, would waste more than a small value takes.
		s.spills = append(slices.Grow([]spill(nil), n+n/8+1), s.spills...)
	}
	s.spills = append(s.spills, sp)
	return len(s.spills) - 1
}

func (s *slab) dropSpill(i int) {
	sp := &s.spills[i]
	s.recycle(sp)
	s.spilled -= sp.charge()
	s.live -= spillSize
	*sp = spill{length: uint32(s.firstVacant)}
	s.vacant, s.firstVacant = s.vacant+1, i
}

func (s *slab) spillsInUse() int { return len(s.spills) - s.vacant }

// packSpills drops the vacant spills of a segment that shares no page.
func (s *segment) packSpills() {
	packed := make([]spill, 0, s.spillsInUse())
	for _, sl := range s.slots {
		if sl == 0 {
			continue
		}
		r := s.at(sl.ref())
		if h := r.header(); h.has(spilled) {
			r.setHeader(h.withSpill(len(packed)))
			packed = append(packed, s.spills[h.spill()])
		}
	}
	s.spills, s.vacant = packed, 0
}

func (s *slab) shared(sp *spill) bool { return sp.borrowed && s.ks.memory.viewed() }

func (s *slab) writable(sp *spill) bool { return sp.length < immutableBytes && !s.shared(sp) }

// letGo accounts for a value that the keyspace no longer needs, but a view may.
func (s *slab) letGo(sp *spill) {
	if s.shared(sp) {
		s.ks.memory.charge(s.origin, sp.charge())
	}
}

// recycle is letGo for a value whose buffer another may have, as it could have by an overwrite.
func (s *slab) recycle(sp *spill) {
	s.letGo(sp)
	if s.writable(sp) {
		s.ks.memory.values.free(sp.buffer())
	}
}

func (s *slab) writeSpill(h header, key []byte, e *Entry) {
	sp := &s.spills[h.spill()]
	// The names go first, since they may alias the value that is about to be overwritten.
	var long *names
	if h.has(longNames) {
		long = &names{slices.Clip(bytes.Clone(key)), slices.Clip(bytes.Clone(e.Channel))}
	}
	s.spilled += e.valueSize() - sp.charge()
	switch n, room := len(e.Packed), sp.capacity(); {
	case e.Object != nil:
		if e.Object != sp.object() {
			s.letGo(sp)
			// It may come from another key, through which a view can still reach it.
			*sp = spill{borrowed: true}
		}
	case n > 0 && n == int(sp.length) && &e.Packed[0] == sp.data:
		// Only the deadline or the channel is changing.
	case n >= immutableBytes:
		// Put has made the copy already.
		s.letGo(sp)
		sp.setValue(e.Packed[:n:n])
	case n > 0 && n <= room && n >= room-room/4 && s.writable(sp):
		sp.setValue(append(sp.buffer(), e.Packed...))
	default:
		s.recycle(sp)
		sp.setValue(append(s.ks.memory.values.take(n), e.Packed...))
	}
	switch {
	case e.Object == nil && long == nil:
		sp.rare = nil
	case sp.rare == nil || sp.rare.object != e.Object || sp.rare.names != long:
		sp.rare = &rare{object: e.Object, names: long, charge: e.valueSize()}
	default:
		sp.rare.charge = e.valueSize()
	}
}

// ownObject returns the Object of a record in a form that no view can see.
func (s *slab) ownObject(r record) Object {
	sp := &s.spills[r.header().spill()]
	if s.shared(sp) {
		own := *sp.rare
		own.object = own.object.Clone()
		sp.rare = &own
	}
	sp.borrowed = false
	return sp.rare.object
}
