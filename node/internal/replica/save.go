package replica

import (
	"sync/atomic"
	"time"
)

// saves is the state of the snapshots that clients ask for, of which one runs at a time.
type saves struct {
	running atomic.Bool
	// latest is in Unix seconds. As in Redis, it starts as the time of start-up.
	latest   atomic.Int64
	finished atomic.Int64
	unsaved  unsaved
}

// SaveStatus is what INFO and LASTSAVE say of snapshots.
type SaveStatus struct {
	Running, Failed bool
	// LatestUnix counts the node's own snapshots too.
	LatestUnix int64
	// Requested counts the snapshots taken for clients, and Unsaved the changes to keys that only the log holds.
	Requested, Unsaved int64
}

// BeginSave returns the function that takes a snapshot, which the caller must
// call, or nil if an earlier one has not finished.
func (r *Replica) BeginSave() func() error {
	if r.saves.running.Swap(true) {
		return nil
	}
	return func() error {
		defer r.saves.running.Store(false)
		err := r.Cluster.SnapshotNow()
		if err == nil {
			r.saves.latest.Store(time.Now().Unix())
			r.saves.finished.Add(1)
		}
		return err
	}
}

// SaveStatus describes this node's snapshots.
func (r *Replica) SaveStatus() SaveStatus {
	status := r.Cluster.Status()
	latest := max(r.saves.latest.Load(), status.LastSnapshot.Unix())
	saved := r.saves.unsaved.savedBy(status.SnapshotIndex)
	return SaveStatus{Running: r.saves.running.Load(), Failed: status.SnapshotFailing, LatestUnix: latest,
		Requested: r.saves.finished.Load(), Unsaved: r.Machine.Stats().Changes.Load() - saved}
}
