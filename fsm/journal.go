package fsm

import (
	"github.com/mayfly/mayfly/fsm/internal/meta/journal"
	"github.com/mayfly/mayfly/keyspace"
)

// The journal's types that the node needs, to feed a mirror.
type (
	// ChangeRequest asks for the changes that have followed an entry.
	ChangeRequest = journal.Request
	// WantedKey is a key whose value a ChangeRequest asks for.
	WantedKey = journal.Key
	// Changes is the answer.
	Changes = journal.Round
)

// journalLease is how long a journal is kept after it was last asked for.
const journalLease = 10 * 60 * 1000

// journal returns nil if there is none. It needs the lock.
func (m *Machine) journal() *journal.Journal {
	j, _ := m.state.Tap.(*journal.Journal)
	return j
}

func (m *Machine) enter(index uint64) {
	m.index = index
	switch j := m.journal(); {
	case j == nil:
	case j.Until < m.state.Time:
		m.state.Tap = nil
	default:
		j.Enter(index)
	}
}

// KeepJournal has this node record changes from now on, or for longer if it does already. It
// returns false if the machine does not know its place in the log, which the next entry tells it.
func (m *Machine) KeepJournal(now keyspace.Millis) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.index == 0 {
		return false
	}
	if m.journal() == nil {
		m.state.Tap = journal.New(m.index)
	}
	m.journal().Until = max(now, m.state.Time) + journalLease
	return true
}

// DropJournal frees the journal.
func (m *Machine) DropJournal() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.state.Tap = nil
}

// Changes returns what has changed, with values as they are at the later of now and log time. It
// returns nil if there is no journal.
func (m *Machine) Changes(request ChangeRequest, now keyspace.Millis) *Changes {
	round := journal.NewRound(request)
	// Most of the gathering is done between the two locks, while writes go on.
	var unread journal.Unread
	m.mu.RLock()
	j := m.journal()
	if j != nil {
		unread = round.Unread(j)
	}
	m.mu.RUnlock()
	round.Gather(unread)

	m.mu.Lock()
	defer m.mu.Unlock()
	if j == nil || j != m.journal() {
		return nil
	}
	round.Capture(j, m.state, max(now, m.state.Time))
	return round
}
