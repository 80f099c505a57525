// Package vm is the sandbox: gopher-lua's parser, compiler and interpreter, set
// up so that a run is a function of its input and stops at counted limits.
//
// The interpreter counts nothing but lets a context see each instruction, and
// some of its instructions take unbounded time or memory. Compile turns those
// into calls of this package's functions, which charge for what they do. Tables
// are this package's too: the interpreter's own would allocate a gigabyte for
// t[6e7] = 1, and cannot be made read-only.
package vm

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"

	lua "github.com/yuin/gopher-lua"
)

// The limits of one run. They and every charge are part of the log's meaning.
const (
	// MaxSteps counts instructions, and other work at what it costs in them.
	MaxSteps = 20_000_000
	// MaxBytes counts all that a run allocates: when the collector frees
	// something differs from node to node.
	MaxBytes = 128 << 20
	// MaxValues is how many values a function may return at once.
	MaxValues = 8000

	maxFrames    = 4000
	maxRegisters = 1 << 17
	maxNesting   = 200 // of calls from Go back into Lua
	bytesPerStep = 64
)

// Value is a Lua value. A table is a *Table.
type Value = lua.LValue

// Failure is an error that ended a run or a protected call.
type Failure struct {
	Value Value
	// Line is where it was raised, or 0.
	Line int
	// fatal ones cannot be caught.
	fatal bool
}

// VM runs one program at a time and keeps nothing of it afterwards: all that a
// program can reach, but for what it was given, is read-only.
type VM struct {
	// Context makes a VM the interpreter's context. Only Done is ever called.
	context.Context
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

	state        *lua.LState
	steps, bytes int
	nesting      int
	chunk        string
	function     string // the library function being run
	ids          map[Value]int
	// open holds the captured variables that may still be on the stack, and
	// held their values when the last error was raised.
	open    []*lua.Upvalue
	held    []Value
	failure *Failure
}

// New returns a VM with no globals.
func New() *VM {
	m := &VM{Context: context.Background(), Options: map[string]int{}, ids: map[Value]int{}, Globals: &Table{readOnly: true}}
	m.state = lua.NewState(lua.Options{SkipOpenLibs: true, CallStackSize: maxFrames,
		RegistrySize: 1024, RegistryMaxSize: maxRegisters, RegistryGrowStep: 8192})
	m.state.SetContext(m)
	for _, sample := range []Value{lua.LNil, lua.LTrue, lua.LNumber(0), lua.LString(""), &Table{}, &lua.LFunction{}} {
		m.state.SetMetatable(sample, operators)
	}
	m.state.Env.Metatable, m.Globals.Meta = missingGlobals, guardedGlobals
	m.Bind("_G", m.Globals)
	return m
}

// Bind sets a global.
func (m *VM) Bind(name string, v Value) {
	m.state.Env.RawSetString(name, v)
	m.Globals.put(lua.LString(name), v)
}

// Guard makes it an error to read a name that the library lacks.
func Guard(library *Table) *Table {
	library.Meta = guardedGlobals
	return library
}

// Done is called before each instruction. Every return walks the list of
// captured variables, so a long list makes instructions dearer.
func (m *VM) Done() <-chan struct{} {
	m.Step(1 + len(m.open)>>7)
	return nil
}

// Step charges for work.
func (m *VM) Step(n int) {
	m.steps -= n
	if m.steps < 0 {
		m.outOfSteps()
	}
}

func (m *VM) outOfSteps() { m.Abort("Script exceeded the limit of %d steps", MaxSteps) }

// Scan charges for copying, comparing or hashing n bytes.
func (m *VM) Scan(n int) { m.Step(n / bytesPerStep) }

// Alloc charges for n bytes that are about to be allocated.
func (m *VM) Alloc(n int) {
	m.bytes -= n
	if m.bytes < 0 || n < 0 {
		m.Abort("Script exceeded the limit of %d MiB of allocated memory", MaxBytes>>20)
	}
	m.Scan(n)
}

// BytesLeft is how much may still be allocated.
func (m *VM) BytesLeft() int { return m.bytes }

// Run calls body with a fresh budget. If the VM is not reusable afterwards, its
// stacks may be in any state.
func (m *VM) Run(chunk string, body func()) (failure *Failure, reusable bool) {
	m.chunk, m.steps, m.bytes, m.nesting = chunk, MaxSteps, MaxBytes, 0
	failure = m.protect(body)
	m.state.SetTop(0)
	clear(m.Options)
	clear(m.open)
	m.open, m.held, m.Rand = m.open[:0], nil, nil
	if len(m.ids) > 0 {
		m.ids = map[Value]int{}
	}
	return failure, failure == nil || !failure.fatal
}

// Try calls body, and returns the error that it raised unless that is fatal.
func (m *VM) Try(body func()) *Failure {
	m.Step(10)
	failure := m.protect(body)
	if failure != nil && failure.fatal {
		m.throw(failure)
	}
	return failure
}

var trampoline = &lua.LFunction{IsG: true, GFunction: func(l *lua.LState) int {
	l.Get(1).(action)()
	return 0
}}

// action carries Go code across the Lua stack.
type action func()

func (action) String() string       { return "action" }
func (action) Type() lua.LValueType { return lua.LTUserData }

func (m *VM) protect(body func()) *Failure {
	nesting := m.nesting
	m.state.Push(trampoline)
	m.state.Push(action(body))
	err := m.state.PCall(1, 0, nil)
	if err == nil {
		return nil
	}
	failure := m.failure
	m.nesting, m.failure = nesting, nil
	if failure == nil {
		return foreign(err)
	}
	if !failure.fatal {
		m.closeAbandoned()
	}
	return failure
}

// closeAbandoned gives closures that outlive an error their variables. The
// interpreter unwinds without closing them, so a return from an empty function
// closes those above the stack's top, and their values are put back.
func (m *VM) closeAbandoned() {
	m.state.Push(emptyFunction)
	m.state.Call(0, 0)
	for i, v := range m.held {
		if m.open[i].IsClosed() {
			m.open[i].SetValue(v)
		}
	}
}

// Throw raises a value as an error.
func (m *VM) Throw(v Value) {
	m.Step(300 + 30*m.nesting + len(m.open))
	m.open, m.held = slices.DeleteFunc(m.open, (*lua.Upvalue).IsClosed), m.held[:0]
	for _, variable := range m.open {
		m.held = append(m.held, variable.Value())
	}
	m.throw(&Failure{Value: v, Line: m.line()})
}

// throw passes by the interpreter's own way to raise, which closes the captured
// variables of every frame, even of those that go on after a pcall.
func (m *VM) throw(f *Failure) {
	m.failure = f
	panic(&lua.ApiError{Type: lua.ApiErrorRun, Object: lua.LNil, StackTrace: "-"})
}

// Raise raises a message, with the caller's position in front.
func (m *VM) Raise(format string, args ...any) {
	m.Throw(m.NewString(m.Where(1) + fmt.Sprintf(format, args...)))
}

// Abort ends the run, whatever pcall surrounds it.
func (m *VM) Abort(format string, args ...any) {
	m.throw(&Failure{Value: lua.LString(fmt.Sprintf(format, args...)), Line: m.line(), fatal: true})
}

// Call calls a value and returns its first result.
func (m *VM) Call(fn Value, args ...Value) Value {
	m.invoke(fn, args, 1)
	result := m.state.Get(-1)
	m.state.Pop(1)
	return result
}

// CallAll calls a value and returns all its results.
func (m *VM) CallAll(fn Value, args []Value) []Value {
	top := m.state.GetTop()
	m.invoke(fn, args, lua.MultRet)
	results := m.Args(top + 1)
	m.state.SetTop(top)
	return results
}

func (m *VM) invoke(fn Value, args []Value, results int) {
	m.nesting++
	if m.nesting > maxNesting {
		m.Abort(stackOverflow)
	}
	m.Step(4 + len(args))
	m.state.Push(fn)
	for _, arg := range args {
		m.state.Push(arg)
	}
	m.state.Call(len(args), results)
	m.nesting--
}

// Load returns the program as a function.
func (m *VM) Load(p *Program) Value { return &lua.LFunction{Env: m.state.Env, Proto: p.proto} }
