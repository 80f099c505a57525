package compile

import (
	"slices"

	"github.com/mayfly/mayfly/fsm/internal/lua/code"
	"github.com/mayfly/mayfly/fsm/internal/lua/syntax"
)

func (c *compiler) statements(list []syntax.Statement) {
	for _, s := range list {
		c.statement(s)
		c.free = c.variables
	}
}

// leave ends the scope of the variables from the register on.
func (c *compiler) leave(register int) { c.variables, c.free = register, register }

func (c *compiler) block(list []syntax.Statement) {
	defer c.leave(c.variables)
	c.statements(list)
}

func (c *compiler) statement(statement syntax.Statement) {
	switch s := statement.(type) {
	case *syntax.Expression:
		c.pushValues(s, 0)
	case *syntax.Declare:
		c.pushExactly(s.Values, len(s.Variables))
		c.declare(s.Variables)
	case *syntax.Assign:
		c.assign(s)
	case *syntax.Do:
		c.block(s.Body)
	case *syntax.If:
		c.conditional(s)
	case *syntax.While:
		c.loop(func() { c.whileLoop(s) })
	case *syntax.Repeat:
		c.loop(func() { c.repeatLoop(s) })
	case *syntax.For:
		c.loop(func() { c.forLoop(s) })
	case *syntax.Return:
		c.returnValues(s.Values)
	case *syntax.Break:
		c.breaks = append(c.breaks, c.emit(code.Jump, 0, 0, 0, 0))
	}
}

func (c *compiler) conditional(s *syntax.If) {
	var exits []int
	for i, body := range s.Bodies {
		var skips []int
		if i < len(s.Conditions) {
			skips = c.jumpIf(s.Conditions[i], false, nil)
		}
		c.block(body)
		if i < len(s.Bodies)-1 {
			exits = append(exits, c.emit(code.Jump, 0, 0, 0, 0))
		}
		c.land(skips...)
	}
	c.land(exits...)
}

// loop gives a loop its own scope, and a place for its breaks to go.
func (c *compiler) loop(compile func()) {
	defer c.leave(c.variables)
	outer := c.breaks
	c.breaks = nil
	compile()
	c.land(c.breaks...)
	c.breaks = outer
}

// whileLoop puts the test after the body, so that a turn takes one jump.
func (c *compiler) whileLoop(s *syntax.While) {
	entry := c.emit(code.Jump, 0, 0, 0, 0)
	c.block(s.Body)
	c.land(entry)
	c.aim(c.jumpIf(s.Condition, true, nil), entry+1)
}

func (c *compiler) repeatLoop(s *syntax.Repeat) {
	start := len(c.code)
	c.statements(s.Body)
	c.aim(c.jumpIf(s.Condition, false, nil), start)
}

func (c *compiler) forLoop(s *syntax.For) {
	state, enter := c.free, code.Jump
	if s.Numeric {
		enter = code.ForPrepare
	}
	c.pushExactly(s.Values, 3)
	c.at(s.Line)
	entry := c.emit(enter, state, 0, 0, 0)
	c.reserve(len(s.Variables))
	c.declare(s.Variables)
	c.statements(s.Body)
	c.land(entry)
	c.at(s.Line)
	if s.Numeric {
		c.emit(code.ForLoop, state, 0, 0, entry+1)
		return
	}
	c.leave(state + 3)
	c.reserve(3) // the call is made on a copy of the state
	c.emit(code.ForCall, state, 0, 0, len(s.Variables))
	c.emit(code.ForNext, state, 0, 0, entry+1)
}

func (c *compiler) returnValues(values []*syntax.Expression) {
	if len(values) == 1 && !values[0].Multiple() {
		c.emit(code.Return, c.operand(values[0]), 0, 0, 1)
		return
	}
	first, n := c.free, len(values)
	if c.pushAll(values) {
		n = code.All
	}
	if len(values) == 1 && values[0].Kind != syntax.Dots {
		c.code[len(c.code)-1].Op = code.TailCall
	}
	c.emit(code.Return, first, 0, 0, n)
}

// place is the target of an assignment, with its table and key if it has them.
type place struct {
	target     *syntax.Expression
	table, key lateOperand
}

// assign evaluates the targets' tables and keys, then the values, and stores from right to left.
func (c *compiler) assign(s *syntax.Assign) {
	places := make([]place, len(s.Targets))
	for i, target := range s.Targets {
		places[i].target = target
		if target.Kind != syntax.Index {
			continue
		}
		places[i].table = c.beforeAssigning(target.Left, s.Targets[i:])
		if target.Right.Kind != syntax.String {
			places[i].key = c.beforeAssigning(target.Right, s.Targets[i:])
		}
	}
	if len(s.Targets) == len(s.Values) {
		// The last value needs no register of its own.
		last := len(places) - 1
		first := c.free
		for _, value := range s.Values[:last] {
			c.push(value)
		}
		if register, ok := c.registerOf(s.Targets[last]); ok {
			c.into(s.Values[last], register)
		} else {
			c.store(places[last], c.operand(s.Values[last]), s.Line)
		}
		c.storeAll(places[:last], first, s.Line)
		return
	}
	first := c.free
	c.pushExactly(s.Values, len(places))
	c.storeAll(places, first, s.Line)
}

// beforeAssigning evaluates a table or key. A variable that the statement changes first is copied.
func (c *compiler) beforeAssigning(e *syntax.Expression, targets []*syntax.Expression) lateOperand {
	changes := func(target *syntax.Expression) bool { return target.Variable == e.Variable }
	if e.Kind == syntax.Local && slices.ContainsFunc(targets, changes) {
		return lateOperand{register: c.push(e)}
	}
	return c.late(e)
}

func (c *compiler) storeAll(places []place, first int, line int32) {
	for i, p := range slices.Backward(places) {
		c.store(p, first+i, line)
	}
}

func (c *compiler) store(p place, value int, line int32) {
	c.at(line)
	switch e := p.target; {
	case e.Kind == syntax.Global:
		c.emit(code.SetGlobal, value, 0, 0, c.text(e.Text))
	case e.Kind == syntax.Index:
		c.setIndex(c.read(p.table), e.Right, p.key, value)
		c.name(p.table.register, e.Left)
	case e.Variable.Owner != c.source:
		c.emit(code.SetCaptureCell, value, c.capture(e.Variable), 0, 0)
	case inCell(e.Variable):
		c.emit(code.SetCell, value, e.Variable.Register, 0, 0)
	default:
		c.emit(code.Move, e.Variable.Register, value, 0, 0)
	}
}

// setIndex stores under a key, which has been evaluated unless it is a literal string.
func (c *compiler) setIndex(table int, key *syntax.Expression, evaluated lateOperand, value int) {
	if key.Kind == syntax.String {
		c.emit(code.SetField, value, table, 0, c.constant(key))
	} else {
		c.emit(code.SetIndex, value, table, c.read(evaluated), 0)
	}
}
