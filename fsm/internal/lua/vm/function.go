package vm

import (
	"fmt"

	"github.com/mayfly/mayfly/fsm/internal/lua/code"
	"github.com/mayfly/mayfly/fsm/internal/lua/number"
)

// Func is a function that Lua can call. It reads its arguments from the VM, and
// returns how many values on top of the stack are its results.
type Func func(m *VM) int

// Function is a closure of Lua code, or a library function.
type Function struct {
	// code is nil for a library function.
	code     *code.Function
	program  *Program
	library  *libraryFunction
	captures []Value
	census   uint32
}

type libraryFunction struct {
	name string
	run  Func
}

// cell holds a variable that closures share.
type cell struct {
	content Value
	census  uint32
}

// NewFunction returns f as a value, which any number of VMs may share.
func NewFunction(name string, f Func) Value {
	return (&Function{library: &libraryFunction{name, f}}).Value()
}

// NewClosure returns f as a value for this run. It keeps the given values alive.
func (m *VM) NewClosure(f Func, held ...Value) Value {
	m.Alloc(libraryClosureBytes)
	return (&Function{library: &libraryFunction{"?", f}, captures: held}).Value()
}

// Return pushes results and returns their number.
func (m *VM) Return(values ...Value) int {
	if len(values) == 1 && m.top < m.highest && m.work >= m.prices.oneValue() {
		m.work -= m.prices.oneValue()
		m.stack[m.top] = values[0]
		m.top++
		return 1
	}
	m.Charge(ValueMoved, len(values))
	m.Push(values...)
	return len(values)
}

// Count is the number of arguments, and of the values pushed after them.
func (m *VM) Count() int { return m.top - m.base }

// Arg returns an argument, counting from 1. One that is missing is nil.
func (m *VM) Arg(i int) Value {
	if at := m.base + i - 1; at < m.top {
		return m.stack[at]
	}
	return Nil
}

// Args returns the arguments from the given one on. The caller does not change them.
func (m *VM) Args(from int) []Value {
	args := m.stack[min(m.base+from-1, m.top):m.top]
	m.Charge(ValueMoved, len(args))
	return args
}

// BadArg raises an error about an argument. It names the function as its caller did.
func (m *VM) BadArg(i int, problem string) {
	name := m.frame.caller.calleeName()
	if m.AtLevelOne() {
		name.Text = m.frame.function.library.name
	}
	if name.Role == code.Method {
		i--
		if i == 0 {
			m.Raise("calling '%s' on bad self (%s)", name.Text, problem)
		}
	}
	m.Raise("bad argument #%d to '%s' (%s)", i, name.Text, problem)
}

// Expected raises an error about an argument's type.
func (m *VM) Expected(i int, want string) {
	got := "no value"
	if i <= m.Count() {
		got = m.Arg(i).TypeName()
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
	t := m.Arg(i).AsTable()
	if t == nil {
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
	v := m.Arg(i)
	if v.isNumber() {
		return v.number()
	}
	n, ok := m.ToNumber(v)
	if !ok {
		m.Expected(i, "number")
	}
	return n
}

// Int is Number, truncated. Sums of a few such cannot overflow.
func (m *VM) Int(i int) int { return int(min(max(number.Truncate(m.Number(i)), -1<<53), 1<<53)) }

// IntOr is Int for an optional argument.
func (m *VM) IntOr(i, otherwise int) int {
	if m.Arg(i).IsNil() {
		return otherwise
	}
	return m.Int(i)
}
