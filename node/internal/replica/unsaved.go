package replica

import "sync"

// unsaved works out how many changes the latest snapshot lacks. The state is frozen for audits too, and a
// snapshot may fail. So each freeze leaves a mark, which counts once a stored snapshot has reached its index.
type unsaved struct {
	mu sync.Mutex
	// saved is the count of changes in the latest snapshot, and marks are the later freezes, oldest first.
	saved int64
	marks []freezeMark
}

type freezeMark struct {
	index   uint64
	changes int64
}

func (u *unsaved) mark(index uint64, changes int64) {
	const mostMarks = 1024 // many hours of audits
	u.mu.Lock()
	defer u.mu.Unlock()
	u.marks = append(u.marks[max(len(u.marks)-mostMarks, 0):], freezeMark{index, changes})
}

// restored follows the loading of a snapshot, which lacks nothing.
func (u *unsaved) restored(changes int64) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.saved, u.marks = changes, nil
}

// savedBy returns the count of changes that the snapshot at an index holds.
func (u *unsaved) savedBy(snapshotIndex uint64) int64 {
	u.mu.Lock()
	defer u.mu.Unlock()
	for len(u.marks) > 0 && u.marks[0].index <= snapshotIndex {
		u.saved, u.marks = u.marks[0].changes, u.marks[1:]
	}
	return u.saved
}
