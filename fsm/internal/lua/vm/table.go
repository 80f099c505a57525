package vm

import (
	"slices"

	lua "github.com/yuin/gopher-lua"
)

// What tables are charged, in bytes, with room for their slices to double.
const (
	tableBytes = 96
	itemBytes  = 48
	fieldBytes = 160
	// smallTable is how many fields are searched without an index.
	smallTable = 8
)

const readOnlyText = "Attempt to modify a readonly table"

// Table is a Lua table. Next visits 1, 2, 3... and then the other keys in the
// order they were added, so the order is the same on every node.
type Table struct {
	Meta *Table

	// items holds the keys from 1, some perhaps nil. The key that would come
	// next is never among the fields.
	items []Value
	// fields keeps a removed key, with a nil value, so that Next can go on from it.
	fields   []field
	index    map[Value]int
	removed  int
	readOnly bool
}

type field struct{ key, value Value }

func (t *Table) String() string { return "table" }

// Type makes a Table a Value.
func (t *Table) Type() lua.LValueType { return lua.LTTable }

// NewList returns a table that takes over the items.
func (m *VM) NewList(items []Value) *Table {
	m.Alloc(tableBytes + itemBytes*len(items))
	m.Step(3)
	return &Table{items: items}
}

// NewRecord returns a table with one field.
func (m *VM) NewRecord(name string, v Value) *Table {
	t := m.NewList(nil)
	m.RawSet(t, lua.LString(name), v)
	return t
}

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
			t.put(lua.LString(name), Function(name, f))
		} else {
			t.put(lua.LString(name), values[name])
		}
	}
	return t
}

// position returns the index in items that a key would have, or -1.
func position(key Value) int {
	if n, ok := key.(lua.LNumber); ok && n >= 1 && n <= 1<<31 && n == lua.LNumber(int(n)) {
		return int(n) - 1
	}
	return -1
}

func (t *Table) find(key Value) int {
	if t.index == nil {
		return slices.IndexFunc(t.fields, func(f field) bool { return f.key == key })
	}
	if i, ok := t.index[key]; ok {
		return i
	}
	return -1
}

func (t *Table) get(key Value) Value {
	if i := position(key); uint(i) < uint(len(t.items)) {
		return t.items[i]
	}
	if i := t.find(key); i >= 0 {
		return t.fields[i].value
	}
	return lua.LNil
}

// Field returns the value of a short name. A nil table has none.
func (t *Table) Field(name lua.LString) Value {
	switch {
	case t == nil:
	case t.index != nil:
		if i, ok := t.index[name]; ok {
			return t.fields[i].value
		}
	default:
		for _, f := range t.fields {
			if key, ok := f.key.(lua.LString); ok && key == name {
				return f.value
			}
		}
	}
	return lua.LNil
}

// At returns the value of an integer key.
func (t *Table) At(i int) Value {
	if uint(i-1) < uint(len(t.items)) {
		return t.items[i-1]
	}
	if len(t.fields) == 0 {
		return lua.LNil
	}
	return t.get(lua.LNumber(i))
}

// Len returns a border: an index that has a value while the next has none.
func (t *Table) Len() int {
	low, high := 0, len(t.items)
	if high == 0 || t.items[high-1] != lua.LNil {
		return high
	}
	for high-low > 1 {
		if middle := (low + high) / 2; t.items[middle-1] == lua.LNil {
			high = middle
		} else {
			low = middle
		}
	}
	return low
}

// put returns how many bytes the table grew by.
func (t *Table) put(key, v Value) int {
	switch i := position(key); {
	case uint(i) < uint(len(t.items)):
		t.items[i] = v
		return 0
	case i == len(t.items) && v != lua.LNil:
		t.items = append(t.items, v)
		for len(t.fields) > t.removed {
			next := t.find(lua.LNumber(len(t.items) + 1))
			if next < 0 || t.fields[next].value == lua.LNil {
				break
			}
			t.items = append(t.items, t.fields[next].value)
			t.replace(next, lua.LNil)
		}
		return itemBytes
	}
	if i := t.find(key); i >= 0 {
		t.replace(i, v)
		return 0
	}
	if v == lua.LNil {
		return 0
	}
	if t.removed > len(t.fields)/2 {
		t.fields = slices.DeleteFunc(t.fields, func(f field) bool { return f.value == lua.LNil })
		t.index, t.removed = nil, 0
	}
	t.fields = append(t.fields, field{key, v})
	if t.index == nil && len(t.fields) > smallTable {
		t.index = make(map[Value]int, len(t.fields))
	}
	for i := len(t.index); t.index != nil && i < len(t.fields); i++ {
		t.index[t.fields[i].key] = i
	}
	return fieldBytes
}

func (t *Table) replace(i int, v Value) {
	if t.fields[i].value == lua.LNil {
		t.removed--
	}
	t.fields[i].value = v
	if v == lua.LNil {
		t.removed++
	}
}

// search charges for finding a key: a long one is hashed or compared, and a
// large index misses the processor's cache.
func (m *VM) search(t *Table, key Value) {
	if s, ok := key.(lua.LString); ok {
		m.Scan(len(s) * min(len(t.fields)+1, smallTable))
	}
	if len(t.fields) > 1024 {
		m.Step(8)
	}
}

// RawGet reads a key with no metamethod.
func (m *VM) RawGet(t *Table, key Value) Value {
	m.search(t, key)
	return t.get(key)
}

// Writable raises an error if the table is read-only.
func (m *VM) Writable(t *Table) {
	if t.readOnly {
		m.Throw(lua.LString(readOnlyText))
	}
}

// RawSet writes a key with no metamethod.
func (m *VM) RawSet(t *Table, key, v Value) {
	m.Writable(t)
	if n, ok := key.(lua.LNumber); ok && n != n {
		m.Raise("table index is NaN")
	} else if key == lua.LNil {
		m.Raise("table index is nil")
	}
	m.search(t, key)
	before := len(t.fields)
	grown := t.put(key, v)
	m.Alloc(grown)
	m.Step(grown / 24)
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
		m.RawSet(t, lua.LNumber(i), v)
	}
}

// Next returns the key after the given one and its value, or two nils.
func (m *VM) Next(t *Table, key Value) (Value, Value) {
	from := 0
	if i := position(key); uint(i) < uint(len(t.items)) {
		from = i + 1
	} else if key != lua.LNil {
		m.search(t, key)
		from = t.find(key)
		if from < 0 {
			m.Throw(lua.LString("invalid key to 'next'"))
		}
		from += len(t.items) + 1
	}
	for i := from; i < len(t.items)+len(t.fields); i++ {
		m.Step(1)
		if i >= len(t.items) {
			if f := t.fields[i-len(t.items)]; f.value != lua.LNil {
				return f.key, f.value
			}
		} else if t.items[i] != lua.LNil {
			return lua.LNumber(i + 1), t.items[i]
		}
	}
	return lua.LNil, lua.LNil
}

// Pairs yields a table's keys and values, in Next's order.
func (m *VM) Pairs(t *Table) func(yield func(key, v Value) bool) {
	return func(yield func(key, v Value) bool) {
		for key, v := m.Next(t, lua.LNil); key != lua.LNil && yield(key, v); {
			key, v = m.Next(t, key)
		}
	}
}
