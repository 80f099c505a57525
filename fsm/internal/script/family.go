// Package script holds Lua scripts and functions.
package script

import (
	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/internal/engine"
)

// Family declares the commands.
var Family = &engine.Family{Group: command.Scripting}
