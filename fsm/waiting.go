package fsm

import (
	"math"

	"github.com/mayfly/mayfly/fsm/internal/engine"
)

// Available is Ready with a number: how many elements the key has for a blocked command.
// It is 1 for a command that is ready and cannot tell.
func (m *Machine) Available(db int, w *Wait, key []byte) (n int) {
	m.reading(0, func(step *engine.Step) {
		c := step.Reader(db)
		switch {
		case !step.Serves(db, key):
			n = math.MaxInt // every waiter must follow the key to its new shard
		case !w.Ready(c, key):
		case w.Len == nil:
			n = 1
		default:
			n = w.Len(c, key)
		}
	})
	return n
}
