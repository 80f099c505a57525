// Package vm runs Lua so that a run is a function of its input and stops at counted limits.
//
// It has the values, the tables, the operators, an interpreter for package code, and what a
// library function needs: its arguments, errors, and a way to charge for work and memory.
// One goroutine uses a VM at a time. Programs and read-only tables may be shared by many.
//
// An error is a Go panic, which TryCall and Run recover. So is a bug: the run then fails, and
// the VM is not used again.
package vm

import (
	"math/rand/v2"
)

// MaxValues is how many values a library function may return at once.
const MaxValues = 8000

// Limits are the budget of one run. They and every charge are part of the log's meaning.
type Limits struct {
	// Work is in the units of the prices.
	Work int
	// Bytes bounds the memory that the run holds.
	Bytes int
	// OutOfWork and OutOfMemory give the errors that end it.
	OutOfWork, OutOfMemory func() string
}

// Interpreter runs Lua functions for a VM. It exists for level 1, which has another.
type Interpreter interface {
	// Bound tells of a new value of a global.
	Bound(name string, v Value)
	// Call replaces a function and its arguments, on top of the stack, by so many results, or
	// by all if that is negative.
	Call(arguments, results int)
	// Throw unwinds to the innermost Protect, which returns the failure.
	Throw(f *Failure)
	Protect(body func()) *Failure
	// Line returns the line that the function so many calls up has reached, or 0 if it is not Lua's.
	Line(level int) int
	// Reset forgets a run.
	Reset()
}

// VM runs one program at a time and keeps nothing of it afterwards: all that a
// program can reach, but for what it was given, is read-only.
type VM struct {
	// Host is for the functions that the embedder adds.
	Host any
	// Rand returns the run's generator. It is nil where chance is not allowed.
	Rand func() *rand.Rand
	// Options holds the settings that a program has changed in the libraries.
	Options map[string]int
	// Globals is _G.
	Globals *Table
	// Methods is what strings are indexed in.
	Methods *Table

	interpreter Interpreter
	prices      *priceList
	limits      Limits
	// work is what is left of limits.Work, of which outside was spent by the embedder's commands.
	work, outside int
	memory        memory

	// stack holds every function's registers or arguments. The running library function's
	// arguments lie from base to top. Nothing from highest on has been used in this run.
	stack              []Value
	base, top, highest int
	// frame is the running function's. bottom stands for the embedder.
	frame  *frame
	bottom frame
	// running is the coroutine that the stack and the frames belong to, or nil.
	running *Coroutine
	// nesting counts calls from Go back into Lua.
	nesting int
	// attempt is runAttempt, which makes the call in tried.
	attempt func()
	tried   attempt

	chunk string
	// ids holds the numbers that tostring shows.
	ids map[identity]int
	// lastField is where Next last found a field.
	lastField int
}

// New returns a VM with no globals but _G.
func New() *VM {
	m := newVM(&prices)
	m.interpreter = native{m}
	m.Bind("_G", m.Globals.Value())
	return m
}

func newVM(prices *priceList) *VM {
	m := &VM{Options: map[string]int{}, Globals: Guard(&Table{readOnly: true}), prices: prices}
	m.stack, m.frame = make([]Value, initialStack), &m.bottom
	m.attempt = m.runAttempt
	return m
}

// Bind sets a global.
func (m *VM) Bind(name string, v Value) {
	m.Globals.put(String(name), v)
	m.interpreter.Bound(name, v)
}

var guard = Library(map[string]Func{"__index": MissingGlobal}, nil)

// Guard makes it an error to read a name that the library lacks.
func Guard(library *Table) *Table {
	library.Meta = guard
	return library
}

// Run calls body with a fresh budget. The chunk's name starts the position in an error. If the
// VM is not reusable afterwards, its stacks may be in any state.
func (m *VM) Run(chunk string, limits Limits, body func()) (failure *Failure, reusable bool) {
	m.chunk, m.limits, m.work, m.outside = chunk, limits, limits.Work, 0
	m.memory.start(limits.Bytes, m.AtLevelOne())
	failure = m.protect(body)
	m.interpreter.Reset()
	m.resetStack()
	clear(m.Options)
	m.Rand, m.ids, m.lastField = nil, nil, 0
	return failure, failure == nil || !failure.Fatal
}

// Spend charges so many units of work.
func (m *VM) Spend(units int) {
	m.work -= units
	if m.work < 0 {
		m.outOfWork()
	}
}

// SpendOutside is Spend for work that the embedder has done for the program.
func (m *VM) SpendOutside(units int) {
	m.outside += units
	m.Spend(units)
}

// OwnWork is what the run has been charged so far, without the work done outside.
func (m *VM) OwnWork() int { return m.limits.Work - m.work - m.outside }

// Charge charges for n pieces of work.
func (m *VM) Charge(w Work, n int) {
	m.work -= m.prices.work[w].of(n)
	if m.work < 0 {
		m.outOfWork()
	}
}

// outOfWork stays out of line so that its callers are small enough to be inlined.
//
//go:noinline
func (m *VM) outOfWork() { m.Abort("%s", m.limits.OutOfWork()) }

// WorkLeft is what remains of the run's budget. It is negative once that is passed.
func (m *VM) WorkLeft() int { return m.work }

// Call calls a value and returns its first result.
func (m *VM) Call(fn Value, args ...Value) Value {
	m.Push(fn)
	m.Push(args...)
	m.interpreter.Call(len(args), 1)
	m.top--
	return m.stack[m.top]
}

// CallAll calls a value and returns all its results, which stay valid until the next push.
func (m *VM) CallAll(fn Value, args []Value) []Value {
	top := m.top
	m.Push(fn)
	m.Push(args...)
	m.interpreter.Call(len(args), -1)
	m.Charge(ValueMoved, m.top-top)
	return m.Pop(m.top - top)
}
