package replica

import (
	"sync/atomic"
	"time"
)

// saves is the state of the snapshots that clients ask for, of which one runs at a time.
type saves struct {
	running atomic.Bool
	// began is set while one runs, and took once one has ended.
	began atomic.Pointer[time.Time]
	took  atomic.Pointer[time.Duration]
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
	// RunningSeconds and LatestSeconds are the times taken by snapshots for clients, or -1 if there is none.
	RunningSeconds, LatestSeconds int64
}

// BeginSave returns the function that takes a snapshot, which the caller must
// call, or nil if an earlier one has not finished.
func (r *Replica) BeginSave() func() error {
	if r.saves.running.Swap(true) {
		return nil
	}
	began := time.Now()
	r.saves.began.Store(&began)
	return func() error {
		defer r.saves.running.Store(false)
		err := r.Cluster.SnapshotNow()
		r.saves.took.Store(new(time.Since(began)))
		r.saves.began.Store(nil)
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
	s := SaveStatus{Running: r.saves.running.Load(), Failed: status.SnapshotFailing, LatestUnix: latest,
		Requested: r.saves.finished.Load(), Unsaved: r.Machine.Stats().Changes.Load() - saved,
		RunningSeconds: -1, LatestSeconds: -1}
	if began := r.saves.began.Load(); began != nil {
		s.RunningSeconds = int64(time.Since(*began) / time.Second)
	}
	if took := r.saves.took.Load(); took != nil {
		s.LatestSeconds = int64(*took / time.Second)
	}
	return s
}
