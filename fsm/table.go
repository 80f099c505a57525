package fsm

import (
	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/internal/control"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/internal/keys"
	"github.com/mayfly/mayfly/fsm/internal/strs"
	"github.com/mayfly/mayfly/fsm/internal/tx"
)

var catalog = engine.NewCatalog(
	control.Settings,
	control.Removal,
	control.Publishing,
	tx.Family,
	keys.Family,
	strs.Family,
)

// Commands returns the specs of the commands that the state machine runs,
// internal ones included.
func Commands() []command.Spec {
	var specs []command.Spec
	for _, row := range catalog.Rows() {
		specs = append(specs, row.Spec)
	}
	return specs
}
