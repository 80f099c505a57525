package fsm

import (
	"github.com/mayfly/mayfly/fsm/internal/data/dump"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/keyspace"
)

// Backup is the data at one moment, to be written as an RDB file.
type Backup = dump.Backup

// Backup returns the data that is alive at the later of now and log time. The
// caller releases it. While a snapshot is being restored there is none.
func (m *Machine) Backup(now keyspace.Millis) (*Backup, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.loading {
		return nil, false
	}
	return dump.Freeze(m.state, max(now, m.state.Time)), true
}

// Import describes an import that keeps other writes and backups out.
type Import = dump.Import

// Import returns the import that does so now, or nil.
func (m *Machine) Import() (found *Import) {
	m.reading(0, func(step *engine.Step) { found = dump.Locking(step.State) })
	return found
}
