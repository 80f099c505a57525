package zset

import (
	"bytes"
	"encoding/binary"
	"slices"
	"sync"

	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/internal/dict"
	"github.com/mayfly/mayfly/keyspace/meter"
)

// maxPackedBytes bounds the cost of an edit, whatever the settings allow. It
// decides a value's form, so it is part of the log's meaning.
const maxPackedBytes = 256 << 10

// Options say how a set is stored.
type Options struct {
	// A set is packed until it has more members than Entries, or one longer than
	// Value. It is never packed again.
	Entries, Value int
	// Seed orders a large set for Scan.
	Seed uint64
}

// Change is what storing a member did.
type Change uint8

// The changes.
const (
	Unchanged Change = iota
	Updated
	Added
)

// Editor changes a sorted set. A packed one is edited in buffers of the editor's
// own, which Close hands on to the next, so that an edit allocates nothing.
type Editor struct {
	Set
	entry   keyspace.Entry
	options Options
	scratch []byte
	// inPlace is set if the value was an Object to begin with, so that a change cannot be taken back.
	inPlace bool
}

var editors = sync.Pool{New: func() any { return new(Editor) }}

// Edit returns an editor of the entry's set. An Object is changed in place, so
// the entry must be one that may be written. The zero entry starts a new set.
// The editor does not point into storage, so other keys may be written meanwhile.
func Edit(e keyspace.Entry, o Options) *Editor {
	ed, s := editors.Get().(*Editor), Of(e)
	s.packed, e.Channel = append(ed.packed[:0], s.packed...), bytes.Clone(e.Channel)
	ed.Set, ed.entry, ed.options = s, e, o
	ed.inPlace = e.Object != nil
	e.Meter.Charge(meter.Read(len(e.Packed)))
	return ed
}

// Expect takes the large form at once if n members, one of them of the given
// length, could not be packed.
func (ed *Editor) Expect(n, length int) {
	if ed.large != nil ||
		n <= ed.options.Entries && length <= ed.options.Value && len(ed.packed)+length <= maxPackedBytes {
		return
	}
	l := newLarge(ed.options.Seed)
	for member, score := range ed.All() {
		ed.meter.Charge(l.editPrice(member))
		l.set(member, score)
	}
	ed.large = l
}

// change comes before each change to a large set.
func (ed *Editor) change(price meter.Work) {
	ed.meter.Charge(price)
	if ed.inPlace {
		ed.meter.Commit()
	}
}

// Put gives a member, which must not point into the set, a score.
func (ed *Editor) Put(member []byte, score float64) Change {
	if ed.large != nil {
		ed.change(ed.large.editPrice(member))
		return ed.large.set(member, score)
	}
	ed.meter.Charge(3 * ed.findPrice(member))
	change := Added
	switch old, at, next, found := ed.packed.find(member); {
	case !found:
		ed.Expect(ed.count+1, len(member))
		if ed.large != nil {
			return ed.Put(member, score)
		}
		ed.count++
	case old == score:
		return Unchanged
	default:
		ed.packed, change = slices.Delete(ed.packed, at, next), Updated
	}
	_, at := ed.packed.search(notBefore(member, score))
	ed.scratch = appendPair(ed.scratch[:0], member, score)
	ed.packed = slices.Insert(ed.packed, at, ed.scratch...)
	return change
}

// Delete removes a member and reports whether it was there.
func (ed *Editor) Delete(member []byte) bool {
	if ed.large != nil {
		ed.change(ed.large.editPrice(member))
		return ed.large.delete(member)
	}
	ed.meter.Charge(ed.findPrice(member))
	_, at, next, found := ed.packed.find(member)
	if found {
		ed.packed, ed.count = slices.Delete(ed.packed, at, next), ed.count-1
	}
	return found
}

// Cut removes the members of ranks from up to to.
func (ed *Editor) Cut(from, to int) {
	n := to - from
	switch {
	case ed.large == nil:
		ed.meter.Charge(ed.findPrice(nil))
		at := ed.packed.skip(0, from)
		ed.packed, ed.count = slices.Delete(ed.packed, at, ed.packed.skip(at, n)), ed.count-n
	case n > ed.Len()*2/3:
		kept := newLarge(ed.large.scores.Seed())
		for _, span := range [][2]int{{0, from}, {to, ed.Len()}} {
			for member, score := range ed.Range(span[0], span[1], false) {
				ed.meter.Charge(kept.scores.PutPrice(member) + 2*meter.Visit)
				kept.set(member, score)
			}
		}
		ed.large = kept
	default:
		// Neighbours in rank are neighbours in the tree, so only the dictionary is searched afresh.
		ed.change(meter.Work(n) * (ed.findPrice(nil) + 2*meter.Allocation))
		for range n {
			member := dict.Bytes(ed.large.ranked.At(from).Key)
			ed.meter.Charge(meter.Read(len(member)))
			ed.large.delete(member)
		}
	}
}

// Entry returns the edited entry, with the deadline that it had. Its Packed
// bytes are valid until the editor's next change or Close. An empty set must
// not be stored.
func (ed *Editor) Entry() keyspace.Entry {
	e := ed.entry
	e.Type, e.Packed, e.Object = keyspace.ZSet, nil, nil
	if ed.large != nil {
		e.Object = ed.large
	} else {
		ed.scratch = append(binary.AppendUvarint(ed.scratch[:0], uint64(ed.count)), ed.packed...)
		e.Packed = ed.scratch
	}
	return e
}

// Close lets the editor be reused. Calling it is optional.
func (ed *Editor) Close() {
	*ed = Editor{Set: Set{packed: ed.packed}, scratch: ed.scratch}
	editors.Put(ed)
}
