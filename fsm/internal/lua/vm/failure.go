package vm

import (
	"fmt"
	"strconv"
)

// BugText is the error of a run in which Go panicked. The panic's own text could hold an
// address, which would differ from node to node.
const BugText = "the interpreter failed on this script"

// Failure is an error that ended a run or a protected call.
type Failure struct {
	Value Value
	// Line is where it was raised, or 0.
	Line int
	// Chunk names the code of that line if the run has loaded it, and is otherwise empty.
	Chunk string
	// Fatal ones cannot be caught.
	Fatal bool
}

// TryCall is CallAll, but returns the error that the call raised unless that is fatal.
func (m *VM) TryCall(fn Value, args []Value) ([]Value, *Failure) {
	m.Charge(protectedCall, 1)
	// The call is handed over in the VM, since a closure would be allocated each time.
	m.tried = attempt{fn, args}
	failure := m.protect(m.attempt)
	results := m.tried.values
	m.tried = attempt{}
	if failure != nil && failure.Fatal {
		m.interpreter.Throw(failure)
	}
	return results, failure
}

// attempt is a protected call, with its arguments before it runs and its results afterwards.
type attempt struct {
	function Value
	values   []Value
}

func (m *VM) runAttempt() {
	results := m.CallAll(m.tried.function, m.tried.values)
	m.tried.values = results
}

func (m *VM) protect(body func()) *Failure {
	frame, base, top, nesting, pinned := m.frame, m.base, m.top, m.nesting, m.memory.pinned
	failure := m.interpreter.Protect(body)
	if failure != nil {
		m.frame, m.base, m.top, m.nesting, m.memory.pinned = frame, base, top, nesting, pinned
	}
	return failure
}

// Throw raises a value as an error.
func (m *VM) Throw(v Value) { m.interpreter.Throw(m.failure(v, false)) }

func (m *VM) failure(v Value, fatal bool) *Failure {
	line, level := m.line()
	f := &Failure{Value: v, Line: line, Fatal: fatal}
	if l := m.loadedAt(level); l != nil {
		f.Chunk = l.name
	}
	return f
}

// Raise raises a library function's message, with its caller's position in front.
func (m *VM) Raise(format string, args ...any) { m.raiseAt(1, format, args) }

// fault raises an operator's message. That has a position only if Lua code itself used the operator.
func (m *VM) fault(format string, args ...any) {
	if m.AtLevelOne() { // whose operators are all functions
		m.raiseAt(1, format, args)
	}
	m.raiseAt(0, format, args)
}

func (m *VM) raiseAt(level int, format string, args []any) {
	message := m.Where(level) + fmt.Sprintf(format, args...)
	m.Charge(messageByte, len(message))
	m.Throw(m.NewString(message))
}

// Abort ends the run, whatever pcall surrounds it.
func (m *VM) Abort(format string, args ...any) {
	m.interpreter.Throw(m.failure(String(fmt.Sprintf(format, args...)), true))
}

// line returns the line of the nearest Lua function, or 0, and how many calls up that is.
func (m *VM) line() (line, level int) {
	for level := range 4 {
		if line := m.interpreter.Line(level); line > 0 {
			return line, level
		}
	}
	return 0, 0
}

// Where returns a prefix such as "user_script:3: " for the function so many calls up,
// or nothing if that is not Lua code.
func (m *VM) Where(level int) string {
	m.Charge(frameVisited, min(level, m.prices.maxFrames))
	if line := m.interpreter.Line(level); line > 0 {
		return m.chunkAt(level) + ":" + strconv.Itoa(line) + ": "
	}
	return ""
}

// Misuse raises a type error. The name is such as "local 'x'", or empty.
func (m *VM) Misuse(verb string, v Value, name string) {
	if name == "" {
		m.fault("attempt to %s a %s value", verb, v.TypeName())
	}
	m.fault("attempt to %s %s (a %s value)", verb, name, v.TypeName())
}

// MissingGlobal is the __index of the globals.
func MissingGlobal(m *VM) int {
	const format = "%s:%d: Script attempted to access nonexistent global variable '%s'"
	line, level := m.line()
	m.Throw(m.NewString(fmt.Sprintf(format, m.chunkAt(level), line, m.Text(2))))
	return 0
}
