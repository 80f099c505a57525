package history

import (
	"time"

	"github.com/mayfly/mayfly/node/internal/observe/alerts"
)

// moveWatch remembers when the number of slots to move last changed.
type moveWatch struct {
	slots     int
	changedMs int64
}

// addShards adds what this node knows of the other shards.
func (w *watch) addShards(f *alerts.Facts) {
	if w.node.Router.Sharded() {
		f.Shard = w.node.Router.Shard()
	}
	for _, s := range w.node.Router.Shards()[1:] {
		if !s.Up {
			f.ShardsDown = append(f.ShardsDown, s.Name)
		}
	}
	if slots := w.node.SlotsToMove(); slots != w.move.slots || slots == 0 {
		w.move = moveWatch{slots, f.NowMs}
	}
	f.MoveIdle = time.Duration(f.NowMs-w.move.changedMs) * time.Millisecond
}
