package fsm

import (
	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/internal/data/bitmaps"
	"github.com/mayfly/mayfly/fsm/internal/data/blooms"
	"github.com/mayfly/mayfly/fsm/internal/data/documents"
	"github.com/mayfly/mayfly/fsm/internal/data/dump"
	"github.com/mayfly/mayfly/fsm/internal/data/geo"
	"github.com/mayfly/mayfly/fsm/internal/data/hashes"
	"github.com/mayfly/mayfly/fsm/internal/data/hll"
	"github.com/mayfly/mayfly/fsm/internal/data/keys"
	"github.com/mayfly/mayfly/fsm/internal/data/lists"
	"github.com/mayfly/mayfly/fsm/internal/data/sets"
	"github.com/mayfly/mayfly/fsm/internal/data/sorting"
	"github.com/mayfly/mayfly/fsm/internal/data/streams"
	"github.com/mayfly/mayfly/fsm/internal/data/strs"
	"github.com/mayfly/mayfly/fsm/internal/data/zsets"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/internal/lua/script"
	"github.com/mayfly/mayfly/fsm/internal/meta/access"
	"github.com/mayfly/mayfly/fsm/internal/meta/audit"
	"github.com/mayfly/mayfly/fsm/internal/meta/control"
	"github.com/mayfly/mayfly/fsm/internal/meta/feeds"
	"github.com/mayfly/mayfly/fsm/internal/meta/once"
	"github.com/mayfly/mayfly/fsm/internal/meta/shards"
	"github.com/mayfly/mayfly/fsm/internal/meta/tx"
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
	documents.Family,
	blooms.Family,
	feeds.Family,
	feeds.Changes,
	sorting.Family,
	script.Family,
	access.Family,
	dump.Family,
	dump.Lock,
	once.Family,
	feeds.Outboxes,
	shards.Family,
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
