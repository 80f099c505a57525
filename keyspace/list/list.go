// Package list stores a list in a keyspace.Entry.
//
// A small list is packed: its elements one after another, then their number. A
// large one is an Object made of copy-on-write chunks. Every function takes
// either form, and an entry with no value as the empty list.
package list

import (
	"bytes"
	"iter"
	"sync"

	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/meter"
)

// List reads a list. It, and the read-only elements that it gives, are valid
// until the next write. Indexes start at 0 and must lie within the list.
type List struct {
	packed chunk
	large  *chain
	meter  *meter.Meter
}

// Of returns the list in an entry.
func Of(e keyspace.Entry) List {
	l := List{meter: e.Meter}
	if e.Object != nil {
		l.large = e.Object.(*chain)
	} else if len(e.Packed) > 0 {
		l.packed.buf, l.packed.n = cutTrailer(e.Packed)
	}
	return l
}

// Len returns the number of elements.
func (l List) Len() int {
	if l.large != nil {
		return l.large.n
	}
	return l.packed.n
}

// seekPrice is the price of reaching index i from the nearer end. Where chunks end is layout, so it
// allows for the most chunks and elements that there can be on the way.
func (l *List) seekPrice(i int) meter.Work {
	distance := min(i, l.Len()-i)
	if l.large == nil {
		return meter.Work(distance) * meter.Step
	}
	pages := l.large.n/(pageChunks*chunkElements/4) + l.large.bytes/(pageChunks*chunkBytes/4)
	return meter.Work(min(distance, chunkElements/2+pages)) * meter.Step
}

// At returns element i.
func (l List) At(i int) []byte {
	l.meter.Charge(l.seekPrice(i))
	ch := &l.packed
	if l.large != nil {
		p, k, at := l.large.locate(i)
		ch, i = l.large.pages[p].chunks[k], at
	}
	element, _ := cutFirst(ch.data()[ch.offset(i):])
	return element
}

// All yields the elements from head to tail.
func (l List) All() iter.Seq[[]byte] { return l.Range(0, l.Len(), false) }

// Range yields elements from up to to, or the same ones last first.
func (l List) Range(from, to int, backward bool) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) { l.walk(from, to, backward, yield) }
}

func (l *List) walk(from, to int, backward bool, yield func([]byte) bool) {
	m := l.meter
	if backward {
		m.Charge(l.seekPrice(to))
	} else {
		m.Charge(l.seekPrice(from))
	}
	visit := func(element []byte) bool {
		m.Charge(3*meter.Step + meter.Read(len(element)))
		return yield(element)
	}
	if l.large != nil {
		l.large.walk(from, to, backward, visit)
	} else {
		l.packed.walk(from, to, backward, visit)
	}
}

// Limit is the setting list-max-listpack-size: the most elements in a packed
// list, or -1 to -5 for 4 to 64 KiB. A list is packed again once it has shrunk
// to half of that.
type Limit int

func (l Limit) holds(n, size int) bool {
	if l < 0 {
		return size <= 2048<<min(-l, 5)
	}
	return n <= max(int(l), 1) && size <= 8192
}

// Editor changes a list. A packed one is edited in a buffer of the editor's
// own, which Close hands on to the next, so that a push allocates nothing.
type Editor struct {
	List
	entry  keyspace.Entry
	limit  Limit
	shrunk bool
	// inPlace is set if the value was an Object to begin with, so that a change cannot be taken back.
	inPlace bool
}

// headroom is left before a packed list's first element, for pushes.
const headroom = 256

var editors = sync.Pool{New: func() any { return &Editor{List: List{packed: chunk{buf: make([]byte, 0, 4*headroom)}}} }}

// Edit returns an editor of the entry's list. An Object is changed in place, so
// the entry must be one that may be written. The zero entry starts a new list.
// The editor does not point into storage, so other keys may be written meanwhile.
func Edit(e keyspace.Entry, limit Limit) *Editor {
	ed, l := editors.Get().(*Editor), Of(e)
	e.Channel = bytes.Clone(e.Channel)
	ed.entry, ed.limit, ed.large = e, limit, l.large
	ed.meter, ed.inPlace = e.Meter, e.Object != nil
	ed.packed.buf = append(append(ed.packed.buf[:0], make([]byte, headroom)...), l.packed.buf...)
	ed.packed.start, ed.packed.n = headroom, l.packed.n
	return ed
}

// change comes before each change.
func (ed *Editor) change(price meter.Work) {
	ed.meter.Charge(price)
	if ed.inPlace {
		ed.meter.Commit()
	}
}

// Push adds an element at the tail.
func (ed *Editor) Push(element []byte) { ed.Insert(ed.Len(), element) }

// Insert adds an element, which must not point into the list, so that it has index i.
func (ed *Editor) Insert(i int, element []byte) {
	price := 2*meter.Visit + meter.Copy(len(element))
	if i > 0 && i < ed.Len() {
		price += ed.seekPrice(i) + meter.Copy(chunkBytes)
	}
	ed.change(price)
	if ed.large == nil {
		if ed.limit.holds(ed.packed.n+1, ed.packed.size()+storedSize(len(element))) {
			ed.packed.insert(i, element)
			return
		}
		large := newChain()
		for old := range ed.All() {
			ed.meter.Charge(meter.Visit)
			large.insert(large.n, old)
		}
		ed.large = large
	}
	ed.large.insert(i, element)
}

// Cut removes elements from up to to.
func (ed *Editor) Cut(from, to int) {
	// Whole pages go at once, so only the two at the edges are taken apart.
	ed.change(ed.seekPrice(from) + meter.Work(min(to-from, 2*pageChunks*chunkElements/8))*meter.Step)
	ed.shrunk = true
	if ed.large != nil {
		ed.large.cut(from, to)
	} else {
		ed.packed.cut(from, to)
	}
}

// Remove drops those of elements from up to to that equal the given one.
func (ed *Editor) Remove(from, to int, element []byte) {
	if from == to {
		return
	}
	ed.change(ed.seekPrice(from) + meter.Work(to-from)*(meter.Visit+meter.Read(len(element))))
	ed.shrunk = true
	if ed.large != nil {
		ed.large.remove(from, to, element)
	} else {
		ed.packed = *ed.packed.without(from, to, element)
	}
}

// Entry returns the edited entry, with the deadline that it had. Its Packed
// bytes are valid until the editor's next change or Close. An empty list must
// not be stored.
func (ed *Editor) Entry() keyspace.Entry {
	if large := ed.large; large != nil && ed.shrunk && ed.limit.holds(2*large.n, 2*large.bytes) {
		buf := ed.packed.buf[:0]
		for element := range ed.All() {
			buf = appendElement(buf, element)
		}
		ed.List = List{packed: chunk{buf: buf, n: large.n}, meter: ed.meter}
	}
	e := ed.entry
	e.Type, e.Packed, e.Object = keyspace.List, nil, nil
	if ed.large != nil {
		e.Object = ed.large
		return e
	}
	end := len(ed.packed.buf)
	buf := appendTrailer(ed.packed.buf, ed.packed.n)
	e.Packed, ed.packed.buf = buf[ed.packed.start:], buf[:end]
	return e
}

// Close lets the editor be reused. Calling it is optional.
func (ed *Editor) Close() {
	*ed = Editor{List: List{packed: chunk{buf: ed.packed.buf}}}
	editors.Put(ed)
}
