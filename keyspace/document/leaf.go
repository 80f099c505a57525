package document

import (
	"bytes"
	"encoding/binary"
	"slices"
)

// member is a value in a container. In an object it has a name, and an ID that is above those of the
// members before it and never zero.
type member struct {
	id    uint32
	name  []byte
	value Value
}

// leaf holds members, packed, so that a million small numbers take little more than their text. Each is a
// record of:
//
//	uvarint   the length of the rest, shifted left by two, with the flags below
//	uvarint   if hasID: the ID
//	uvarint   if hasID and not apart: the length of the name, and then the name
//	          if not apart: the value's text
type leaf struct {
	records []byte
	// apart has the members that are too long for a record, in order.
	apart []member
}

const (
	isApart = 1 << iota
	hasID
	flagBits = iota
)

// place is the position of a record in a leaf.
type place struct{ offset, apart int }

func uvarint(p []byte, at int) (value, end int) {
	for shift := 0; ; shift += 7 {
		c := p[at]
		at++
		value |= int(c&0x7f) << shift
		if c < 0x80 {
			return value, at
		}
	}
}

// add appends a member, copying what is short.
func (l *leaf) add(x member) {
	var scratch [2 * binary.MaxVarintLen32]byte
	prefix, flags := scratch[:0], 0
	if x.id != 0 {
		prefix, flags = binary.AppendUvarint(prefix, uint64(x.id)), hasID
	}
	name, text := x.name, x.value.text
	if len(name)+x.value.Len() > maxText {
		l.apart = append(l.apart, member{x.id, keep(name), Value{keep(text), x.value.large}})
		name, text, flags = nil, nil, flags|isApart
	} else if x.id != 0 {
		prefix = binary.AppendUvarint(prefix, uint64(len(name)))
	}
	l.records = binary.AppendUvarint(l.records, uint64((len(prefix)+len(name)+len(text))<<flagBits|flags))
	l.records = append(append(append(l.records, prefix...), name...), text...)
}

// keep returns text that will stay as it is.
func keep(text []byte) []byte {
	if len(text) > maxText {
		return text
	}
	return bytes.Clone(text)
}

// skip returns the place n records on.
func (l *leaf) skip(p place, n int) place {
	for range n {
		header, start := uvarint(l.records, p.offset)
		p = place{start + header>>flagBits, p.apart + header&isApart}
	}
	return p
}

// read returns the member at a place, and the next place.
func (l *leaf) read(p place) (x member, next place) {
	header, at := uvarint(l.records, p.offset)
	end := at + header>>flagBits
	if header&isApart != 0 {
		return l.apart[p.apart], place{end, p.apart + 1}
	}
	if header&hasID != 0 {
		id, afterID := uvarint(l.records, at)
		length, nameAt := uvarint(l.records, afterID)
		at = nameAt + length
		x.id, x.name = uint32(id), l.records[nameAt:at:at]
	}
	x.value.text = l.records[at:end:end]
	return x, place{end, p.apart}
}

// seek returns the place and rank of the member with an ID, which must be there.
func (l *leaf) seek(id uint32) (p place, rank int) {
	for ; ; rank++ {
		header, start := uvarint(l.records, p.offset)
		if found, _ := uvarint(l.records, start); uint32(found) == id {
			return p, rank
		}
		p = place{start + header>>flagBits, p.apart + header&isApart}
	}
}

// part returns a copy of the records between two places.
func (l *leaf) part(from, to place) leaf {
	return leaf{slices.Concat(l.records[from.offset:to.offset]), slices.Concat(l.apart[from.apart:to.apart])}
}

// replace is slices.Replace that leaves little spare capacity.
func replace[T any](s []T, from, to int, with []T) []T {
	if n := len(s) - (to - from) + len(with); n <= cap(s) && n >= cap(s)-cap(s)/4 {
		return slices.Replace(s, from, to, with...)
	}
	return slices.Concat(s[:from], with, s[to:])
}
