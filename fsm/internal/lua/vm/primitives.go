package vm

import (
	"slices"

	lua "github.com/yuin/gopher-lua"
)

// This file holds the functions that rewritten code calls in place of operators.

var comparisons = map[string]Func{
	"==": func(m *VM) int { return m.Return(lua.LBool(m.equal(m.Arg(1), m.Arg(2)))) },
	"~=": func(m *VM) int { return m.Return(lua.LBool(!m.equal(m.Arg(1), m.Arg(2)))) },
	"<":  func(m *VM) int { return m.Return(lua.LBool(m.Less(m.Arg(1), m.Arg(2), false))) },
	"<=": func(m *VM) int { return m.Return(lua.LBool(m.Less(m.Arg(1), m.Arg(2), true))) },
	">":  func(m *VM) int { return m.Return(lua.LBool(m.Less(m.Arg(2), m.Arg(1), false))) },
	">=": func(m *VM) int { return m.Return(lua.LBool(m.Less(m.Arg(2), m.Arg(1), true))) },
}

func getter(name string) Func {
	return func(m *VM) int { return m.Return(m.Index(m.Arg(1), m.Arg(2), name)) }
}

// calleeGetter reads a field that is about to be called.
func calleeGetter(name, fieldName string) Func {
	return func(m *VM) int {
		v := m.Index(m.Arg(1), m.Arg(2), name)
		m.callable(v, fieldName)
		return m.Return(v)
	}
}

func setter(name string) Func {
	return func(m *VM) int {
		m.assign(m.Arg(1), m.Arg(2), m.Arg(3), name)
		return 0
	}
}

func setGlobal(m *VM) int {
	m.Raise(readOnlyText)
	return 0
}

func joiner(names []string) Func {
	return func(m *VM) int { return m.Return(m.concat(names)) }
}

func measurer(name string) Func {
	return func(m *VM) int {
		if t, ok := m.Arg(1).(*Table); ok {
			return m.Return(lua.LNumber(t.Len()))
		}
		s, ok := m.Arg(1).(lua.LString)
		if !ok {
			m.misuse("get length of", m.Arg(1), name)
		}
		return m.Return(lua.LNumber(len(s)))
	}
}

// loopBound converts a bound of a numeric for, which may be a string.
func loopBound(what string) Func {
	return func(m *VM) int {
		n, ok := m.ToNumber(m.Arg(1))
		if !ok {
			m.Raise("'for' %s must be a number", what)
		}
		return m.Return(lua.LNumber(n))
	}
}

// passAll returns its arguments, and charges for their number.
func passAll(m *VM) int {
	m.Step(m.Count())
	return m.Count()
}

// noteClosure charges for a new closure and records the variables it captured.
func noteClosure(m *VM) int {
	captured := m.Arg(1).(*lua.LFunction).Upvalues
	m.Alloc(80 + 64*len(captured))
	m.Step(4 + len(m.open)*(len(captured)+2)/16)
	m.open = slices.DeleteFunc(m.open, (*lua.Upvalue).IsClosed)
	for _, variable := range captured {
		if !variable.IsClosed() && !slices.Contains(m.open, variable) {
			m.open = append(m.open, variable)
		}
	}
	return 1
}

// The letters of a table constructor's shape.
const (
	shapeItem = 'i' // one value
	shapePair = 'p' // a key and a value
)

// constructor builds a table from the values that the shape describes, which are
// the arguments or, if packed, the items of the first. Further arguments are items.
func constructor(shape string, packed bool) Func {
	return func(m *VM) int {
		value, used := m.Arg, 0
		if packed {
			value = m.Arg(1).(*lua.LTable).RawGetInt
		}
		m.Step(len(shape))
		items, pairs := make([]Value, 0, m.Count()), []field(nil)
		for _, kind := range []byte(shape) {
			used++
			if kind == shapeItem {
				items = append(items, value(used))
			} else {
				pairs = append(pairs, field{value(used), value(used + 1)})
				used++
			}
		}
		if packed {
			used = 1
		}
		t := m.NewList(append(items, m.Args(used+1)...))
		t.fields = pairs[:0] // filled no faster than it is read
		for _, pair := range pairs {
			if uint(position(pair.key)) >= uint(len(items)) {
				m.RawSet(t, pair.key, pair.value)
			}
		}
		return m.Return(t)
	}
}
