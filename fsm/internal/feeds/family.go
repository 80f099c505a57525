// Package feeds holds the expiry feeds.
package feeds

import (
	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/internal/engine"
)

// Family declares the commands.
var Family = &engine.Family{Group: command.Stream}
