package vm

import (
	"fmt"

	"github.com/mayfly/mayfly/fsm/internal/lua/code"
)

const (
	initialStack = 512
	// maxStack bounds the registers and arguments of all calls under way.
	maxStack = 1 << 21
	// maxFrames bounds those calls, and maxNesting the ones from Go back into Lua. Both are Lua's.
	maxFrames  = 20_000
	maxNesting = 200
	// An idle VM keeps at most keptStack values of stack, and keptFrames frames.
	keptStack, keptFrames = 4096, 64
)

// frame is a call under way. Frames are linked, so that a pointer to one stays good.
//
//	result      base - dots   base
//	| function | fixed... | extra... | registers...      a variadic Lua function
//	| function | registers or arguments...               any other
type frame struct {
	function *Function
	// callee is kept after a return, for the next call.
	caller, callee *frame
	depth          int
	// result is where on the stack the results go, and wanted how many, or code.All.
	result, wanted int
	base, dots     int
	// next is the position of a Lua function's next instruction.
	next int
	// tailCalls counts the calls whose place this one has taken.
	tailCalls int
}

func (f *frame) isLua() bool { return f.function != nil && f.function.code != nil }

// end is the stack position past a Lua function's registers.
func (f *frame) end() int { return f.base + int(f.function.code.Registers) }

// operandName describes, for an error, a register that the current instruction reads.
func (f *frame) operandName(register uint8) string {
	if name, ok := f.function.program.chunk.Name(f.next-1, register); ok {
		return fmt.Sprintf("%s '%s'", name.Role, name.Text)
	}
	return ""
}

// calleeName returns the name by which the function made the call that it waits for.
func (f *frame) calleeName() code.Name {
	if f.isLua() {
		chunk := f.function.program.chunk
		switch in := chunk.Code[f.next-1]; in.Op {
		case code.ForCall:
			return code.Name{Text: "(for generator)"}
		case code.Call, code.TailCall:
			if name, ok := chunk.Name(f.next-1, in.A); ok {
				return name
			}
		}
	}
	return code.Name{Text: "?"}
}

func (m *VM) pushFrame(fn *Function, result, wanted int) *frame {
	f := m.frame.callee
	if f == nil {
		f = m.newFrame()
	}
	f.function, f.result, f.wanted, f.tailCalls = fn, result, wanted, 0
	m.frame = f
	return f
}

func (m *VM) newFrame() *frame {
	if m.frame.depth == maxFrames {
		m.fault("stack overflow")
	}
	m.allocCalls(frameBytes)
	m.frame.callee = &frame{caller: m.frame, depth: m.frame.depth + 1}
	return m.frame.callee
}

// need makes the stack usable below a position. Past that there is always room for a
// full set of registers, so that the interpreter checks no bounds.
func (m *VM) need(end int) {
	if end > m.highest {
		m.grow(end)
	}
}

func (m *VM) grow(end int) {
	if end > maxStack {
		m.fault("stack overflow")
	}
	if end+code.Registers > len(m.stack) {
		old, length := m.stack, min(2*end, maxStack)+code.Registers
		m.allocCalls(valueBytes * (length - len(old)))
		m.stack = make([]Value, length)
		copy(m.stack, old)
	}
	m.highest = end
}

// Push adds values to the stack, and charges nothing.
func (m *VM) Push(values ...Value) {
	m.need(m.top + len(values))
	for _, v := range values {
		m.stack[m.top] = v
		m.top++
	}
}

// Pop removes values from the stack. They stay valid until the next push.
func (m *VM) Pop(n int) []Value {
	m.top -= n
	return m.stack[m.top : m.top+n]
}

// resetStack leaves nothing of a run for the next one's census, or for the collector to keep.
func (m *VM) resetStack() {
	if len(m.stack) > keptStack {
		m.stack = make([]Value, initialStack)
	} else {
		clear(m.stack[:m.highest])
	}
	m.base, m.top, m.highest, m.frame = 0, 0, 0, &m.bottom
	for f := m.bottom.callee; f != nil && f.function != nil; f = f.callee {
		f.function = nil
		if f.depth == keptFrames {
			f.callee = nil
		}
	}
	m.memory.named = nil
}
