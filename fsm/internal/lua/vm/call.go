package vm

import (
	"slices"

	"github.com/mayfly/mayfly/fsm/internal/lua/code"
)

// Program is compiled source. Any number of VMs may run it at once.
type Program struct {
	chunk     *code.Chunk
	constants []Value
	// loaded is set if the program belongs to one run, which has compiled it.
	loaded *loaded
}

// NewProgram makes a chunk ready to run.
func NewProgram(chunk *code.Chunk) *Program {
	p := &Program{chunk: chunk, constants: make([]Value, len(chunk.Constants))}
	for i, constant := range chunk.Constants {
		p.constants[i] = Number(constant.Number)
		if !constant.IsNumber {
			p.constants[i] = String(constant.Text).hashed()
		}
	}
	return p
}

// Bytes is about how much memory the program holds, beside its source.
func (p *Program) Bytes() int { return p.chunk.Bytes() + valueBytes*len(p.constants) }

// Load returns the program's main function.
func (p *Program) Load(*VM) Value {
	return (&Function{code: &p.chunk.Functions[len(p.chunk.Functions)-1], program: p}).Value()
}

// native is the Interpreter of package code.
type native struct{ m *VM }

func (native) Bound(string, Value) {}
func (native) Reset()              {}

func (n native) Call(arguments, results int) {
	m := n.m
	if m.nesting == maxNesting {
		m.fault("C stack overflow")
	}
	m.nesting++
	m.Spend(callbackPrice)
	if m.begin(m.top-arguments-1, results) {
		m.execute()
	}
	m.nesting--
}

func (n native) Throw(f *Failure) {
	if !f.Fatal {
		n.m.Spend(errorPrice + unwindPrice*n.m.nesting)
	}
	panic(f)
}

func (native) Protect(body func()) (failure *Failure) {
	defer func() {
		switch problem := recover().(type) {
		case nil:
		case *Failure:
			failure = problem
		default:
			failure = &Failure{Value: String(BugText), Fatal: true}
		}
	}()
	body()
	return nil
}

// luaFrame returns the frame so many calls up, if that is a Lua function's. It counts a call that a tail
// call has replaced as a level with no frame, as Lua does.
func (m *VM) luaFrame(level int) *frame {
	f := m.frame
	for ; level > 0 && f.caller != nil; f = f.caller {
		level -= 1 + f.tailCalls
	}
	if level != 0 || !f.isLua() {
		return nil
	}
	return f
}

func (n native) Line(level int) int {
	f := n.m.luaFrame(level)
	if f == nil {
		return 0
	}
	return int(f.function.program.chunk.Lines[max(f.next-1, int(f.function.code.Start))])
}

// begin starts a call of the value at a stack position, with the arguments up to the top. A Lua
// function gets a frame, and begin reports true. A library function has returned by then.
func (m *VM) begin(at, wanted int) bool {
	fn := m.stack[at].AsFunction()
	if fn == nil {
		fn = m.callHandler(at)
	}
	if fn.code != nil {
		m.enter(fn, at, wanted)
		return true
	}
	m.Spend(libraryCallPrice)
	m.deliver(m.callLibrary(fn, at+1), at, wanted)
	return false
}

// callHandler puts a value's __call in front of it.
func (m *VM) callHandler(at int) *Function {
	handler := callEvent.Of(m.stack[at])
	if handler.AsFunction() == nil {
		name := ""
		if m.frame.isLua() && at < m.frame.end() {
			name = m.frame.operandName(uint8(at - m.frame.base))
		}
		m.Misuse("call", m.stack[at], name)
	}
	m.Charge(ValueMoved, m.top-at)
	m.Push(Nil)
	copy(m.stack[at+1:m.top], m.stack[at:])
	m.stack[at] = handler
	return handler.AsFunction()
}

// callLibrary runs a library function on the arguments from a stack position to the top,
// and returns its results.
func (m *VM) callLibrary(fn *Function, first int) []Value {
	m.checkMemory()
	base, pinned := m.base, m.memory.pinned
	f := m.pushFrame(fn, 0, 0)
	m.base = first
	n := fn.library.run(m)
	m.frame, m.base, m.memory.pinned = f.caller, base, pinned
	return m.stack[m.top-n : m.top]
}

// enter gives a Lua function its frame and its parameters.
func (m *VM) enter(fn *Function, at, wanted int) {
	base, given, parameters := at+1, m.top-at-1, int(fn.code.Parameters)
	m.Spend(callPrice + parameters)
	if fn.code.Variadic {
		base = m.top
	}
	m.need(base + int(fn.code.Registers))
	f := m.pushFrame(fn, at, wanted)
	f.base, f.dots, f.next = base, max(given-parameters, 0), int(fn.code.Start)
	if fn.code.Variadic {
		copy(m.stack[base:], m.stack[at+1:][:min(given, parameters)])
	}
	for i := given; i < parameters; i++ {
		m.stack[base+i] = Nil
	}
}

// deliver moves results down the stack, drops some or adds nils, and sets the top to their end.
func (m *VM) deliver(results []Value, at, wanted int) {
	if wanted == code.All {
		wanted = len(results)
	}
	m.work -= wanted
	m.top = at + wanted
	m.need(m.top)
	for i := range wanted {
		if i < len(results) {
			m.stack[at+i] = results[i]
		} else {
			m.stack[at+i] = Nil
		}
	}
}

// tailCall is begin for a call that takes the running function's place.
func (m *VM) tailCall(at int) {
	fn := m.stack[at].AsFunction()
	if fn == nil {
		fn = m.callHandler(at)
	}
	if fn.code == nil {
		m.begin(at, code.All)
		return
	}
	f, tailCalls := m.frame, m.frame.tailCalls
	m.Charge(ValueMoved, m.top-at)
	m.top = f.result + copy(m.stack[f.result:], m.stack[at:m.top])
	m.frame = f.caller
	m.enter(fn, f.result, f.wanted)
	f.tailCalls = tailCalls + 1
}

func (m *VM) newClosure(f *frame, index int32) Value {
	program := f.function.program
	fn := &Function{code: &program.chunk.Functions[index], program: program}
	m.Alloc(closureBytes + valueBytes*len(fn.code.Captures))
	m.Spend(closurePrice)
	fn.captures = slices.Grow(fn.captures, len(fn.code.Captures))
	for _, capture := range fn.code.Captures {
		if capture.InRegister {
			fn.captures = append(fn.captures, m.stack[f.base+int(capture.Index)])
		} else {
			fn.captures = append(fn.captures, f.function.captures[capture.Index])
		}
	}
	return fn.Value()
}
