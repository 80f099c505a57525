// Package document stores a JSON document in a keyspace.Entry.
//
// Every value has one canonical text: no spaces, no repeated names, and one spelling for each string and
// number. A value of up to maxText bytes is kept as just that text, so a small document is stored and
// returned like a string. A longer array or object is a container, which finds and changes one member
// without touching the others:
//
//	{"title":"Stock","items":[{"n":1},{"n":2}, ...]}
//
//	container  title: "Stock"
//	           items: container   {"n":1} {"n":2} ... | ... | ...     leaves of a counted tree
//
// A value's form follows from its length alone. So charges may depend on the form, though not on the
// shape of a container's tree, which follows from its history.
//
// A name is always passed as it stands between its quotes in canonical text. Escape gives that form.
package document

import (
	"bytes"
	"math"

	"github.com/mayfly/mayfly/keyspace/meter"
)

// The limits of a document.
const (
	// MaxBytes is the length of the longest text.
	MaxBytes = 64 << 20
	// MaxDepth is how many arrays and objects may lie inside one another.
	MaxDepth = 128
)

// maxText is the length of the longest value that is searched by reading through it. Longer text, which
// is a string or a name, is never changed or reused, so it is shared where shorter text is copied.
const maxText = 1024

// Kind is the type of a value.
type Kind uint8

// The kinds. Missing is that of the zero Value.
const (
	Missing Kind = iota
	Null
	Boolean
	Integer
	Float
	String
	Array
	Object
)

var kindNames = [...]string{"nothing", "null", "boolean", "integer", "number", "string", "array", "object"}

// String returns the name that JSON.TYPE gives.
func (k Kind) String() string { return kindNames[k] }

// IsNumber reports whether the kind is Integer or Float.
func (k Kind) IsNumber() bool { return k == Integer || k == Float }

// HasMembers reports whether the kind is Array or Object.
func (k Kind) HasMembers() bool { return k >= Array }

// Value is a JSON value. One that is part of a document is valid until the document next changes.
type Value struct {
	text  []byte
	large *container
}

// Kind returns the value's type.
func (v Value) Kind() Kind {
	switch {
	case v.large != nil && v.large.names != nil:
		return Object
	case v.large != nil:
		return Array
	case len(v.text) == 0:
		return Missing
	}
	switch v.text[0] {
	case '{':
		return Object
	case '[':
		return Array
	case '"':
		return String
	case 't', 'f':
		return Boolean
	case 'n':
		return Null
	}
	for _, c := range v.text {
		if c == '.' || c == 'e' {
			return Float
		}
	}
	return Integer
}

// Len returns the length of the value's text.
func (v Value) Len() int {
	if v.large != nil {
		return v.large.length
	}
	return len(v.text)
}

// Empty reports whether the value is an array or object with no members.
func (v Value) Empty() bool { return v.Len() == 2 && v.Kind().HasMembers() }

// Size returns the bytes that the value is counted as, inside a large document.
func (v Value) Size() int64 {
	if v.large != nil {
		return v.large.size
	}
	return int64(len(v.text) + len(v.text)/4)
}

// AppendPrice is what a caller of Append charges.
func (v Value) AppendPrice() meter.Work {
	if v.large != nil {
		return 2 * meter.Work(v.large.size)
	}
	return meter.Copy(len(v.text))
}

// Append appends the value's text.
func (v Value) Append(dst []byte) []byte { return v.AppendUpTo(dst, math.MaxInt) }

// AppendUpTo is Append that stops once dst has the length.
func (v Value) AppendUpTo(dst []byte, length int) []byte {
	if v.large != nil {
		return v.large.appendUpTo(dst, length)
	}
	return appendUpTo(dst, v.text, length)
}

func appendUpTo(dst, text []byte, length int) []byte {
	return append(dst, text[:min(len(text), max(length-len(dst), 0))]...)
}

// The methods below are for arrays and objects. A member's rank is its position, from zero.

// scanPrice is the price of a pass over text.
func scanPrice(text []byte) meter.Work { return meter.Visit + meter.Work(len(text)) }

// Count returns the number of members.
func (v Value) Count(m *meter.Meter) int {
	if v.large != nil {
		return int(v.large.root.count)
	}
	m.Charge(scanPrice(v.text))
	n := 0
	for s := firstSpan(v.text); s.exists(); s = s.next(v.text) {
		n++
	}
	return n
}

// At returns the member of a rank, or the zero Value.
func (v Value) At(m *meter.Meter, rank int) Value {
	if v.large == nil {
		m.Charge(scanPrice(v.text))
		return spanAt(v.text, rank).value(v.text)
	}
	m.Charge(v.large.searchPrice())
	if rank >= int(v.large.root.count) {
		return Value{}
	}
	return v.large.root.at(rank).value
}

// Find returns an object's member of that name and its rank, or the zero Value.
func (v Value) Find(m *meter.Meter, name []byte) (member Value, rank int) {
	if v.large != nil {
		m.Charge(2*v.large.searchPrice() + meter.Copy(len(name)))
		return v.large.find(name)
	}
	m.Charge(scanPrice(v.text))
	for s := firstSpan(v.text); s.exists(); s = s.next(v.text) {
		if bytes.Equal(s.name(v.text), name) {
			return s.value(v.text), rank
		}
		rank++
	}
	return Value{}, 0
}

// Each passes fn the members from a rank on, until it returns false, and reports whether it never did.
// An array's members have no names.
func (v Value) Each(m *meter.Meter, from int, fn func(rank int, name []byte, member Value) bool) bool {
	rank := from - 1
	if v.large != nil {
		m.Charge(v.large.searchPrice())
		return v.large.root.each(from, func(x member) bool {
			m.Charge(meter.Visit)
			rank++
			return fn(rank, x.name, x.value)
		})
	}
	m.Charge(scanPrice(v.text))
	for s := spanAt(v.text, from); s.exists(); s = s.next(v.text) {
		m.Charge(meter.Visit)
		rank++
		if !fn(rank, s.name(v.text), s.value(v.text)) {
			return false
		}
	}
	return true
}
