package mirror

import (
	"slices"

	"github.com/mayfly/mayfly/fsm/shard"
	"github.com/mayfly/mayfly/keyspace"
)

// scanKeys is how many keys a sweep looks at in one go.
const scanKeys = 2048

// sweep brings a target of unknown content into line, as the first copy does. It passes through
// the backlog the name of each key that only the target has, and then of each key of the cluster.
// The journal supplies those that change meanwhile.
//
// So it holds no snapshot open and needs no memory of its own, and a standby that is being copied
// again keeps its data until each key is replaced.
type sweep struct {
	// slots are those whose keys it copies.
	slots shard.Set
	// clusterDatabases is zero until the cluster has been asked.
	clusterDatabases int

	// ofCluster is false while the target is being scanned.
	ofCluster bool
	db        int
	cursor    string
	// scanned is set once the scans are over.
	scanned bool
	keys    int64
}

// startSweep starts again from the beginning, and so needs nothing that the backlog has.
func (m *mirror) startSweep(reason string) {
	if m.sweep == nil {
		m.report("copying every key: %s", reason)
	}
	m.sweep, m.unswept, m.needsDefinitions = &sweep{slots: shard.AllSlots(), cursor: "0"}, shard.Set{}, true
	for _, l := range m.lanes {
		l.backlog.remove(len(l.backlog.queue))
	}
}

// sweepSlots has some slots swept. A sweep that has begun goes on, or a long series of moves would never let one end.
func (m *mirror) sweepSlots(slots shard.Set) {
	if m.sweep != nil && m.sweep.clusterDatabases == 0 {
		m.sweep.slots = m.sweep.slots.With(slots)
	} else {
		m.unswept = m.unswept.With(slots)
	}
}

func (m *mirror) startUnswept() {
	if m.sweep == nil && !m.unswept.Empty() {
		m.report("copying the keys of %s, which no journal covers", counted(int64(m.unswept.Len()), "slot"))
		m.sweep, m.unswept = &sweep{slots: m.unswept, cursor: "0"}, shard.Set{}
	}
}

// sweeping reports whether a sweep is under way or called for.
func (m *mirror) sweeping() bool {
	return m.sweep != nil || !m.unswept.Empty() || slices.ContainsFunc(m.lanes, func(l *lane) bool { return l.lost })
}

// advanceSweep feeds the backlogs until one has enough for a round.
func (m *mirror) advanceSweep() error {
	s, source := m.sweep, m.main().source
	if s.clusterDatabases == 0 {
		count, err := source.link.countDatabases()
		if err != nil {
			return source.failed(err)
		}
		s.clusterDatabases = count
	}
	fed := func(l *lane) bool { return len(l.backlog.queue) >= scanKeys }
	for scans := 0; !s.scanned && !slices.ContainsFunc(m.lanes, fed) && scans < 2*keyspace.Databases; scans++ {
		keys, next, err := m.scan()
		if err != nil {
			return err
		}
		for _, k := range keys {
			m.want(keyOf(s.db, k.text))
		}
		s.cursor = next
		if next == "0" {
			s.db++
		}
		switch {
		case s.ofCluster:
			s.keys += int64(len(keys))
			s.scanned = s.db == s.clusterDatabases
		case s.db >= m.target.databases:
			s.ofCluster, s.db = true, 0
		}
		for _, l := range m.lanes {
			l.sweptAt = l.backlog.removed + len(l.backlog.queue)
		}
	}
	if s.scanned && !slices.ContainsFunc(m.lanes, func(l *lane) bool { return l.backlog.removed < l.sweptAt }) {
		m.sweep = nil
		m.report("copied %s; interrupt (Ctrl-C or SIGTERM) to cut over", counted(s.keys, "key"))
	}
	return nil
}

// pick leaves out the keys of other slots.
func (s *sweep) pick(keys []reply) []reply {
	return slices.DeleteFunc(keys, func(k reply) bool { return !s.slots.Has(shard.Slot(k.text)) })
}

func (m *mirror) scan() (keys []reply, next string, err error) {
	s, source := m.sweep, m.main().source
	if s.ofCluster {
		keys, next, err = source.link.scan(s.db, s.cursor)
		if err != nil {
			return nil, "", source.failed(err)
		}
		return s.pick(keys), next, nil
	}
	keys, next, err = m.target.link.scan(s.db, s.cursor)
	if err != nil {
		return nil, "", m.target.failed(err)
	}
	keys = s.pick(keys)
	if s.db < s.clusterDatabases {
		keys, err = source.lacking(s.db, keys)
	}
	return keys, next, err
}
