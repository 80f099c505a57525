package stream

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"
)

// blockCharge is what Size counts for a block beside its bytes.
const blockCharge = 128

// block is a run of entries, packed. Bytes once written never change, so clones
// share them: an append writes past the end, a trim moves the start, and a
// delete makes a copy.
//
// An entry is three uvarints and a body: its milliseconds after base's, its
// sequence number, and twice the body's length, plus one if its fields are the
// block's names. The body is strings, each after its length: the values alone,
// or else fields and values in turn.
type block struct {
	// base and newest are the first and the latest ID appended, and appended
	// counts all such. Removing entries changes none of the three.
	base, newest ID
	appended     int
	count        int
	// names holds the fields of the entry that began the block.
	names []byte
	data  []byte
}

func (b *block) size() int64 {
	if b.appended == 0 {
		return 0
	}
	return int64(blockCharge + len(b.names) + len(b.data))
}

// Entry is one entry of a stream. It is read-only, and later changes to the
// stream leave it valid.
type Entry struct {
	ID ID
	// names is empty if body has the fields too.
	names, body []byte
}

// Fields visits the entry's fields and values in the order given.
func (e Entry) Fields(yield func(field, value []byte) bool) {
	for names, body := e.names, e.body; len(body) > 0; {
		var field, value []byte
		if len(e.names) > 0 {
			field, names = cutString(names)
		} else {
			field, body = cutString(body)
		}
		value, body = cutString(body)
		if !yield(field, value) {
			return
		}
	}
}

// Len returns the number of fields.
func (e Entry) Len() int {
	n := 0
	for range e.Fields {
		n++
	}
	return n
}

func appendString(dst, s []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(s))), s...)
}

func stringSize(s []byte) int { return (bits.Len(uint(len(s))|1)+6)/7 + len(s) }

func cutString(p []byte) (s, rest []byte) {
	length, n := binary.Uvarint(p)
	end := n + int(length)
	return p[n:end:end], p[end:]
}

// at returns the entry at an offset of data, and the offset of the next.
func (b *block) at(offset int) (Entry, int) {
	var header [3]uint64
	for i := range header {
		v, n := binary.Uvarint(b.data[offset:])
		header[i], offset = v, offset+n
	}
	end := offset + int(header[2]>>1)
	e := Entry{ID: ID{b.base.Ms + header[0], header[1]}, body: b.data[offset:end]}
	if header[2]&1 != 0 {
		e.names = b.names
	}
	return e, end
}

// seek returns the offset of the first entry at or after id, or the end, and
// how many entries come before that.
func (b *block) seek(id ID) (offset, before int) {
	for offset < len(b.data) {
		e, next := b.at(offset)
		if !e.ID.Less(id) {
			break
		}
		offset, before = next, before+1
	}
	return offset, before
}

func newBlock(id ID, pairs [][]byte) block {
	b := block{base: id}
	for i := 0; i < len(pairs); i += 2 {
		b.names = appendString(b.names, pairs[i])
	}
	return b
}

func (b *block) hasNames(pairs [][]byte) bool {
	names := b.names
	for i := 0; i < len(pairs); i += 2 {
		if len(names) == 0 {
			return false
		}
		var name []byte
		name, names = cutString(names)
		if !bytes.Equal(name, pairs[i]) {
			return false
		}
	}
	return len(names) == 0
}

func (b *block) append(id ID, pairs [][]byte) {
	shared := 0
	if b.hasNames(pairs) {
		shared = 1
	}
	length := 0
	for i := shared; i < len(pairs); i += 1 + shared {
		length += stringSize(pairs[i])
	}
	for _, v := range [...]uint64{id.Ms - b.base.Ms, id.Seq, uint64(length<<1 | shared)} {
		b.data = binary.AppendUvarint(b.data, v)
	}
	b.data = slices.Grow(b.data, length)
	for i := shared; i < len(pairs); i += 1 + shared {
		b.data = appendString(b.data, pairs[i])
	}
	b.newest, b.appended, b.count = id, b.appended+1, b.count+1
}

// ascend visits the entries from one ID to another, and reports whether the
// next block may have more to visit.
func (b *block) ascend(from, to ID, yield func(Entry) bool) bool {
	for offset := 0; offset < len(b.data); {
		var e Entry
		e, offset = b.at(offset)
		if to.Less(e.ID) || !e.ID.Less(from) && !yield(e) {
			return false
		}
	}
	return true
}

// descend is ascend backwards.
func (b *block) descend(from, to ID, yield func(Entry) bool) bool {
	offsets := make([]int, 0, 128)
	for offset := 0; offset < len(b.data); _, offset = b.at(offset) {
		offsets = append(offsets, offset)
	}
	for _, offset := range slices.Backward(offsets) {
		if e, _ := b.at(offset); e.ID.Less(from) || !to.Less(e.ID) && !yield(e) {
			return false
		}
	}
	return true
}
