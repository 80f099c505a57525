// Package audit holds the commands with which tests give the nodes' checks of
// each other something to find. Only a build with the tag "faults" has any.
package audit

import (
	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/internal/engine"
)

// Family declares the commands.
var Family = &engine.Family{Group: command.Server}
