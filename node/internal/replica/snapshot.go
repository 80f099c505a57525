package replica

import (
	"time"

	"github.com/mayfly/mayfly/cluster"
	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/keyspace"
)

// While a snapshot is written, the records that writes replace are kept for it. Past the cap each of this node's
// batches of writes waits before it is proposed, and the snapshot gains ground. Applying never waits: reads and the
// other nodes' writes would wait with it.
const (
	leastCopyCap = 128 << 20
	// leastLimitedCopyCap takes its place under maxmemory, where memory is to stay near that limit.
	leastLimitedCopyCap = 16 << 20
	copyPause           = 5 * time.Millisecond
)

func (r *Replica) yieldToSnapshots() {
	if r.snapshots.Load() > 0 && r.copiesPass(1) {
		time.Sleep(copyPause)
	}
}

// copiesPass reports whether the records kept for snapshots take more than one part in n of the cap.
func (r *Replica) copiesPass(n int64) (over bool) {
	limit := r.Settings().MaxMemory
	r.Machine.Inspect(func(keys *keyspace.Keyspace, _ keyspace.Millis) {
		most := max(leastCopyCap, keys.Used()/4)
		if limit > 0 {
			most = min(most, max(leastLimitedCopyCap, limit/8))
		}
		over = keys.Copied() > most/n
	})
	return over
}

func (m machine) Snapshot() cluster.Snapshot {
	m.snapshots.Add(1)
	m.saves.unsaved.mark(m.appliedIndex, m.Machine.Stats().Changes.Load())
	return snapshot{m.Machine.Freeze(), m.Replica}
}

type snapshot struct {
	*fsm.Frozen
	of *Replica
}

// Urgent has the save stop resting well before writers are slowed.
func (s snapshot) Urgent() bool { return s.of.copiesPass(4) }

func (s snapshot) Release() {
	s.Frozen.Release()
	s.of.snapshots.Add(-1)
}
