package fsm

import (
	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/internal/access"
	"github.com/mayfly/mayfly/fsm/internal/audit"
	"github.com/mayfly/mayfly/fsm/internal/bitmaps"
	"github.com/mayfly/mayfly/fsm/internal/control"
	"github.com/mayfly/mayfly/fsm/internal/dump"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/internal/feeds"
	"github.com/mayfly/mayfly/fsm/internal/geo"
	"github.com/mayfly/mayfly/fsm/internal/hashes"
	"github.com/mayfly/mayfly/fsm/internal/hll"
	"github.com/mayfly/mayfly/fsm/internal/keys"
	"github.com/mayfly/mayfly/fsm/internal/lists"
	"github.com/mayfly/mayfly/fsm/internal/script"
	"github.com/mayfly/mayfly/fsm/internal/sets"
	"github.com/mayfly/mayfly/fsm/internal/sorting"
	"github.com/mayfly/mayfly/fsm/internal/streams"
	"github.com/mayfly/mayfly/fsm/internal/strs"
	"github.com/mayfly/mayfly/fsm/internal/tx"
	"github.com/mayfly/mayfly/fsm/internal/zsets"
)

var catalog = engine.NewCatalog(
	control.Settings,
	control.Removal,
	control.Publishing,
	tx.Family,
	keys.Family,
	strs.Family,
	audit.Family,
	hashes.Family,
	lists.Family,
	sets.Family,
	zsets.Family,
	streams.Family,
	bitmaps.Family,
	hll.Family,
	geo.Family,
	feeds.Family,
	sorting.Family,
	script.Family,
	access.Family,
	dump.Family,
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
