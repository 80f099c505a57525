// Package audit holds the commands by which nodes compare their states.
package audit

import (
	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/internal/engine"
)

// Family declares the commands.
var Family = &engine.Family{Group: command.Server}
