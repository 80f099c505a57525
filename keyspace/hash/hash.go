// Package hash reads and edits hashes, whose fields may have deadlines of their own. It reads no
// clock: a field whose deadline has passed is there until the caller removes it.
//
// A small hash is an entry's Packed bytes: one byte for its form, then each field in the order
// that it came, as a name, a value and, in the timed form, a deadline. Names and values have their
// length before them, and all numbers are unsigned varints. A large hash is an Object. A hash only
// ever moves to a later form.
//
// Every function takes an entry that holds a hash, or one with no value, which is an empty hash.
package hash

import (
	"encoding/binary"
	"iter"
	"sort"

	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/internal/flat"
	"github.com/mayfly/mayfly/keyspace/meter"
)

// The first byte of a packed hash. Snapshots hold these numbers.
const (
	plain = 1
	timed = 2
)

// Field is one field of a hash. In one that this package returned, Name and Value are read-only,
// and valid until the hash or the keyspace changes.
type Field struct {
	Name, Value []byte
	Deadline    keyspace.Deadline
}

func appendField(dst []byte, form byte, f Field) []byte {
	dst = flat.Append(flat.Append(dst, f.Name), f.Value)
	if form == timed {
		dst = binary.AppendUvarint(dst, uint64(f.Deadline))
	}
	return dst
}

// fieldAt reads the field that starts at an offset, and returns the offset of the next.
func fieldAt(packed []byte, at int) (f Field, next int) {
	rest := packed[at:]
	f.Name, rest = flat.Next(rest)
	f.Value, rest = flat.Next(rest)
	if packed[0] == timed {
		deadline, width := binary.Uvarint(rest)
		f.Deadline, rest = keyspace.Deadline(deadline), rest[width:]
	}
	return f, len(packed) - len(rest)
}

// locate returns the offsets between which a field lies, and how many fields come before it. For a
// missing field both offsets are the end.
func locate(e *keyspace.Entry, name []byte) (from, to, before int) {
	from, to, before = search(e.Packed, name)
	e.Meter.Charge(flat.Price(2*before, to))
	return from, to, before
}

func search(packed, name []byte) (from, to, before int) {
	for from = 1; from < len(packed); from, before = to, before+1 {
		candidate, rest := flat.Next(packed[from:])
		_, rest = flat.Next(rest)
		if packed[0] == timed {
			_, width := binary.Uvarint(rest)
			rest = rest[width:]
		}
		to = len(packed) - len(rest)
		if string(candidate) == string(name) {
			return from, to, before
		}
	}
	return len(packed), len(packed), before
}

// Encoding returns Redis's name for the form of the hash.
func Encoding(e keyspace.Entry) string {
	switch {
	case e.Object != nil:
		return "hashtable"
	case len(e.Packed) > 0 && e.Packed[0] == timed:
		return "listpackex"
	}
	return "listpack"
}

// Len returns the number of fields.
func Len(e keyspace.Entry) (n int) {
	if t, large := e.Object.(*table); large {
		return t.fields.Len()
	}
	for range All(e) {
		n++
	}
	return n
}

// Dead counts the fields whose deadlines have passed, without visiting those of a large hash.
// If there are any, passed is called with the latest of their deadlines, among others.
func Dead(e keyspace.Entry, passed func(keyspace.Deadline) bool) (n int) {
	if e.FieldDeadline == 0 || !passed(e.FieldDeadline) {
		return 0
	}
	if t, large := e.Object.(*table); large {
		return sort.Search(t.timers.Len(), func(i int) bool {
			e.Meter.Charge(meter.Search(t.timers.Len()) / 2)
			at, _ := t.timers.GetAt(i)
			return !passed(at.deadline)
		})
	}
	for f := range All(e) {
		if f.Deadline != 0 && passed(f.Deadline) {
			n++
		}
	}
	return n
}

// Get returns the field with the name.
func Get(e keyspace.Entry, name []byte) (f Field, found bool) {
	if t, large := e.Object.(*table); large {
		e.Meter.Charge(t.fields.FindPrice(name))
		c, found := t.fields.Get(name)
		return c.field(name), found
	}
	from, to, _ := locate(&e, name)
	if from < to {
		f, _ = fieldAt(e.Packed, from)
	}
	return f, from < to
}

// All yields the fields, in an order that is the same wherever the hash is loaded.
func All(e keyspace.Entry) iter.Seq[Field] {
	return func(yield func(Field) bool) {
		if t, large := e.Object.(*table); large {
			t.each(e.Meter, yield)
			return
		}
		for at := 1; at < len(e.Packed); {
			var f Field
			f, at = fieldAt(e.Packed, at)
			e.Meter.Charge(meter.Visit)
			if !yield(f) {
				return
			}
		}
	}
}

// Ranks returns a function that finds a field by its position in All, in logarithmic time at most.
func Ranks(e keyspace.Entry) func(rank int) Field {
	if t, large := e.Object.(*table); large {
		return func(rank int) Field {
			e.Meter.Charge(t.fields.FindPrice(nil))
			return t.at(rank)
		}
	}
	var fields []Field
	for f := range All(e) {
		fields = append(fields, f)
	}
	return func(rank int) Field {
		e.Meter.Charge(meter.Visit)
		return fields[rank]
	}
}

// Scan visits about count fields from the cursor, which is zero at the start, and returns the next
// cursor, or zero at the end. It visits the whole of a packed hash, whatever the cursor.
func Scan(e keyspace.Entry, cursor uint64, count int, fn func(Field)) uint64 {
	if t, large := e.Object.(*table); large {
		return t.scan(e.Meter, cursor, count, fn)
	}
	for f := range All(e) {
		fn(f)
	}
	return 0
}
