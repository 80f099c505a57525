package replica

import (
	"sync"
	"time"

	"github.com/mayfly/mayfly/cluster"
	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/node/internal/session"
)

// maxMirrors bounds the notes that a node keeps.
const maxMirrors = 64

// Mirrors holds a note for each mirror, in which it keeps its place for its next run. Like the
// journal to which that place refers, the notes are one node's and end with its process.
type Mirrors struct {
	mu    sync.Mutex
	notes map[string]mirrorNote
}

type mirrorNote struct {
	text string
	// current is the moment up to which the mirror's target has every change.
	current time.Time
}

// Note returns the mirror's note, which is empty if it has left none.
func (ms *Mirrors) Note(name string) string {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	return ms.notes[name].text
}

// Set replaces the mirror's note, and reports whether there was room.
func (ms *Mirrors) Set(name, text string, lag time.Duration) bool {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	if _, known := ms.notes[name]; !known && len(ms.notes) == maxMirrors {
		return false
	}
	if ms.notes == nil {
		ms.notes = map[string]mirrorNote{}
	}
	ms.notes[name] = mirrorNote{text, time.Now().Add(-lag)}
	return true
}

// Forget drops the mirror's note, and returns how many are left.
func (ms *Mirrors) Forget(name string) (left int) {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	delete(ms.notes, name)
	return len(ms.notes)
}

// Lag is that of the slowest mirror, as far as this node knows, or zero if there is none.
func (ms *Mirrors) Lag() (lag time.Duration) {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	for _, note := range ms.notes {
		lag = max(lag, time.Since(note.current))
	}
	return lag
}

// KeepJournal has this node record changes for mirrors.
func (r *Replica) KeepJournal(deadline time.Time) error {
	keep := func() bool { return r.Machine.KeepJournal(keyspace.Millis(r.Cluster.Now())) }
	if keep() {
		return nil
	}
	// No entry has followed the node's snapshot, and any will do.
	if r.Cluster.Propose(&cluster.Proposal{Payload: fsm.AppendPayload(nil)}, deadline) != nil || !keep() {
		return session.ErrDown
	}
	return nil
}
