package compile

import (
	"slices"

	"github.com/mayfly/mayfly/fsm/internal/lua/code"
	"github.com/mayfly/mayfly/fsm/internal/lua/syntax"
)

// itemsAtOnce is how many of a constructor's items wait in registers to be stored together.
const itemsAtOnce = 50

// maxRecursion is the depth of expression at which the compiler turns to a loop.
const maxRecursion = 250

// into evaluates one value into a register that is reserved.
func (c *compiler) into(e *syntax.Expression, target int) {
	free := c.free
	// A target that is the last register and no variable's is lent to the operands.
	if target == free-1 && target >= c.variables {
		c.free = target
	}
	c.depth++
	if c.depth > maxRecursion && e.Left != nil && e.Left.Left != nil {
		c.move(target, c.chain(e))
	} else {
		c.evaluate(e, target)
	}
	c.depth--
	c.free = free
}

// chain evaluates an expression such as a + b + c or a.b.c, whose depth only the length
// of the source bounds, from the inside out. It returns the new register that holds it.
func (c *compiler) chain(e *syntax.Expression) int {
	var links []*syntax.Expression
	for ; e.Left.Left != nil; e = e.Left {
		links = append(links, e)
	}
	register := c.push(e)
	soFar := &syntax.Expression{Kind: syntax.Local, Variable: &syntax.Variable{Owner: c.source, Register: register}}
	for _, link := range slices.Backward(links) {
		link.Left = soFar
		c.evaluate(link, register)
		c.free = register + 1
	}
	return register
}

func (c *compiler) evaluate(e *syntax.Expression, target int) {
	switch e.Kind {
	case syntax.Single:
		c.move(target, c.push(e.Left))
	case syntax.Call, syntax.Method, syntax.Dots:
		c.pushValues(e, 1)
		c.move(target, c.free-1)
	case syntax.Table:
		c.move(target, c.table(e))
	case syntax.And, syntax.Or:
		c.move(target, c.logical(e))
	default:
		c.operation(e, target)
	}
}

func (c *compiler) move(target, source int) {
	if target != source {
		c.emit(code.Move, target, source, 0, 0)
	}
}

// operation compiles what writes its target last, after every operand has been read.
func (c *compiler) operation(e *syntax.Expression, target int) {
	switch e.Kind {
	case syntax.Nil:
		c.emit(code.LoadNil, target, 0, 0, 1)
	case syntax.True, syntax.False:
		c.emit(code.LoadBool, target, bit(e.Kind == syntax.True), 0, 0)
	case syntax.Number, syntax.String:
		c.emit(code.LoadConstant, target, 0, 0, c.constant(e))
	case syntax.Local:
		c.variable(e.Variable, target)
	case syntax.Global:
		c.at(e.Line)
		c.emit(code.GetGlobal, target, 0, 0, c.text(e.Text))
	case syntax.Closure:
		c.closure(e, target)
	case syntax.Index:
		c.binary(e, target, code.GetIndex, code.GetField, syntax.String)
	case syntax.Add, syntax.Subtract, syntax.Multiply, syntax.Divide, syntax.Modulo, syntax.Power:
		offset := code.Op(e.Kind - syntax.Add)
		c.binary(e, target, code.Add+offset, code.AddConstant+offset, syntax.Number)
	case syntax.Not:
		c.unary(e, target, code.Not)
	case syntax.Negate:
		c.unary(e, target, code.Negate)
	case syntax.Length:
		c.unary(e, target, code.Length)
	case syntax.Concat:
		c.concat(e, target)
	default:
		holds := c.compare(e, true)
		c.emit(code.LoadBool, target, 0, 1, 0)
		c.land(holds)
		c.emit(code.LoadBool, target, 1, 0, 0)
	}
}

func (c *compiler) variable(v *syntax.Variable, target int) {
	switch {
	case v.Owner == c.source && inCell(v):
		c.emit(code.GetCell, target, v.Register, 0, 0)
	case v.Owner == c.source:
		c.move(target, v.Register)
	case inCell(v):
		c.emit(code.GetCaptureCell, target, c.capture(v), 0, 0)
	default:
		c.emit(code.GetCapture, target, c.capture(v), 0, 0)
	}
}

func (c *compiler) closure(e *syntax.Expression, target int) {
	captures := make([]code.Capture, len(e.Function.Captures))
	for i, v := range e.Function.Captures {
		if v.Owner == c.source {
			captures[i] = code.Capture{InRegister: true, Index: uint8(v.Register)}
		} else {
			captures[i] = code.Capture{Index: uint8(c.capture(v))}
		}
	}
	c.at(e.Line)
	c.emit(code.NewClosure, target, 0, 0, c.function(e.Function, captures))
}

func (c *compiler) unary(e *syntax.Expression, target int, op code.Op) {
	operand := c.operand(e.Left)
	c.at(e.Line)
	c.emit(op, target, operand, 0, 0)
	if op != code.Not {
		c.name(operand, e.Left)
	}
}

// binary uses withConstant if the right operand is a literal of the given kind.
func (c *compiler) binary(e *syntax.Expression, target int, op, withConstant code.Op, literal syntax.Kind) {
	left := c.late(e.Left)
	if e.Right.Kind == literal {
		c.at(e.Line)
		c.emit(withConstant, target, c.read(left), 0, c.constant(e.Right))
	} else {
		right := c.operand(e.Right)
		c.at(e.Line)
		c.emit(op, target, c.read(left), right, 0)
		if op != code.GetIndex {
			c.name(right, e.Right)
		}
	}
	c.name(left.register, e.Left)
}

func (c *compiler) concat(e *syntax.Expression, target int) {
	first := c.free
	for _, part := range e.List {
		c.push(part)
	}
	c.at(e.Line)
	c.emit(code.Concat, target, first, len(e.List), 0)
	for i, part := range e.List {
		c.name(first+i, part)
	}
}

// logical evaluates and or or into a new register, which it returns.
func (c *compiler) logical(e *syntax.Expression) int {
	register := c.push(e.Left)
	decided := c.emit(code.JumpIf, bit(e.Kind == syntax.Or), register, 0, 0)
	c.into(e.Right, register)
	c.land(decided)
	return register
}

// table evaluates a constructor into a new register, which it returns.
func (c *compiler) table(e *syntax.Expression) int {
	table := c.reserve(1)
	c.at(e.Line)
	creation := c.emit(code.NewTable, table, 0, 0, 0)
	stored, fields := 0, 0
	storeItems := func(open bool) {
		waiting := c.free - table - 1
		if waiting > 0 || open {
			c.emit(code.SetItems, table, waiting, bit(open), stored+1)
		}
		stored += waiting
		c.free = table + 1
	}
	for i, item := range e.List {
		switch {
		case item.Kind == syntax.Pair:
			c.pair(item, table)
			fields++
		case i == len(e.List)-1 && item.Multiple():
			c.pushValues(item, code.All)
			storeItems(true)
		default:
			if c.push(item) == table+itemsAtOnce {
				storeItems(false)
			}
		}
	}
	storeItems(false)
	c.code[creation].N, c.code[creation].B = int32(stored), uint8(min(fields, 255))
	return table
}

func (c *compiler) pair(e *syntax.Expression, table int) {
	free := c.free
	var key lateOperand
	if e.Left.Kind != syntax.String {
		key = c.late(e.Left)
	}
	value := c.operand(e.Right)
	c.at(e.Line)
	c.setIndex(table, e.Left, key, value)
	c.free = free
}
