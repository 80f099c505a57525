// Package stream is the value of a stream key: entries in order of ID, and the
// consumer groups that read them.
//
// To build a whole stream, start from the zero Stream, Append the entries in
// order, set Counters, and then for each group call CreateGroup, and on its
// editor PutConsumer and Assign.
package stream

import (
	"bytes"
	"iter"
	"slices"

	"github.com/tidwall/btree"

	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/meter"
)

// maxBlockBytes bounds a block whatever the Limits, since a lookup reads through
// one. Like the charges, it is part of the replicated behaviour.
const (
	maxBlockBytes = 64 << 10
	streamCharge  = 64
)

// Limits say when a block is full. Zero is no limit.
type Limits struct{ Entries, Bytes int }

// Counters are what a stream remembers of entries that may be gone.
type Counters struct {
	// LastID is not before any entry, and the next entry comes after it.
	LastID ID
	// MaxDeletedID is the highest ID that Delete has removed. Trim leaves it alone.
	MaxDeletedID ID
	// Added counts every entry ever appended.
	Added int64
}

// Stream is a keyspace.Object. The zero value is an empty stream.
//
// Entries are packed in blocks. The last block takes the appends, and the
// others are in a copy-on-write B-tree, which a stream of one block does without.
// Approximate trimming removes whole blocks, so where they begin is content: it
// follows from the operations alone, and Encode keeps it.
type Stream struct {
	Counters

	// sealed is nil or empty while tail is the zero block. Only the first block
	// can be without entries.
	sealed   *btree.BTreeG[block]
	tail     block
	groups   *btree.Map[string, sharedGroup]
	receipts *Receipts
	length   int
	size     int64
}

func newTree[T any](less func(a, b T) bool) *btree.BTreeG[T] {
	return btree.NewBTreeGOptions(less, btree.Options{NoLocks: true, Degree: 16})
}

// Len returns the number of entries.
func (s *Stream) Len() int { return s.length }

// Blocks returns the number of blocks.
func (s *Stream) Blocks() int {
	if s.sealed == nil {
		return min(s.tail.appended, 1)
	}
	return s.sealed.Len() + min(s.tail.appended, 1)
}

// Size implements keyspace.Object.
func (s *Stream) Size() int64 {
	if s.receipts != nil {
		return streamCharge + s.size + s.receipts.size
	}
	return streamCharge + s.size
}

// Clone implements keyspace.Object in constant time.
func (s *Stream) Clone() keyspace.Object {
	clone := *s
	// The room after the tail stays with the receiver.
	clone.tail.data = slices.Clip(s.tail.data)
	if s.sealed != nil {
		clone.sealed = s.sealed.Copy()
	}
	if s.groups != nil {
		clone.groups = s.groups.Copy()
	}
	if s.receipts != nil {
		clone.receipts = s.receipts.clone()
	}
	return &clone
}

// NextID returns the ID for an entry added at the time, and false if the stream
// has used the last one.
func (s *Stream) NextID(now keyspace.Millis) (ID, bool) {
	if now > 0 && uint64(now) > s.LastID.Ms {
		return ID{Ms: uint64(now)}, true
	}
	return s.LastID.Next()
}

// Append copies an entry, of one or more fields and values in turn, to the end.
// It returns false, changing nothing, unless id is after LastID.
func (s *Stream) Append(id ID, pairs [][]byte, limits Limits) bool {
	if !s.LastID.Less(id) {
		return false
	}
	if s.tail.count == 0 && !s.tail.base.Less(id) {
		s.remove(s.tail) // LastID was set back to before an emptied block
	}
	if s.tail.appended == 0 || !s.tailHasRoom(pairs, limits) {
		s.seal()
		s.tail = newBlock(id, pairs)
	}
	s.size -= s.tail.size()
	s.tail.append(id, pairs)
	s.size += s.tail.size()
	s.LastID, s.Added, s.length = id, s.Added+1, s.length+1
	return true
}

func (s *Stream) tailHasRoom(pairs [][]byte, limits Limits) bool {
	length := len(s.tail.names) + len(s.tail.data)
	for _, p := range pairs {
		length += stringSize(p)
	}
	return length < maxBlockBytes && (limits.Bytes == 0 || length < limits.Bytes) &&
		(limits.Entries == 0 || s.tail.appended < limits.Entries)
}

// seal moves the tail, if any, to the tree. The caller supplies the next.
func (s *Stream) seal() {
	if s.tail.appended == 0 {
		return
	}
	if s.sealed == nil {
		s.sealed = newTree(func(a, b block) bool { return a.base.Less(b.base) })
	}
	if data := s.tail.data; cap(data)-len(data) > len(data)/8 {
		s.tail.data = bytes.Clone(data)
	}
	// Any clone may make the block its tail again, so none may have room after it.
	s.tail.data = slices.Clip(s.tail.data)
	s.sealed.Set(s.tail)
}

// replace puts b, which has lost entries, in the place of old.
func (s *Stream) replace(old, b block) {
	s.size, s.length = s.size+b.size()-old.size(), s.length+b.count-old.count
	if b.base == s.tail.base {
		s.tail = b
	} else {
		b.data = slices.Clip(b.data)
		s.sealed.Set(b)
	}
}

func (s *Stream) remove(b block) {
	s.size, s.length = s.size-b.size(), s.length-b.count
	switch {
	case s.Blocks() <= 1:
		s.tail = block{}
	case b.base == s.tail.base:
		s.tail, _ = s.sealed.PopMax()
	default:
		s.sealed.Delete(b)
	}
}

// blockFor returns the last block that begins at or before id, or else the first.
func (s *Stream) blockFor(id ID) block {
	if s.Blocks() <= 1 || !id.Less(s.tail.base) {
		return s.tail
	}
	found, _ := s.sealed.Min()
	s.sealed.Descend(block{base: id}, func(b block) bool {
		found = b
		return false
	})
	return found
}

// SeekPrice is the price of finding the place of an ID, which means reading through its block. A
// stream is shared by concurrent readers, so it holds no meter and its callers do the charging.
func (s *Stream) SeekPrice(id ID) meter.Work {
	return meter.Search(s.Blocks()) + meter.Work(s.blockFor(id).count)*3*meter.Step
}

// DeletePrice is the price of Delete, which copies a block.
func (s *Stream) DeletePrice(id ID) meter.Work {
	return 2*s.SeekPrice(id) + meter.Copy(len(s.blockFor(id).data))
}

// TrimPrice is the price of Trim. It takes time in proportion to the blocks that would go, and stops
// counting once it is past most.
func (s *Stream) TrimPrice(t Trim, most meter.Work) (price meter.Work) {
	if s.Blocks() <= 1 || !t.ByID && s.length <= t.MaxLen {
		return 0
	}
	removed := 0
	s.sealed.Scan(func(b block) bool {
		price += meter.Search(s.Blocks())
		removed += b.count
		goes := t.ByID && b.newest.Less(t.MinID) || !t.ByID && s.length-removed >= t.MaxLen
		pastLimit := t.WholeBlocks && t.Limit > 0 && removed > t.Limit
		return goes && price <= most && !pastLimit
	})
	return price
}

// Range visits the entries from one ID to another, both included. The stream's
// entries must not change meanwhile.
func (s *Stream) Range(from, to ID) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		more := true
		if s.sealed != nil && from.Less(s.tail.base) {
			s.sealed.Ascend(s.blockFor(from), func(b block) bool {
				more = b.ascend(from, to, yield)
				return more
			})
		}
		if more {
			s.tail.ascend(from, to, yield)
		}
	}
}

// Backward visits the same entries as Range, last first.
func (s *Stream) Backward(from, to ID) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		if (to.Less(s.tail.base) || s.tail.descend(from, to, yield)) && s.sealed != nil {
			s.sealed.Descend(block{base: to}, func(b block) bool { return b.descend(from, to, yield) })
		}
	}
}

// All visits every entry in order.
func (s *Stream) All() iter.Seq[Entry] { return s.Range(ID{}, MaxID) }

func firstOf(entries iter.Seq[Entry]) (Entry, bool) {
	for e := range entries {
		return e, true
	}
	return Entry{}, false
}

// Get returns the entry with the ID.
func (s *Stream) Get(id ID) (Entry, bool) { return firstOf(s.Range(id, id)) }

// First returns the first entry, or the zero one.
func (s *Stream) First() (Entry, bool) { return firstOf(s.All()) }

// Last returns the last entry, or the zero one.
func (s *Stream) Last() (Entry, bool) { return firstOf(s.Backward(ID{}, MaxID)) }

// Delete removes an entry and reports whether it was there.
func (s *Stream) Delete(id ID) bool {
	old := s.blockFor(id)
	offset, _ := old.seek(id)
	if offset == len(old.data) {
		return false
	}
	e, next := old.at(offset)
	if e.ID != id {
		return false
	}
	if b := old; b.count == 1 {
		s.remove(b)
	} else {
		b.data, b.count = slices.Concat(b.data[:offset], b.data[next:]), b.count-1
		s.replace(old, b)
	}
	if s.MaxDeletedID.Less(id) {
		s.MaxDeletedID = id
	}
	return true
}

// Trim says which of the oldest entries to remove.
type Trim struct {
	// ByID removes those before MinID. Otherwise all but MaxLen go.
	ByID   bool
	MinID  ID
	MaxLen int
	// WholeBlocks stops short of splitting a block and, if Limit is positive, of
	// removing more entries than that.
	WholeBlocks bool
	Limit       int
}

// Trim removes entries from the start and returns how many.
func (s *Stream) Trim(t Trim) int {
	before := s.length
	for s.Blocks() > 0 && (t.ByID || s.length > t.MaxLen) {
		b := s.blockFor(ID{})
		if t.WholeBlocks && t.Limit > 0 && before-s.length+b.count > t.Limit {
			break
		}
		if t.ByID && b.newest.Less(t.MinID) || !t.ByID && s.length-b.count >= t.MaxLen {
			s.remove(b)
			continue
		}
		if !t.WholeBlocks {
			s.trimInside(b, t)
		}
		break
	}
	return before - s.length
}

func (s *Stream) trimInside(old block, t Trim) {
	offset, n := 0, 0
	if t.ByID {
		offset, n = old.seek(t.MinID)
	}
	for ; !t.ByID && s.length-n > t.MaxLen; n++ {
		_, offset = old.at(offset)
	}
	b := old
	b.data, b.count = b.data[offset:], b.count-n
	s.replace(old, b)
}
