package dump

import (
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/rdb"
)

// readPayload reads a payload by the rules of the cluster's level.
func readPayload(c *engine.Call, payload []byte, visit func(piece *rdb.Value, first bool) error) error {
	if c.AtLevelOne() {
		return rdb.ReadPayloadAtLevelOne(payload, visit)
	}
	return rdb.ReadMeteredPayload(c.Meter(), payload, visit)
}
