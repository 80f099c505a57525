// Package level1 runs scripts as level 1 did: for the replay of old logs, for a cluster that
// still has a node of the first release, and for stored sources that only it compiles.
//
// Its results, its mistakes and its count of steps are frozen. Nothing here may be corrected,
// except where the first release died or hung, since no node got past such an entry.
//
// gopher-lua parses, compiles and interprets. It counts nothing but lets a context see each
// instruction, and some of its instructions take unbounded time or memory, so Compile rewrites
// those into calls of primitives that charge. Tables, operators and libraries are package vm's,
// at level 1's prices. Values are converted as they pass between the two.
package level1

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"github.com/mayfly/mayfly/fsm/internal/lua/vm"
)

// The limits of one run.
const (
	// MaxSteps counts instructions, and other work at what it costs in them.
	MaxSteps = 20_000_000
	// maxBytes counts all that a run allocates, freed or not.
	maxBytes     = 128 << 20
	maxFrames    = 4000
	maxRegisters = 1 << 17
	maxNesting   = 200 // of calls from Go back into Lua

	stackOverflow = "stack overflow"
)

// Limits are those of a run that has so many of its steps to use.
func Limits(steps int) vm.Limits {
	return vm.Limits{
		Work: steps, Bytes: maxBytes,
		OutOfWork: func() string { return fmt.Sprintf("Script exceeded the limit of %d steps", MaxSteps) },
		OutOfMemory: func() string {
			return fmt.Sprintf("Script exceeded the limit of %d MiB of allocated memory", maxBytes>>20)
		},
	}
}

// interpreter is gopher-lua as a vm.Interpreter.
type interpreter struct {
	// Context makes it the state's context. Only Done is ever called.
	context.Context
	m       *vm.VM
	state   *lua.LState
	nesting int
	// protected counts the calls of Protect under way.
	protected int
	// open holds the captured variables that may still be on the stack, and
	// held their values when the last error was raised.
	open    []*lua.Upvalue
	held    []lua.LValue
	failure *vm.Failure
	// wrappers holds the library functions as gopher-lua sees them, and wrapped leads back.
	wrappers map[*vm.Function]*lua.LFunction
	wrapped  map[*lua.LFunction]*vm.Function
}

// New returns a VM with no globals but _G.
func New() *vm.VM {
	return vm.NewAtLevelOne(func(m *vm.VM) vm.Interpreter {
		in := &interpreter{Context: context.Background(), m: m}
		in.wrappers, in.wrapped = map[*vm.Function]*lua.LFunction{}, map[*lua.LFunction]*vm.Function{}
		in.state = lua.NewState(lua.Options{SkipOpenLibs: true, CallStackSize: maxFrames,
			RegistrySize: 1024, RegistryMaxSize: maxRegisters, RegistryGrowStep: 8192})
		in.state.SetContext(in)
		samples := []lua.LValue{lua.LNil, lua.LTrue, lua.LNumber(0), lua.LString(""), &table{}, &lua.LFunction{}}
		for _, sample := range samples {
			in.state.SetMetatable(sample, operators)
		}
		in.state.Env.Metatable = missingGlobals
		return in
	})
}

// Done is called before each instruction. Every return walks the list of
// captured variables, so a long list makes instructions dearer.
func (in *interpreter) Done() <-chan struct{} {
	in.m.Spend(1 + len(in.open)>>7)
	return nil
}

func (in *interpreter) Bound(name string, v vm.Value) { in.state.Env.RawSetString(name, in.lower(v)) }

func (in *interpreter) Reset() {
	clear(in.open)
	in.open, in.held = in.open[:0], nil
	if in.protected == 0 {
		in.state.SetTop(0)
	}
	if len(in.wrappers) > keptWrappers {
		in.forgetWrappers()
	}
}

func (in *interpreter) Call(arguments, results int) {
	values := in.m.Pop(arguments + 1)
	in.nesting++
	if in.nesting > maxNesting {
		in.m.Abort(stackOverflow)
	}
	in.m.Spend(4 + arguments)
	top := in.state.GetTop()
	in.push(values...)
	in.state.Call(arguments, results)
	if results == 1 {
		in.m.Push(in.arg(-1))
		in.state.Pop(1)
	} else {
		for i := top + 1; i <= in.state.GetTop(); i++ {
			in.m.Push(in.arg(i))
		}
		in.state.SetTop(top)
	}
	in.nesting--
}

var trampoline = &lua.LFunction{IsG: true, GFunction: func(l *lua.LState) int {
	l.Get(1).(action)()
	return 0
}}

// action carries Go code across the Lua stack.
type action func()

func (action) String() string       { return "action" }
func (action) Type() lua.LValueType { return lua.LTUserData }

func (in *interpreter) Protect(body func()) (failure *vm.Failure) {
	nesting, protected := in.nesting, in.protected
	if protected == 0 {
		// Miscompiled code can make PCall panic within its own handler for panics.
		defer func() {
			if recover() != nil {
				failure = &vm.Failure{Value: vm.String(vm.BugText), Fatal: true}
			}
		}()
	}
	in.protected++
	in.state.Push(trampoline)
	in.state.Push(action(body))
	err := in.state.PCall(1, 0, nil)
	in.protected = protected
	if err == nil {
		return nil
	}
	failure = in.failure
	in.nesting, in.failure = nesting, nil
	if failure == nil {
		return foreign(err)
	}
	if !failure.Fatal {
		in.closeAbandoned()
	}
	return failure
}

// foreign describes an error that the VM did not raise: gopher-lua ran out of stack, or Go panicked.
func foreign(err error) *vm.Failure {
	text := vm.BugText
	var api *lua.ApiError
	if errors.As(err, &api) && strings.HasSuffix(api.Object.String(), " overflow") {
		text = stackOverflow
	}
	return &vm.Failure{Value: vm.String(text), Fatal: true}
}

// closeAbandoned gives closures that outlive an error their variables. gopher-lua
// unwinds without closing them, so a return from an empty function
// closes those above the stack's top, and their values are put back.
func (in *interpreter) closeAbandoned() {
	in.state.Push(emptyFunction)
	in.state.Call(0, 0)
	for i, v := range in.held {
		if in.open[i].IsClosed() {
			in.open[i].SetValue(v)
		}
	}
}

// Throw passes by gopher-lua's own way to raise, which closes the captured
// variables of every frame, even of those that go on after a pcall.
func (in *interpreter) Throw(f *vm.Failure) {
	if !f.Fatal {
		in.m.Spend(300 + 30*in.nesting + len(in.open))
		in.open, in.held = slices.DeleteFunc(in.open, (*lua.Upvalue).IsClosed), in.held[:0]
		for _, variable := range in.open {
			in.held = append(in.held, variable.Value())
		}
	}
	in.failure = f
	panic(&lua.ApiError{Type: lua.ApiErrorRun, Object: lua.LNil, StackTrace: "-"})
}

func (in *interpreter) Line(level int) int {
	frame, ok := in.state.GetStack(level)
	if !ok {
		return 0
	}
	if _, err := in.state.GetInfo("l", frame, nil); err != nil {
		return 0
	}
	return max(frame.CurrentLine, 0)
}
