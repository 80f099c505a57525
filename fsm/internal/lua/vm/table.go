package vm

import (
	"math/bits"
	"slices"
)

// smallTable is how many fields are searched without an index.
const smallTable = 8

// Table is a Lua table. Next visits 1, 2, 3... and then the other keys in the
// order they were added, so the order is the same on every node.
type Table struct {
	Meta *Table

	// items holds the keys from 1, some perhaps nil. The key that would come
	// next is never among the fields.
	items []Value
	// fields keeps a removed key, with a nil value, so that Next can go on from it.
	fields []field
	// index is an open-addressed hash table of positions in fields, each plus one. It
	// is at most half full.
	index    []int32
	removed  int32
	census   uint32
	readOnly bool
}

type field struct{ key, value Value }

// Library returns a read-only table, which any number of VMs may share.
func Library(functions map[string]Func, values map[string]Value) *Table {
	t := &Table{readOnly: true}
	var names []string
	for name := range functions {
		names = append(names, name)
	}
	for name := range values {
		names = append(names, name)
	}
	slices.Sort(names)
	for _, name := range names {
		if f := functions[name]; f != nil {
			t.put(String(name), NewFunction(name, f))
		} else {
			t.put(String(name), values[name])
		}
	}
	return t
}

// position returns the index in items that a key would have. For a key that is not a
// whole number from 1, it is outside any slice.
func position(key Value) uint {
	// What a number out of range converts to depends on the processor, but is in no slice.
	if i := int(key.number()); key.isNumber() && float64(i) == key.number() {
		return uint(i - 1)
	}
	return ^uint(0)
}

// find returns the position among the fields of a result of asKey, or -1.
func (t *Table) find(key Value) int {
	i := t.probe(key)
	if i < 0 && key.isNumber() && key.number() == 0 {
		return t.probe(Number(-key.number()))
	}
	return i
}

func (t *Table) probe(key Value) int {
	if t.index == nil {
		for i := range t.fields {
			if t.fields[i].key.sameKey(key) {
				return i
			}
		}
		return -1
	}
	for slot := key.hash(); ; slot++ {
		i := int(t.index[slot&(len(t.index)-1)]) - 1
		if i < 0 || t.fields[i].key.sameKey(key) {
			return i
		}
	}
}

func (t *Table) get(key Value) Value {
	if i := position(key); i < uint(len(t.items)) {
		return t.items[i]
	}
	if len(t.fields) == 0 {
		return Nil
	}
	if i := t.find(key.asKey()); i >= 0 {
		return t.fields[i].value
	}
	return Nil
}

// field is get for a string that has its hash. A nil table has no fields.
func (t *Table) field(key Value) Value {
	if t != nil {
		if i := t.probe(key); i >= 0 {
			return t.fields[i].value
		}
	}
	return Nil
}

// Field returns the value of a short name. A nil table has none.
func (t *Table) Field(name string) Value {
	if t == nil || len(t.fields) == 0 {
		return Nil
	}
	return t.field(String(name).hashed())
}

// At returns the value of an integer key.
func (t *Table) At(i int) Value {
	if uint(i-1) < uint(len(t.items)) {
		return t.items[i-1]
	}
	return t.get(Int(i))
}

// Len returns a border: an index that has a value while the next has none.
func (t *Table) Len() int {
	low, high := 0, len(t.items)
	if high == 0 || !t.items[high-1].IsNil() {
		return high
	}
	for high-low > 1 {
		if middle := (low + high) / 2; t.items[middle-1].IsNil() {
			high = middle
		} else {
			low = middle
		}
	}
	return low
}

// growth is what put added to a table.
type growth uint8

const (
	addedNothing growth = iota
	addedItem
	addedField
)

// push is append, but doubles a slice until it is large, so that less is copied.
func push[E Value | field](list []E, element E) []E {
	if len(list) == cap(list) {
		list = slices.Grow(list, max(min(len(list), 1<<20), len(list)/2, 2))
	}
	return append(list, element)
}

func (t *Table) put(key, v Value) growth {
	switch i := position(key); {
	case i < uint(len(t.items)):
		t.items[i] = v
		return addedNothing
	case i == uint(len(t.items)) && !v.IsNil():
		t.items = push(t.items, v)
		t.absorb()
		return addedItem
	}
	key = key.asKey()
	if i := t.find(key); i >= 0 {
		t.replace(i, v)
		return addedNothing
	}
	if v.IsNil() {
		return addedNothing
	}
	if int(t.removed) > len(t.fields)/2 {
		t.compact()
	}
	t.fields = push(t.fields, field{key, v})
	switch n := len(t.fields); {
	case n <= smallTable:
	case 2*n <= len(t.index):
		t.enter(n - 1)
	default:
		t.index = make([]int32, 2<<bits.Len(uint(n)))
		for i := range n {
			t.enter(i)
		}
	}
	return addedField
}

// absorb moves the fields whose keys continue the items.
func (t *Table) absorb() {
	for len(t.fields) > int(t.removed) {
		next := t.probe(Int(len(t.items) + 1))
		if next < 0 || t.fields[next].value.IsNil() {
			return
		}
		t.items = push(t.items, t.fields[next].value)
		t.replace(next, Nil)
	}
}

// compact drops the removed fields, and the index with them.
func (t *Table) compact() {
	t.fields = slices.DeleteFunc(t.fields, func(f field) bool { return f.value.IsNil() })
	if cap(t.fields) > 4*len(t.fields)+smallTable {
		t.fields = slices.Clone(t.fields)
	}
	t.index, t.removed = nil, 0
}

// enter adds a field to the index.
func (t *Table) enter(i int) {
	slot, mask := t.fields[i].key.hash(), len(t.index)-1
	for t.index[slot&mask] != 0 {
		slot++
	}
	t.index[slot&mask] = int32(i + 1)
}

func (t *Table) replace(i int, v Value) {
	if t.fields[i].value.IsNil() {
		t.removed--
	}
	t.fields[i].value = v
	if v.IsNil() {
		t.removed++
	}
}

// setItems stores a constructor's values from an index on, nils too. They leave no gap.
func (t *Table) setItems(first int, values []Value) (added int) {
	rest := values[copy(t.items[first-1:], values):]
	for i := 0; i < len(rest) && len(t.fields) > 0; i++ {
		if at := t.probe(Int(len(t.items) + 1 + i)); at >= 0 {
			t.replace(at, Nil)
		}
	}
	if len(rest) > 0 {
		t.items = append(t.items, rest...)
		t.absorb()
	}
	return len(rest)
}
