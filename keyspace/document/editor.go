package document

import (
	"slices"

	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/meter"
)

// Location leads from the root to a value, by the rank of a member at each level.
type Location []int

// Editor changes a document. Each change is made whole or not at all, and costs about as much as finding
// its location. The locations that it is given must exist.
type Editor struct {
	entry   keyspace.Entry
	root    Value
	owner   uint64
	inPlace bool
}

// Edit returns an editor that changes the entry's Object in place, and so commits with its first change.
func Edit(e keyspace.Entry) Editor {
	ed := Editor{entry: e, root: Root(e), inPlace: true}
	if e.Object != nil {
		ed.owner = e.Object.(*object).owner.Load()
	}
	return ed
}

// Draft returns an editor that leaves the entry's Object alone, for changes that must be made all or none.
// It copies the parts that it touches.
func Draft(e keyspace.Entry) Editor { return Editor{entry: e, root: Root(e)} }

// Entry returns the entry to store. The editor must not be used afterwards.
func (ed *Editor) Entry() keyspace.Entry {
	if o, large := ed.entry.Object.(*object); large && ed.inPlace && ed.root.Len() > maxText {
		o.root = ed.root
		return ed.entry
	}
	return WithRoot(ed.entry, Parsed{Value: ed.root})
}

// At returns the value at a location.
func (ed *Editor) At(at Location) Value {
	v := ed.root
	for _, rank := range at {
		v = v.At(ed.entry.Meter, rank)
	}
	return v
}

// Set replaces the value at a location.
func (ed *Editor) Set(at Location, v Parsed) error {
	if len(at) > 0 {
		rank := at[len(at)-1]
		return ed.apply(at[:len(at)-1], &change{from: rank, to: rank + 1, values: []Parsed{v}, keepsName: true})
	}
	if v.Len() > MaxBytes {
		return ErrTooLarge
	}
	ed.root = v.Value
	return nil
}

// Insert puts values in the array at a location, ahead of the member of that rank or at the end.
func (ed *Editor) Insert(at Location, rank int, values []Parsed) error {
	return ed.apply(at, &change{from: rank, to: rank, values: values})
}

// Add gives the object at a location a last member, whose name must be new to it.
func (ed *Editor) Add(at Location, name []byte, v Parsed) error {
	count := ed.At(at).Count(ed.entry.Meter)
	ed.entry.Meter.Charge(meter.Work(len(name)))
	return ed.apply(at, &change{from: count, to: count, name: name, values: []Parsed{v}})
}

// Remove takes the members of ranks from up to to out of the array or object at a location.
func (ed *Editor) Remove(at Location, from, to int) {
	if from < to {
		_ = ed.apply(at, &change{from: from, to: to}) // it can pass no limit
	}
}

// change replaces the members of ranks from up to to by values. An object takes at most one value: under
// the name of the member that it replaces, or at the end under a new name.
type change struct {
	from, to  int
	values    []Parsed
	name      []byte
	keepsName bool
}

func (ed *Editor) apply(at Location, ch *change) error {
	for _, v := range ch.values {
		if len(at)+1+v.Depth > MaxDepth {
			return ErrTooDeep
		}
	}
	if ed.owner == 0 && ed.root.large != nil {
		ed.owner = owners.Add(1)
	}
	root, err := ed.descend(ed.root, at, ch)
	if err == nil {
		ed.root = root
	}
	return err
}

// descend returns v with the change made. All charges and checks come on the way down, and all changes
// on the way back.
func (ed *Editor) descend(v Value, at Location, ch *change) (Value, error) {
	if v.large == nil {
		return ed.changeText(v.text, at, ch)
	}
	ed.entry.Meter.Charge(4*meter.Allocation + 2*v.large.searchPrice())
	if len(at) == 0 {
		return ed.changeContainer(v.large, ch)
	}
	x := v.large.root.at(at[0])
	before := x.extent()
	changed, err := ed.descend(x.value, at[1:], ch)
	if err != nil {
		return Value{}, err
	}
	c := v.large.own(ed.owner)
	c.put(at[0], x, before, changed)
	return c.value(), nil
}

// put gives the member x, of that rank, another value. Its old one may have been changed in place.
func (c *container) put(rank int, x member, before extent, v Value) {
	inPlace := v.large != nil && v.large == x.value.large
	x.value = v
	c.sub(before)
	c.add(x.extent())
	if inPlace {
		return
	}
	with := run{leaf: leaf{records: make([]byte, 0, min(len(x.name)+len(v.text), maxText)+16)}}
	with.add(x)
	c.root.splice(c.owner, rank, rank+1, &with)
	c.root.settle(c.owner)
}

// admit checks that the document may grow by so many bytes.
func (ed *Editor) admit(growth int) error {
	if ed.root.Len()+growth > MaxBytes {
		return ErrTooLarge
	}
	return nil
}

func (ed *Editor) changeContainer(c *container, ch *change) (Value, error) {
	m, isObject := ed.entry.Meter, c.names != nil
	var removed, added extent
	var old member
	var unindexed []uint64
	m.ChargeEach(ch.to-ch.from, meter.Visit)
	left := ch.to - ch.from
	if left > 0 {
		c.root.each(ch.from, func(x member) bool {
			old = x
			removed.add(x.extent())
			if isObject && !ch.keepsName {
				m.Charge(4*c.searchPrice() + meter.Read(len(x.name)))
				unindexed = append(unindexed, indexEntry(x.name, x.id))
			}
			left--
			return left > 0
		})
	}
	next := member{name: ch.name}
	if ch.keepsName {
		next = old
	} else if isObject {
		m.Charge(4 * c.searchPrice())
		next.id = 1 // for now, it only marks the member as an object's
	}
	for _, v := range ch.values {
		m.Charge(2*meter.Visit + meter.Work(min(v.Len(), maxText)))
		next.value = v.Value
		added.add(next.extent())
	}
	if err := ed.admit(added.length - removed.length); err != nil {
		return Value{}, err
	}
	if ed.inPlace {
		m.Commit()
	}

	c = c.own(ed.owner)
	if isObject && !ch.keepsName && len(ch.values) > 0 {
		next.id, next.name = c.nextID(), detach(next.name)
		c.names = c.names.toggle(c.owner, indexEntry(next.name, next.id), 0)
	}
	for _, entry := range unindexed {
		c.names = c.names.toggle(c.owner, entry, 0)
	}
	var with run
	for _, v := range ch.values {
		next.value = v.Value
		with.add(next)
	}
	c.root.splice(c.owner, ch.from, ch.to, &with)
	c.root.settle(c.owner)
	c.sub(removed)
	c.add(added)
	return c.value(), nil
}

// changeText makes a change somewhere inside a short value, by writing its text anew.
func (ed *Editor) changeText(text []byte, at Location, ch *change) (Value, error) {
	m := ed.entry.Meter
	parent, offset := text, 0
	for _, rank := range at {
		m.Charge(scanPrice(parent))
		s := spanAt(parent, rank)
		parent, offset = parent[s.valueStart:s.end], offset+s.valueStart
	}
	m.Charge(meter.Allocation + scanPrice(parent) + meter.Copy(len(text)))
	start, end, before, after := ch.bounds(parent)
	if parent[0] == '{' && !ch.keepsName && len(ch.values) > 0 {
		before = appendName(before, ch.name)
	}
	growth := len(before) + max(len(ch.values)-1, 0) + len(after) - (end - start)
	for _, v := range ch.values {
		m.Charge(meter.Visit + v.AppendPrice())
		growth += v.Len()
	}
	if err := ed.admit(growth); err != nil {
		return Value{}, err
	}
	out := append(append(make([]byte, 0, len(text)+growth), text[:offset+start]...), before...)
	for i, v := range ch.values {
		if i > 0 {
			out = append(out, ',')
		}
		out = v.Append(out)
	}
	changed := fromText(m, append(append(out, after...), text[offset+end:]...))
	if ed.inPlace {
		m.Commit()
	}
	return changed, nil
}

var comma = slices.Clip([]byte(","))

// bounds returns the part of an array's or object's text that the change replaces, and what must stand
// on either side of the new values.
func (ch *change) bounds(text []byte) (start, end int, before, after []byte) {
	first, closing := spanAt(text, ch.from), len(text)-1
	switch {
	case ch.keepsName:
		return first.valueStart, first.end, nil, nil
	case ch.from == ch.to && first.exists():
		return first.start, first.start, nil, comma
	case ch.from == ch.to && ch.from > 0:
		return closing, closing, comma, nil
	case ch.from == ch.to:
		return closing, closing, nil, nil
	}
	if next := spanAt(text, ch.to); next.exists() {
		return first.start, next.start, nil, nil
	}
	return max(first.start-len(","), 1), closing, nil, nil
}
