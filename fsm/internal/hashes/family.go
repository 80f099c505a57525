// Package hashes holds the hash commands.
package hashes

import (
	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/internal/engine"
)

// Family declares the commands.
var Family = &engine.Family{Group: command.Hash}
