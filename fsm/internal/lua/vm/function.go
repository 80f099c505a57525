package vm

import (
	"fmt"

	lua "github.com/yuin/gopher-lua"
)

// Func is a function that Lua can call. It reads its arguments from the VM, and
// returns how many results it pushed.
type Func func(m *VM) int

// Function returns f as a value, which any number of VMs may share. The name
// is for errors about its arguments.
func Function(name string, f Func) *lua.LFunction {
	return &lua.LFunction{IsG: true, GFunction: func(l *lua.LState) int {
		m := l.Context().(*VM)
		m.function = name
		m.Step(3)
		return f(m)
	}}
}

// Return pushes results and returns their number.
func (m *VM) Return(values ...Value) int {
	m.Step(len(values))
	for _, v := range values {
		m.state.Push(v)
	}
	return len(values)
}

// NewString charges for a string that has been built.
func (m *VM) NewString(s string) Value {
	m.Alloc(len(s) + 16)
	return lua.LString(s)
}

// Count is the number of arguments.
func (m *VM) Count() int { return m.state.GetTop() }

// Arg returns an argument, counting from 1. One that is missing is nil.
func (m *VM) Arg(i int) Value { return m.state.Get(i) }

// Args returns a copy of the arguments from the given one on.
func (m *VM) Args(from int) []Value {
	args := make([]Value, max(m.Count()-from+1, 0))
	m.Step(len(args))
	for i := range args {
		args[i] = m.Arg(from + i)
	}
	return args
}

// BadArg raises an error about an argument.
func (m *VM) BadArg(i int, problem string) {
	m.Raise("bad argument #%d to '%s' (%s)", i, m.function, problem)
}

// Expected raises an error about an argument's type.
func (m *VM) Expected(i int, want string) {
	got := "no value"
	if i <= m.Count() {
		got = m.Arg(i).Type().String()
	}
	m.BadArg(i, fmt.Sprintf("%s expected, got %s", want, got))
}

// Any returns an argument that must be present.
func (m *VM) Any(i int) Value {
	if i > m.Count() {
		m.BadArg(i, "value expected")
	}
	return m.Arg(i)
}

// Table returns an argument that must be a table.
func (m *VM) Table(i int) *Table {
	t, ok := m.Arg(i).(*Table)
	if !ok {
		m.Expected(i, "table")
	}
	return t
}

// Text returns an argument that must be a string or a number.
func (m *VM) Text(i int) string {
	s, ok := m.ToString(m.Arg(i))
	if !ok {
		m.Expected(i, "string")
	}
	return s
}

// Number returns an argument that must be a number, or a string that spells one.
func (m *VM) Number(i int) float64 {
	n, ok := m.ToNumber(m.Arg(i))
	if !ok {
		m.Expected(i, "number")
	}
	return n
}

// Int is Number, truncated. Sums of a few such cannot overflow.
func (m *VM) Int(i int) int { return int(min(max(Truncate(m.Number(i)), -1<<53), 1<<53)) }

// IntOr is Int for an optional argument.
func (m *VM) IntOr(i, otherwise int) int {
	if m.Arg(i) == lua.LNil {
		return otherwise
	}
	return m.Int(i)
}
