package vm

import (
	"errors"
	"fmt"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

const stackOverflow = "stack overflow"

// foreign describes an error that this package did not raise: the interpreter
// ran out of stack, or Go panicked. A panic's text could hold an address, so
// it is left out.
func foreign(err error) *Failure {
	text := "the interpreter failed on this script"
	var api *lua.ApiError
	if errors.As(err, &api) && strings.HasSuffix(api.Object.String(), " overflow") {
		text = stackOverflow
	}
	return &Failure{Value: lua.LString(text), fatal: true}
}

// lineAt returns the line that a frame has reached, or 0 if it is not Lua's.
func (m *VM) lineAt(level int) int {
	frame, ok := m.state.GetStack(level)
	if !ok {
		return 0
	}
	if _, err := m.state.GetInfo("l", frame, nil); err != nil {
		return 0
	}
	return max(frame.CurrentLine, 0)
}

// line returns the line of the nearest Lua frame, or 0.
func (m *VM) line() int {
	for level := range 4 {
		if line := m.lineAt(level); line > 0 {
			return line
		}
	}
	return 0
}

// Where returns a prefix such as "user_script:3: " for the caller at the level,
// or nothing if that is not Lua code.
func (m *VM) Where(level int) string {
	m.Step(min(level, maxFrames))
	if line := m.lineAt(level); line > 0 {
		return fmt.Sprintf("%s:%d: ", m.chunk, line)
	}
	return ""
}
