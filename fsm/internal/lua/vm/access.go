package vm

import (
	"iter"
	"math"
	"math/bits"
)

// This file holds the operations on tables that charge for their work.

// ReadOnlyText is the error for a write to a global or a library.
const ReadOnlyText = "Attempt to modify a readonly table"

// largeTable is how many fields a table can have before a search misses the processor's cache.
const largeTable = 1 << 15

// NewList returns a table that takes over the items.
func (m *VM) NewList(items []Value) *Table {
	m.Alloc(m.prices.tableBytes + m.prices.itemBytes*len(items))
	m.Charge(newTable, 1)
	return &Table{items: items}
}

// NewRecord returns a table with one field.
func (m *VM) NewRecord(name string, v Value) *Table {
	t := m.NewList(nil)
	t.fields = make([]field, 0, 1)
	m.RawSet(t, String(name), v)
	return t
}

// searchCost is the price of finding a key among a table's fields.
func searchCost(t *Table, key Value) int {
	cost := searchPrice + key.length()>>3
	if len(t.fields) > largeTable {
		cost += cacheMissPrice
	}
	return cost
}

func (m *VM) search(t *Table, key Value) {
	if m.AtLevelOne() {
		m.searchAtLevelOne(t, key)
	} else if position(key) > uint(len(t.items)) {
		m.Spend(searchCost(t, key))
	}
}

// RawGet reads a key with no metamethod.
func (m *VM) RawGet(t *Table, key Value) Value {
	m.search(t, key)
	return t.get(key)
}

// GetAt reads an integer key with no metamethod.
func (m *VM) GetAt(t *Table, i int) Value {
	if uint(i-1) < uint(len(t.items)) {
		return t.items[i-1]
	}
	if !m.AtLevelOne() {
		m.search(t, Int(i))
	}
	return t.get(Int(i))
}

// Len is t.Len, with a charge if that has to search.
func (m *VM) Len(t *Table) int {
	n := t.Len()
	if n < len(t.items) {
		m.Charge(bisection, bits.Len(uint(len(t.items))))
	}
	return n
}

// Writable raises an error if the table is read-only.
func (m *VM) Writable(t *Table) {
	if t.readOnly {
		m.Throw(String(ReadOnlyText))
	}
}

func (m *VM) checkKey(key Value) {
	if key.isNumber() && math.IsNaN(key.number()) {
		m.fault("table index is NaN")
	} else if key.IsNil() {
		m.fault("table index is nil")
	}
}

// RawSet writes a key with no metamethod.
func (m *VM) RawSet(t *Table, key, v Value) {
	m.Writable(t)
	m.checkKey(key)
	m.search(t, key)
	before := len(t.fields)
	switch t.put(key, v) {
	case addedItem:
		m.Alloc(m.prices.itemBytes)
		m.Charge(newItem, 1)
	case addedField:
		m.Alloc(m.prices.fieldBytes)
		m.Charge(newField, 1)
	}
	if len(t.fields) < before { // the index was rebuilt
		for _, f := range t.fields {
			m.search(t, f.key)
		}
	}
}

// SetAt writes an integer key with no metamethod.
func (m *VM) SetAt(t *Table, i int, v Value) {
	if uint(i-1) < uint(len(t.items)) && !t.readOnly {
		t.items[i-1] = v
	} else {
		m.RawSet(t, Int(i), v)
	}
}

// Next returns the key after the given one and its value, or two nils.
func (m *VM) Next(t *Table, key Value) (Value, Value) {
	from := 0
	if i := position(key); i < uint(len(t.items)) {
		from = int(i) + 1
	} else if !key.IsNil() {
		from = len(t.items) + m.findAgain(t, key) + 1
	}
	for i := from; i < len(t.items); i++ {
		if !t.items[i].IsNil() {
			m.Charge(slotVisited, i+1-from)
			return Int(i + 1), t.items[i]
		}
	}
	for i := max(from-len(t.items), 0); i < len(t.fields); i++ {
		if f := &t.fields[i]; !f.value.IsNil() {
			m.Charge(slotVisited, len(t.items)+i+1-from)
			m.lastField = i
			return f.key, f.value
		}
	}
	m.Charge(slotVisited, len(t.items)+len(t.fields)-from)
	return Nil, Nil
}

// findAgain returns the position of a field that Next has given, most often the latest.
func (m *VM) findAgain(t *Table, key Value) int {
	if !m.AtLevelOne() && m.lastField < len(t.fields) && t.fields[m.lastField].key.Equals(key) {
		m.Charge(ByteCompared, key.length())
		return m.lastField
	}
	m.search(t, key)
	i := t.find(key.asKey())
	if i < 0 {
		m.Throw(String("invalid key to 'next'"))
	}
	return i
}

// Pairs yields a table's keys and values, in Next's order.
func (m *VM) Pairs(t *Table) iter.Seq2[Value, Value] {
	return func(yield func(key, v Value) bool) {
		for key, v := m.Next(t, Nil); !key.IsNil() && yield(key, v); {
			key, v = m.Next(t, key)
		}
	}
}
