package vm

import (
	"github.com/mayfly/mayfly/fsm/internal/lua/code"
	"github.com/mayfly/mayfly/fsm/internal/lua/number"
)

// execute runs the function of the current frame until it returns. Calls between Lua
// functions change the frame and go on in this loop, so they take none of Go's stack.
func (m *VM) execute() { m.executeUntil(m.frame.caller) }

func (m *VM) executeUntil(caller *frame) {
	for m.frame != caller {
		f := m.frame
		in := m.runSimple(f)
		if m.work < 0 {
			m.outOfWork()
		}
		a := f.base + int(in.A)
		switch in.Op {
		case code.Call:
			m.markTop(a, in)
			m.begin(a, int(in.N))
		case code.TailCall:
			m.markTop(a, in)
			m.tailCall(a)
		case code.ForCall:
			*(*[3]Value)(m.stack[a+3:]) = *(*[3]Value)(m.stack[a:])
			m.top = a + 6
			m.begin(a+3, int(in.N))
		case code.Return:
			if in.N != code.All {
				m.top = a + int(in.N)
			}
			m.frame = f.caller
			m.deliver(m.stack[a:m.top], f.result, f.wanted)
		case code.LoadDots:
			m.deliver(m.stack[f.base-f.dots:f.base], a, int(in.N))
		case code.SetItems:
			m.markTop(a, in)
			m.Charge(ValueMoved, m.top-a)
			m.Alloc(m.prices.itemBytes * m.stack[a].AsTable().setItems(int(in.N), m.stack[a+1:m.top]))
		default:
			m.top = f.end()
			m.checkMemory()
			pinned := m.memory.pinned
			m.perform(f, in)
			m.memory.pinned = pinned
		}
	}
}

// markTop sets the top past the values that follow register A, unless the instruction before has.
func (m *VM) markTop(a int, in code.Instruction) {
	if in.C == 0 {
		m.top = a + 1 + int(in.B)
	}
}

var arithmeticEvents = [...]Event{
	NewEvent("__add"), NewEvent("__sub"), NewEvent("__mul"), NewEvent("__div"), NewEvent("__mod"), NewEvent("__pow"),
}

var negateEvent = NewEvent("__unm")

// perform runs an instruction that may allocate, raise an error or call a metamethod. Any
// call may move the stack, so a result is stored only afterwards.
func (m *VM) perform(f *frame, in code.Instruction) {
	m.work -= slowInstructionPrice
	registers, constants := m.registers(f), f.function.program.constants
	a, b, c := registers[in.A], registers[in.B], registers[in.C]
	switch in.Op {
	case code.NewCell:
		m.Alloc(cellBytes)
		a = (&cell{content: a}).value()
	case code.NewClosure:
		a = m.newClosure(f, in.N)
	case code.NewTable:
		a = m.newTable(int(in.N), int(in.B))
	case code.CountDots:
		m.RawSet(a.AsTable(), String("n"), Int(f.dots))
	case code.GetGlobal:
		a = m.Index(m.Globals.Value(), constants[in.N])
	case code.GetIndex:
		a = m.index(f, in, c)
	case code.GetField:
		a = m.index(f, in, constants[in.N])
	case code.GetMethod:
		a = m.index(f, in, constants[in.N])
		m.registers(f)[in.A+1] = b
	case code.Negate:
		a = m.arithmetic(f, in, b, b)
	case code.Add, code.Subtract, code.Multiply, code.Divide, code.Modulo, code.Power:
		a = m.arithmetic(f, in, b, c)
	case code.AddConstant, code.SubtractConstant, code.MultiplyConstant, code.DivideConstant, code.ModuloConstant,
		code.PowerConstant:
		in.Op -= code.AddConstant - code.Add
		a = m.arithmetic(f, in, b, constants[in.N])
	case code.Length:
		if b.AsTable() == nil {
			m.Misuse("get length of", b, f.operandName(in.B))
		}
		a = Int(m.Len(b.AsTable()))
	case code.Concat:
		var few [8]Value
		parts := append(few[:0], registers[in.B:][:in.C]...)
		a = m.Concat(parts, func(i int) string { return f.operandName(in.B + uint8(i)) })
	default:
		m.performStatement(f, in, a, b, c)
		return
	}
	m.registers(f)[in.A] = a
}

// performStatement is perform for the instructions that have no result.
func (m *VM) performStatement(f *frame, in code.Instruction, a, b, c Value) {
	constants, holds := f.function.program.constants, false
	switch in.Op {
	case code.SetGlobal:
		m.fault(ReadOnlyText)
	case code.SetIndex:
		m.assign(f, in, c, a)
		return
	case code.SetField:
		m.assign(f, in, constants[in.N], a)
		return
	case code.ForPrepare:
		m.prepareLoop(f, in)
		return
	case code.JumpIfEqual:
		holds = m.Equal(b, c)
	case code.JumpIfLess, code.JumpIfAtMost:
		holds = m.Less(b, c, in.Op == code.JumpIfAtMost)
	case code.JumpIfLessConstant, code.JumpIfAtMostConstant:
		holds = m.Less(b, constants[in.C], in.Op == code.JumpIfAtMostConstant)
	case code.JumpIfGreaterConstant, code.JumpIfAtLeastConstant:
		holds = m.Less(constants[in.C], b, in.Op == code.JumpIfAtLeastConstant)
	}
	if holds == (in.A == 1) {
		f.next = int(in.N)
	}
}

func (m *VM) newTable(items, fields int) Value {
	m.Alloc(m.prices.itemBytes * items)
	t := m.NewList(nil)
	if items > 0 {
		m.Spend(slicePrice)
		t.items = make([]Value, items)
	}
	if fields > 0 {
		// Each field is counted when it is set, so little room is made ahead.
		m.Spend(slicePrice)
		t.fields = make([]field, 0, min(fields, smallTable))
	}
	return t.Value()
}

func (m *VM) index(f *frame, in code.Instruction, key Value) Value {
	object := m.registers(f)[in.B]
	if !object.Indexable() {
		m.Misuse("index", object, f.operandName(in.B))
	}
	return m.Index(object, key)
}

func (m *VM) assign(f *frame, in code.Instruction, key, v Value) {
	object := m.registers(f)[in.B]
	t := object.AsTable()
	switch {
	case t == nil:
		m.Misuse("index", object, f.operandName(in.B))
	case t.readOnly:
		m.fault(ReadOnlyText)
	case t.Meta == nil:
		m.RawSet(t, key, v)
	default:
		m.checkKey(key)
		m.Assign(object, key, v)
	}
}

func (m *VM) arithmetic(f *frame, in code.Instruction, left, right Value) Value {
	x, leftOK := m.ToNumber(left)
	y, rightOK := m.ToNumber(right)
	if leftOK && rightOK {
		return Number(m.calculate(in.Op, x, y))
	}
	event := negateEvent
	if in.Op != code.Negate {
		event = arithmeticEvents[in.Op-code.Add]
	}
	handler := event.OfEither(left, right)
	if handler.IsNil() && leftOK {
		m.Misuse("perform arithmetic on", right, f.operandName(in.C))
	} else if handler.IsNil() {
		m.Misuse("perform arithmetic on", left, f.operandName(in.B))
	}
	return m.Call(handler, left, right)
}

func (m *VM) calculate(op code.Op, x, y float64) float64 {
	switch op {
	case code.Add:
		return x + y
	case code.Subtract:
		return x - y
	case code.Multiply:
		return x * y
	case code.Divide:
		return x / y
	case code.Modulo:
		return number.Modulo(x, y)
	case code.Power:
		return m.Pow(x, y)
	}
	return -x
}

// Pow is x^y.
func (m *VM) Pow(x, y float64) float64 {
	if y != 2 && (x != 2 || y != float64(number.Truncate(y))) {
		m.Charge(Transcendental, 1)
	}
	return number.Pow(x, y)
}

// prepareLoop converts the bounds of a numeric for, which may be strings. Lua starts one
// step back, which can round the first value.
func (m *VM) prepareLoop(f *frame, in code.Instruction) {
	state := m.registers(f)[in.A:][:3]
	for i, what := range [...]string{"initial value", "limit", "step"} {
		n, ok := m.ToNumber(state[i])
		if !ok {
			m.fault("'for' %s must be a number", what)
		}
		state[i] = Number(n)
	}
	state[0] = Number(state[0].number() - state[2].number())
	f.next = int(in.N)
}
