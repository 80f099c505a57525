package vm

import "github.com/mayfly/mayfly/fsm/internal/lua/code"

// A coroutine is a stack and a chain of frames. Resuming one exchanges those with the VM's, and runs the
// interpreter on them; no goroutine is involved. As in Lua 5.1, a coroutine can yield only while all its
// calls under way are of Lua functions. Their whole state is then in the frames, so a yield just unwinds
// Go's stack to Resume, as an error would.

const (
	// A coroutine starts with room for firstStack values beside a set of registers.
	firstStack = 32
	// What a coroutine counts as beside its stack, and each of its frames.
	coroutineBytes, frameBytes = 256, 96
	// switchPrice is that of a resume, with the return from it.
	switchPrice = 100
	// stackPrice is that of a new stack, which the collector has to scan, unlike a string of its size.
	stackPrice = 3000
)

// The states of a coroutine, as coroutine.status names them.
const (
	suspended = "suspended"
	running   = "running"
	resuming  = "normal"
	dead      = "dead"
)

// Coroutine is Lua's thread.
type Coroutine struct {
	// idle is the coroutine's own calls while it is suspended. While it runs or resumes another, it is
	// those of what resumed it, which is resumer or else the main program.
	idle    calls
	resumer *Coroutine
	bottom  frame
	status  string
	// nesting is the VM's when it was resumed.
	nesting int
	// The last yield gave the values in yielded. It was a call at a stack position, for so many results.
	yielded    []Value
	at, wanted int
	// bytes is what its own stack and frames count as.
	bytes  int
	census uint32
}

// calls is the fields of the same names in VM.
type calls struct {
	stack              []Value
	base, top, highest int
	frame              *frame
}

// yielding is what a yield unwinds with.
var yielding = &Failure{}

// NewCoroutine returns a suspended coroutine that will call the value, or nil if that is not Lua code.
func (m *VM) NewCoroutine(body Value) *Coroutine {
	if fn := body.AsFunction(); fn == nil || fn.code == nil {
		return nil
	}
	co := &Coroutine{status: suspended, bytes: valueBytes * (firstStack + code.Registers)}
	m.Spend(stackPrice)
	m.Alloc(coroutineBytes + co.bytes)
	co.idle = calls{stack: make([]Value, firstStack+code.Registers), top: 1, highest: 1, frame: &co.bottom}
	co.idle.stack[0] = body
	return co
}

// Status is the answer of coroutine.status.
func (co *Coroutine) Status() string { return co.status }

// Running returns the coroutine that is running, or nil in the main program.
func (m *VM) Running() *Coroutine { return m.running }

// Resume runs a coroutine until it yields, returns or fails. The results stay valid until it is next resumed.
func (m *VM) Resume(co *Coroutine, args []Value) (results []Value, failure *Failure) {
	switch {
	case co.status != suspended:
		return nil, &Failure{Value: m.NewString("cannot resume " + co.status + " coroutine")}
	case m.nesting >= maxNesting:
		return nil, &Failure{Value: String("C stack overflow")}
	}
	m.Spend(switchPrice)
	nesting, pinned := m.nesting, m.memory.pinned
	m.nesting++
	co.resumer, co.nesting = m.running, m.nesting
	m.switchTo(co, co, resuming)
	failure = m.interpreter.Protect(func() { m.proceed(co, args) })
	m.nesting, m.memory.pinned = nesting, pinned
	if failure == yielding {
		results, co.yielded = co.yielded, nil
		m.switchTo(co.resumer, co, suspended)
		co.resumer = nil
		return results, nil
	}
	if failure == nil {
		results = m.stack[:m.top]
	}
	m.switchTo(co.resumer, co, dead)
	*co = Coroutine{status: dead, census: co.census}
	if failure != nil && failure.Fatal {
		m.interpreter.Throw(failure)
	}
	return results, failure
}

// switchTo makes next the running coroutine, by exchanging calls with the one that is resumed or left.
// The one that was running gets the status.
func (m *VM) switchTo(next, exchange *Coroutine, status string) {
	if m.running != nil {
		m.running.status = status
	}
	if next != nil {
		next.status = running
	}
	m.running = next
	to := exchange.idle
	exchange.idle = calls{m.stack, m.base, m.top, m.highest, m.frame}
	m.stack, m.base, m.top, m.highest, m.frame = to.stack, to.base, to.top, to.highest, to.frame
}

// proceed starts the running coroutine, or returns from its yield.
func (m *VM) proceed(co *Coroutine, args []Value) {
	if m.frame == &co.bottom {
		m.Push(args...)
		m.begin(0, code.All)
	} else {
		m.deliver(args, co.at, co.wanted)
	}
	m.executeUntil(&co.bottom)
}

// Yield is coroutine.yield.
func Yield(m *VM) int {
	const boundary = "attempt to yield across metamethod/C-call boundary"
	co, caller := m.running, m.frame.caller
	if co == nil || m.nesting != co.nesting {
		m.fault(boundary)
	}
	// Lua calls the iterator of a for as it does a metamethod.
	for f := caller; f != &co.bottom; f = f.caller {
		m.Charge(frameVisited, 1)
		if f.instruction().Op == code.ForCall {
			m.fault(boundary)
		}
	}
	m.Spend(errorPrice)
	co.yielded, co.at, co.wanted = m.Args(1), m.base-1, code.All
	if in := caller.instruction(); in.Op == code.Call {
		co.wanted = int(in.N)
	}
	m.frame = caller
	panic(yielding)
}

// instruction is the one that a Lua function has reached.
func (f *frame) instruction() code.Instruction { return f.function.program.chunk.Code[f.next-1] }

// allocCalls charges for growth of the stack or the frames. The main program's are bounded without
// that, but there can be any number of coroutines.
func (m *VM) allocCalls(bytes int) {
	if m.running != nil {
		m.Alloc(bytes)
		m.running.bytes += bytes
	}
}
