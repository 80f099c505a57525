package vm

import (
	"github.com/mayfly/mayfly/fsm/internal/lua/code"
	"github.com/mayfly/mayfly/fsm/internal/lua/number"
)

func (m *VM) registers(f *frame) *[code.Registers]Value {
	return (*[code.Registers]Value)(m.stack[f.base:])
}

// runSimple is the interpreter's inner loop. It runs the common case of each instruction: one
// that cannot fail, allocate or call. It returns the first instruction that needs more, or any
// instruction once the work has run out, with the frame's position just past it.
//
// It is one function, and repeats itself, because a call would cost as much as most of its cases.
// A case that has done its work continues the loop, and one that has not falls out of the switch.
func (m *VM) runSimple(f *frame) code.Instruction {
	instructions, constants := f.function.program.chunk.Code, f.function.program.constants
	r, next, work := m.registers(f), f.next, m.work
	for {
		in := &instructions[next]
		next++
		work -= instructionPrice
		if work < 0 {
			f.next, m.work = next, work
			return *in
		}
		switch in.Op {
		case code.Move:
			r[in.A] = r[in.B]
			continue
		case code.LoadConstant:
			r[in.A] = constants[in.N]
			continue
		case code.LoadNil:
			for i := range uint8(in.N) {
				r[in.A+i] = Nil
			}
			work -= int(in.N)
			continue
		case code.LoadBool:
			r[in.A] = Bool(in.B == 1)
			next += int(in.C)
			continue
		case code.GetCell:
			r[in.A] = r[in.B].cell().content
			continue
		case code.SetCell:
			r[in.B].cell().content = r[in.A]
			continue
		case code.GetCapture:
			r[in.A] = f.function.captures[in.B]
			continue
		case code.GetCaptureCell:
			r[in.A] = f.function.captures[in.B].cell().content
			continue
		case code.SetCaptureCell:
			f.function.captures[in.B].cell().content = r[in.A]
			continue

		case code.GetGlobal:
			if v := m.Globals.field(constants[in.N]); !v.IsNil() {
				r[in.A] = v
				work -= searchPrice
				continue
			}
		case code.GetField:
			if t, key := r[in.B].AsTable(), constants[in.N]; t != nil {
				if v := t.field(key); !v.IsNil() || t.Meta == nil {
					r[in.A] = v
					work -= searchCost(t, key)
					continue
				}
			}
		case code.GetMethod:
			if v, cost := m.method(r[in.B], constants[in.N]); !v.IsNil() {
				r[in.A], r[in.A+1] = v, r[in.B]
				work -= cost
				continue
			}
		case code.GetIndex:
			t, key := r[in.B].AsTable(), r[in.C]
			if t == nil {
				break
			}
			if i := position(key); i < uint(len(t.items)) && (t.Meta == nil || !t.items[i].IsNil()) {
				r[in.A] = t.items[i]
				work -= itemPrice
				continue
			}
			if t.Meta == nil {
				r[in.A] = t.get(key)
				work -= hashPrice + searchCost(t, key)
				continue
			}
		case code.SetField:
			if t, key := r[in.B].AsTable(), constants[in.N]; t != nil && !t.readOnly && !r[in.A].IsNil() {
				if i := t.probe(key); i >= 0 && !t.fields[i].value.IsNil() {
					t.fields[i].value = r[in.A]
					work -= searchCost(t, key)
					continue
				}
			}
		case code.SetIndex:
			if t, i := r[in.B].AsTable(), position(r[in.C]); t != nil && i < uint(len(t.items)) {
				if !t.readOnly && (t.Meta == nil || !t.items[i].IsNil()) {
					t.items[i] = r[in.A]
					work -= itemPrice
					continue
				}
			}

		case code.Add:
			if x, y := r[in.B], r[in.C]; x.isNumber() && y.isNumber() {
				r[in.A] = Number(x.number() + y.number())
				continue
			}
		case code.Subtract:
			if x, y := r[in.B], r[in.C]; x.isNumber() && y.isNumber() {
				r[in.A] = Number(x.number() - y.number())
				continue
			}
		case code.Multiply:
			if x, y := r[in.B], r[in.C]; x.isNumber() && y.isNumber() {
				r[in.A] = Number(x.number() * y.number())
				continue
			}
		case code.Divide:
			if x, y := r[in.B], r[in.C]; x.isNumber() && y.isNumber() {
				r[in.A] = Number(x.number() / y.number())
				work -= divisionPrice
				continue
			}
		case code.Modulo:
			if x, y := r[in.B], r[in.C]; x.isNumber() && y.isNumber() {
				r[in.A] = Number(number.Modulo(x.number(), y.number()))
				work -= divisionPrice
				continue
			}
		case code.AddConstant:
			if x := r[in.B]; x.isNumber() {
				r[in.A] = Number(x.number() + constants[in.N].number())
				continue
			}
		case code.SubtractConstant:
			if x := r[in.B]; x.isNumber() {
				r[in.A] = Number(x.number() - constants[in.N].number())
				continue
			}
		case code.MultiplyConstant:
			if x := r[in.B]; x.isNumber() {
				r[in.A] = Number(x.number() * constants[in.N].number())
				continue
			}
		case code.DivideConstant:
			if x := r[in.B]; x.isNumber() {
				r[in.A] = Number(x.number() / constants[in.N].number())
				work -= divisionPrice
				continue
			}
		case code.ModuloConstant:
			if x := r[in.B]; x.isNumber() {
				r[in.A] = Number(number.Modulo(x.number(), constants[in.N].number()))
				work -= divisionPrice
				continue
			}
		case code.Negate:
			if x := r[in.B]; x.isNumber() {
				r[in.A] = Number(-x.number())
				continue
			}
		case code.Not:
			r[in.A] = Bool(!r[in.B].IsTrue())
			continue
		case code.Length:
			if x := r[in.B]; x.has(stringTag) {
				r[in.A] = Int(x.length())
				continue
			} else if t := x.AsTable(); t != nil && (len(t.items) == 0 || !t.items[len(t.items)-1].IsNil()) {
				r[in.A] = Int(len(t.items))
				continue
			}

		case code.Jump:
			next = int(in.N)
			work -= jumpPrice
			continue
		case code.JumpIf:
			next = branch(in, r[in.B].IsTrue(), next)
			continue
		case code.JumpIfEqual:
			if x, y := r[in.B], r[in.C]; x.isNumber() && y.isNumber() {
				next = branch(in, x.number() == y.number(), next)
				continue
			} else if t := x.AsTable(); t == nil || t.Meta == nil {
				next = branch(in, x.Equals(y), next)
				work -= instructionPrice + min(x.length(), y.length())>>4
				continue
			}
		case code.JumpIfEqualConstant:
			if x, y := r[in.B], constants[in.C]; x.isNumber() && y.isNumber() {
				next = branch(in, x.number() == y.number(), next)
			} else {
				next = branch(in, x.Equals(y), next)
				work -= instructionPrice + y.length()>>4
			}
			continue
		case code.JumpIfLess:
			if x, y := r[in.B], r[in.C]; x.isNumber() && y.isNumber() {
				next = branch(in, x.number() < y.number(), next)
				continue
			}
		case code.JumpIfAtMost:
			if x, y := r[in.B], r[in.C]; x.isNumber() && y.isNumber() {
				next = branch(in, x.number() <= y.number(), next)
				continue
			}
		case code.JumpIfLessConstant:
			if x := r[in.B]; x.isNumber() {
				next = branch(in, x.number() < constants[in.C].number(), next)
				continue
			}
		case code.JumpIfAtMostConstant:
			if x := r[in.B]; x.isNumber() {
				next = branch(in, x.number() <= constants[in.C].number(), next)
				continue
			}
		case code.JumpIfGreaterConstant:
			if x := r[in.B]; x.isNumber() {
				next = branch(in, x.number() > constants[in.C].number(), next)
				continue
			}
		case code.JumpIfAtLeastConstant:
			if x := r[in.B]; x.isNumber() {
				next = branch(in, x.number() >= constants[in.C].number(), next)
				continue
			}

		case code.ForLoop:
			limit, step := r[in.A+1].number(), r[in.A+2].number()
			if i := r[in.A].number() + step; (step > 0 && i <= limit) || (!(step > 0) && i >= limit) {
				r[in.A], r[in.A+3] = Number(i), Number(i)
				next = int(in.N)
			}
			continue
		case code.ForNext:
			if control := r[in.A+3]; !control.IsNil() {
				r[in.A+2] = control
				next = int(in.N)
			}
			continue
		}
		f.next, m.work = next, work
		return *in
	}
}

// method finds a name in a string's methods, or in a table or its class, and gives the price. It
// returns nil if the name is not there, or lies further off.
func (m *VM) method(object, name Value) (Value, int) {
	t := object.AsTable()
	if object.has(stringTag) {
		t = m.Methods
	} else if t == nil {
		return Nil, 0
	}
	if v := t.field(name); !v.IsNil() {
		return v, searchCost(t, name)
	}
	class := t.Meta.field(indexEvent.key).AsTable()
	if class == nil {
		return Nil, 0
	}
	return class.field(name), searchCost(t, name) + searchPrice + searchCost(class, name)
}

// branch returns where a conditional jump goes on.
func branch(in *code.Instruction, holds bool, next int) int {
	if holds == (in.A == 1) {
		return int(in.N)
	}
	return next
}
