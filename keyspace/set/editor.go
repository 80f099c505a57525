package set

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
	"sync"

	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/internal/flat"
	"github.com/mayfly/mayfly/keyspace/meter"
)

// Limits say how large a set may grow before it stops being packed.
type Limits struct {
	// Integers bounds the members of a set that has nothing else.
	Integers int
	// Entries bounds the members of any other set, and Value the length of each.
	Entries, Value int
	// Seed orders the members of a set that outgrows them.
	Seed uint64
}

// Editor changes or builds one set. It changes an Object in place, and packed bytes in a buffer of
// its own, which Release hands on to the next editor so that a write need not allocate.
type Editor struct {
	entry  keyspace.Entry
	limits Limits
	// buffer is what entry.Packed points to once owned is set.
	buffer, member []byte
	owned          bool
	// inPlace is set if the value was an Object to begin with, so that a change cannot be taken back.
	inPlace bool
}

var editors = sync.Pool{New: func() any { return new(Editor) }}

// Edit starts on an entry whose Object, if any, the caller may change. To build a set, start on the
// zero entry.
func Edit(e keyspace.Entry, limits Limits) *Editor {
	s := editors.Get().(*Editor)
	s.entry, s.limits, s.owned = e, limits, false
	s.entry.Type, s.inPlace = keyspace.Set, e.Object != nil
	if e.Object == nil && len(e.Packed) == 0 {
		s.buffer = append(s.buffer[:0], integers)
		s.entry.Packed, s.owned = s.buffer, true
	}
	return s
}

// Release ends the use of the editor and of the Packed bytes that Entry returned. It is optional.
func (s *Editor) Release() {
	s.entry = keyspace.Entry{}
	editors.Put(s)
}

// Entry returns the entry as it now is.
func (s *Editor) Entry() keyspace.Entry { return s.entry }

// Empty reports whether the set has no members. Such a set must not stay in a keyspace.
func (s *Editor) Empty() bool {
	if t, large := s.entry.Object.(*table); large {
		return t.members.Len() == 0
	}
	return len(s.entry.Packed) <= 1
}

// Add stores a copy of the member and reports whether it is new.
func (s *Editor) Add(member []byte) bool {
	if s.entry.Object == nil {
		from, to, count := locate(&s.entry, member)
		if from < to {
			return false
		}
		if s.pack(member, count) {
			return true
		}
		t := newTable(s.limits.Seed)
		for member := range All(s.entry) {
			s.entry.Meter.Charge(t.members.PutPrice(member))
			t.add(member)
		}
		s.entry.Packed, s.entry.Object = nil, t
	}
	t := s.entry.Object.(*table)
	s.change(t.members.PutPrice(member))
	return t.add(member)
}

// change comes before each change to a large set.
func (s *Editor) change(price meter.Work) {
	s.entry.Meter.Charge(price)
	if s.inPlace {
		s.entry.Meter.Commit()
	}
}

// Remove deletes a member and reports whether it was there.
func (s *Editor) Remove(member []byte) bool {
	if t, large := s.entry.Object.(*table); large {
		s.change(t.members.FindPrice(member))
		return t.remove(member)
	}
	from, to, _ := locate(&s.entry, member)
	if from < to {
		s.splice(from, to, nil)
	}
	return from < to
}

// pack adds a new member to the count that are packed, if the limits allow.
func (s *Editor) pack(member []byte, count int) bool {
	packed := s.entry.Packed
	form, at := packed[0], len(packed)
	switch {
	case len(packed)+len(member) > flat.MaxBytes:
		return false
	case form == integers && isInteger(member):
		if count >= s.limits.Integers {
			return false
		}
		s.entry.Meter.ChargeEach(count, 2*meter.Step)
		at = placeAmongIntegers(packed, member)
	case count >= s.limits.Entries || len(member) > s.limits.Value:
		return false
	case form == integers:
		for integer := range All(s.entry) {
			if len(integer) > s.limits.Value {
				return false
			}
		}
		form = mixed
	}
	s.member = flat.Append(s.member[:0], member)
	s.splice(at, at, s.member)
	s.buffer[0] = form
	return true
}

func (s *Editor) splice(from, to int, with []byte) {
	s.entry.Meter.Charge(flat.Price(0, len(s.entry.Packed)))
	if !s.owned {
		s.buffer, s.owned = append(s.buffer[:0], s.entry.Packed...), true
	}
	s.buffer = slices.Replace(s.buffer, from, to, with...)
	s.entry.Packed = s.buffer
}

// isInteger reports whether the text is a 64-bit integer in its shortest spelling.
func isInteger(text []byte) bool {
	var spelling [20]byte
	// A failed parse allocates, so most other members are turned away before it.
	if len(text) == 0 || len(text) > len(spelling) || text[0] > '9' {
		return false
	}
	n, err := strconv.ParseInt(string(text), 10, 64)
	return err == nil && bytes.Equal(strconv.AppendInt(spelling[:0], n, 10), text)
}

// placeAmongIntegers returns the offset of the first member above the integer.
func placeAmongIntegers(packed, integer []byte) int {
	rest := packed[1:]
	for len(rest) > 0 {
		member, after := flat.Next(rest)
		if below(integer, member) {
			break
		}
		rest = after
	}
	return len(packed) - len(rest)
}

// below compares two different integers by their shortest spellings.
func below(a, b []byte) bool {
	negative := a[0] == '-'
	if negative != (b[0] == '-') {
		return negative
	}
	return negative != (cmp.Or(len(a)-len(b), bytes.Compare(a, b)) < 0)
}
