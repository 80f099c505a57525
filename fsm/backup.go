package fsm

import (
	"github.com/mayfly/mayfly/fsm/internal/data/dump"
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
