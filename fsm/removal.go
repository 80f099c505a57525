package fsm

import (
	"strconv"

	"github.com/mayfly/mayfly/fsm/internal/meta/control"
)

// EvictOp removes the keys in turn until the data is headroom bytes under
// maxmemory. It spares those that the policy in force when it is applied spares.
func EvictOp(db int, headroom int64, keys [][]byte) Op {
	args := [][]byte{[]byte(control.Evict), strconv.AppendInt(nil, headroom, 10)}
	return Op{DB: db, Args: append(args, keys...)}
}

// SetFreshHint sets the eviction hint that this node gives to new keys, until a
// snapshot replaces the state.
func (m *Machine) SetFreshHint(hint uint32) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.state.Keys.SetFreshHint(hint)
}
