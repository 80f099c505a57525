package mirror

import "github.com/mayfly/mayfly/keyspace"

// scanKeys is how many keys a sweep looks at in one go.
const scanKeys = 2048

// sweep brings a target of unknown content into line, as the first copy does. It passes through
// the backlog the name of each key that only the target has, and then of each key of the cluster.
// The journal supplies those that change meanwhile.
//
// So it holds no snapshot open and needs no memory of its own, and a standby that is being copied
// again keeps its data until each key is replaced.
type sweep struct {
	// clusterDatabases is zero until the cluster has been asked.
	clusterDatabases int

	// ofCluster is false while the target is being scanned.
	ofCluster bool
	db        int
	cursor    string
	// end is set once the scans are over: it is the backlog's count of removed keys when they are all in.
	end  *int
	keys int64
}

// startSweep starts again from the beginning, and so needs nothing that the backlog has.
func (m *mirror) startSweep(reason string) {
	if m.sweep == nil {
		m.report("copying every key: %s", reason)
	}
	m.sweep, m.needsDefinitions = &sweep{cursor: "0"}, true
	m.backlog.remove(len(m.backlog.queue))
}

// advanceSweep feeds the backlog until it has enough for a round.
func (m *mirror) advanceSweep() error {
	s := m.sweep
	if s.clusterDatabases == 0 {
		count, err := m.source.link.countDatabases()
		if err != nil {
			return m.source.failed(err)
		}
		s.clusterDatabases = count
	}
	for scans := 0; s.end == nil && len(m.backlog.queue) < scanKeys && scans < 2*keyspace.Databases; scans++ {
		keys, next, err := m.scan()
		if err != nil {
			return err
		}
		for _, k := range keys {
			m.backlog.add(keyOf(s.db, k.text), m.place)
		}
		s.cursor = next
		if next == "0" {
			s.db++
		}
		switch {
		case s.ofCluster:
			s.keys += int64(len(keys))
			if s.db == s.clusterDatabases {
				s.end = new(m.backlog.removed + len(m.backlog.queue))
			}
		case s.db >= m.target.databases:
			s.ofCluster, s.db = true, 0
		}
	}
	if s.end != nil && m.backlog.removed >= *s.end {
		m.sweep = nil
		m.report("copied %s; interrupt (Ctrl-C or SIGTERM) to cut over", counted(s.keys, "key"))
	}
	return nil
}

func (m *mirror) scan() (keys []reply, next string, err error) {
	s := m.sweep
	if s.ofCluster {
		keys, next, err = m.source.link.scan(s.db, s.cursor)
		if err != nil {
			return nil, "", m.source.failed(err)
		}
		return keys, next, nil
	}
	keys, next, err = m.target.link.scan(s.db, s.cursor)
	if err != nil {
		return nil, "", m.target.failed(err)
	}
	if s.db < s.clusterDatabases {
		keys, err = m.source.lacking(s.db, keys)
	}
	return keys, next, err
}
