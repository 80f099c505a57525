package compile

import (
	"github.com/mayfly/mayfly/fsm/internal/lua/code"
	"github.com/mayfly/mayfly/fsm/internal/lua/syntax"
)

// registerOf returns the register of a variable that lives in one.
func (c *compiler) registerOf(e *syntax.Expression) (int, bool) {
	if e.Kind != syntax.Local || e.Variable.Owner != c.source || inCell(e.Variable) {
		return 0, false
	}
	return e.Variable.Register, true
}

// push evaluates one value into a new register, which it returns.
func (c *compiler) push(e *syntax.Expression) int {
	register := c.reserve(1)
	c.into(e, register)
	return register
}

// operand is push, but leaves a variable in its own register.
func (c *compiler) operand(e *syntax.Expression) int {
	if register, ok := c.registerOf(e); ok {
		return register
	}
	return c.push(e)
}

// lateOperand is an operand that has others after it. Lua reads a local variable
// only when the operation runs, so in a + f() it sees what f did to a. A variable in
// a register behaves so by itself. One in a cell is fetched by read.
type lateOperand struct {
	register int
	cell     *syntax.Variable
}

func (c *compiler) late(e *syntax.Expression) lateOperand {
	if e.Kind == syntax.Local && e.Variable.Owner == c.source && inCell(e.Variable) {
		return lateOperand{c.reserve(1), e.Variable}
	}
	return lateOperand{register: c.operand(e)}
}

// read returns the operand's register, once the other operands are evaluated.
func (c *compiler) read(o lateOperand) int {
	if o.cell != nil {
		c.emit(code.GetCell, o.register, o.cell.Register, 0, 0)
	}
	return o.register
}

// pushValues evaluates a call or the dots into n new registers. With code.All it
// reserves none, and the next instruction must take the values.
func (c *compiler) pushValues(e *syntax.Expression, n int) {
	first := c.free
	if e.Kind == syntax.Dots {
		c.emit(code.LoadDots, first, 0, 0, n)
	} else {
		c.call(e, n)
	}
	c.free = first
	c.reserve(max(n, 0))
}

// pushAll evaluates a list into new registers, and reports whether it ends with code.All values.
func (c *compiler) pushAll(list []*syntax.Expression) (open bool) {
	for i, e := range list {
		if i == len(list)-1 && e.Multiple() {
			c.pushValues(e, code.All)
			return true
		}
		c.push(e)
	}
	return false
}

// pushExactly evaluates a list into n new registers, dropping values or adding nils.
func (c *compiler) pushExactly(list []*syntax.Expression, n int) {
	end := c.free + n
	for i, e := range list {
		if i == len(list)-1 && e.Multiple() {
			c.pushValues(e, max(end-c.free, 0))
		} else {
			c.push(e)
		}
	}
	if missing := end - c.free; missing > 0 {
		c.emit(code.LoadNil, c.reserve(missing), 0, 0, missing)
	}
	c.free = end
}

// call puts the function in the first free register, where its n results will start.
func (c *compiler) call(e *syntax.Expression, n int) {
	function := c.free
	if e.Kind == syntax.Method {
		object := c.operand(e.Left)
		c.free = function
		c.reserve(2)
		c.at(e.Line)
		c.emit(code.GetMethod, function, object, 0, c.text(e.Text))
		c.name(object, e.Left)
	} else {
		c.push(e.Left)
	}
	open := c.pushAll(e.List)
	c.at(e.Line)
	c.emit(code.Call, function, c.free-function-1, bit(open), n)
	if e.Kind == syntax.Method {
		c.nameAs(function, code.Method, e.Text)
	} else {
		c.name(function, e.Left)
	}
}

func bit(b bool) int {
	if b {
		return 1
	}
	return 0
}
