// Package access holds the replicated users.
package access

import (
	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/internal/engine"
)

// Family declares the commands.
var Family = &engine.Family{Group: command.Server}
