package keyspace

import (
	"bytes"
	"slices"
	"unsafe"
)

// spill is the part of an entry that does not go in a page: an Object or a long value. Moving or
// cloning a segment copies this struct and never what it points to.
type spill struct {
	value  []byte
	object Object
	// names is set if even the key and the channel are too long for a record. It is immutable.
	names *names
	// charge is what the value added to Entry.Size when it was stored.
	charge int64
	// borrowed means that an open view, if there is one, may be reading value or object.
	borrowed bool
}

type names struct{ key, channel []byte }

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
	if n := len(s.spills); n == cap(s.spills) {
		// Doubling, as append does, would waste more than a small value takes.
		s.spills = append(slices.Grow([]spill(nil), n+n/8+1), s.spills...)
	}
	s.spills = append(s.spills, sp)
	s.live += spillSize
	s.spilled += sp.charge
	return len(s.spills) - 1
}

func (s *slab) dropSpill(i int) {
	sp := &s.spills[i]
	s.letGo(sp)
	s.spilled -= sp.charge
	*sp = spill{}
	s.free(spillSize)
}

func (s *slab) shared(sp *spill) bool { return sp.borrowed && s.ks.memory.viewed() }

func (s *slab) writable(sp *spill) bool { return len(sp.value) < immutableBytes && !s.shared(sp) }

// letGo accounts for a value that the keyspace no longer needs, but a view may.
func (s *slab) letGo(sp *spill) {
	if s.shared(sp) {
		s.ks.memory.charge(s.origin, sp.charge)
	}
}

func (s *slab) writeSpill(h header, key []byte, e *Entry) {
	sp := &s.spills[h.spill()]
	// The names go first, since they may alias the value that is about to be overwritten.
	sp.names = nil
	if h.has(longNames) {
		sp.names = &names{slices.Clip(bytes.Clone(key)), slices.Clip(bytes.Clone(e.Channel))}
	}
	switch n := len(e.Packed); {
	case e.Object != nil:
		if e.Object != sp.object {
			s.letGo(sp)
			// It may come from another key, through which a view can still reach it.
			sp.value, sp.object, sp.borrowed = nil, e.Object, true
		}
	case n > 0 && n == len(sp.value) && &e.Packed[0] == &sp.value[0]:
		// Only the deadline or the channel is changing.
	case n >= immutableBytes:
		// Put has made the copy already.
		s.letGo(sp)
		sp.value, sp.object, sp.borrowed = e.Packed[:n:n], nil, false
	case n > 0 && n <= cap(sp.value) && n >= cap(sp.value)-cap(sp.value)/4 && s.writable(sp):
		sp.value, sp.borrowed = append(sp.value[:0], e.Packed...), false
	default:
		s.letGo(sp)
		sp.value, sp.object, sp.borrowed = append([]byte{}, e.Packed...), nil, false
	}
	charge := e.valueSize()
	s.spilled += charge - sp.charge
	sp.charge = charge
}

// ownObject returns the Object of a record in a form that no view can see.
func (s *slab) ownObject(r record) Object {
	sp := &s.spills[r.header().spill()]
	if s.shared(sp) {
		sp.object = sp.object.Clone()
	}
	sp.borrowed = false
	return sp.object
}
