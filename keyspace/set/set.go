// Package set reads and edits sets.
//
// A small set is an entry's Packed bytes: one byte for its form, then each member after its length
// as an unsigned varint. While all are integers they are in numerical order; after that, new ones
// go at the end. A large set is an Object. A set only ever moves to a later form.
//
// Every function takes an entry that holds a set, or one with no value, which is an empty set. The
// members that they return are read-only, and valid until the set or the keyspace changes.
package set

import (
	"iter"
	"slices"

	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/internal/dict"
	"github.com/mayfly/mayfly/keyspace/internal/flat"
	"github.com/mayfly/mayfly/keyspace/meter"
)

// The first byte of a packed set. Snapshots hold these numbers.
const (
	integers = 1
	mixed    = 2
)

// locate returns the offsets between which a member lies, and how many members come before it. For
// a missing member both offsets are the end.
func locate(e *keyspace.Entry, member []byte) (from, to, before int) {
	from, to, before = search(e.Packed, member)
	e.Meter.Charge(flat.Price(before, to))
	return from, to, before
}

func search(packed, member []byte) (from, to, before int) {
	for from = 1; from < len(packed); from, before = to, before+1 {
		candidate, rest := flat.Next(packed[from:])
		to = len(packed) - len(rest)
		if string(candidate) == string(member) {
			return from, to, before
		}
	}
	return len(packed), len(packed), before
}

// Encoding returns Redis's name for the form of the set.
func Encoding(e keyspace.Entry) string {
	switch {
	case e.Object != nil:
		return "hashtable"
	case len(e.Packed) > 0 && e.Packed[0] == mixed:
		return "listpack"
	}
	return "intset"
}

// Len returns the number of members.
func Len(e keyspace.Entry) (n int) {
	if t, large := e.Object.(*table); large {
		return t.members.Len()
	}
	for rest := e.Packed[min(1, len(e.Packed)):]; len(rest) > 0; n++ {
		_, rest = flat.Next(rest)
	}
	e.Meter.Charge(flat.Price(n, 0))
	return n
}

// Has reports whether the set holds the member.
func Has(e keyspace.Entry, member []byte) bool {
	if t, large := e.Object.(*table); large {
		e.Meter.Charge(t.members.FindPrice(member))
		_, found := t.members.Get(member)
		return found
	}
	from, to, _ := locate(&e, member)
	return from < to
}

// All yields the members, in an order that is the same wherever the set is loaded.
func All(e keyspace.Entry) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		if t, large := e.Object.(*table); large {
			t.members.All(func(member string, _ struct{}) bool {
				e.Meter.Charge(t.members.VisitPrice(len(member)))
				return yield(dict.Bytes(member))
			})
			return
		}
		for rest := e.Packed[min(1, len(e.Packed)):]; len(rest) > 0; {
			var member []byte
			member, rest = flat.Next(rest)
			e.Meter.Charge(meter.Visit + meter.Read(len(member)))
			if !yield(member) {
				return
			}
		}
	}
}

// Ranks returns a function that finds a member by its position in All, in logarithmic time at most.
func Ranks(e keyspace.Entry) func(rank int) []byte {
	if t, large := e.Object.(*table); large {
		return func(rank int) []byte {
			member, _ := t.members.At(rank)
			e.Meter.Charge(t.members.FindPrice(dict.Bytes(member)))
			return dict.Bytes(member)
		}
	}
	members := slices.Collect(All(e))
	return func(rank int) []byte {
		e.Meter.Charge(meter.Visit + meter.Read(len(members[rank])))
		return members[rank]
	}
}

// Scan visits about count members from the cursor, which is zero at the start, and returns the next
// cursor, or zero at the end. It visits the whole of a packed set, whatever the cursor.
func Scan(e keyspace.Entry, cursor uint64, count int, fn func(member []byte)) uint64 {
	if t, large := e.Object.(*table); large {
		return t.members.Scan(cursor, count, func(member string, _ struct{}) {
			e.Meter.Charge(t.members.VisitPrice(len(member)))
			fn(dict.Bytes(member))
		})
	}
	for member := range All(e) {
		fn(member)
	}
	return 0
}
