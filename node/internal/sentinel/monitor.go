package sentinel

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"github.com/mayfly/mayfly/cluster"
)

const (
	// probeInterval is the pause between rounds of probes, and quickInterval that while a choice may be due.
	probeInterval = 250 * time.Millisecond
	quickInterval = 25 * time.Millisecond
	// A member is down once it has missed maxMisses probes in a row. They are counted, not timed,
	// so that a node which was itself frozen blames nobody.
	probeTimeout = time.Second
	maxMisses    = 3
	// cutOffAfter is how long a node may know of no leader and still call itself well.
	cutOffAfter = 3 * time.Second
)

// Cluster is what a Monitor needs of its node.
type Cluster struct {
	Status func() cluster.Status
	// CaughtUp reports whether the node's copy may be served.
	CaughtUp func() bool
	// Ask returns what another member's Monitor.Answer does, or nothing if its build has none.
	Ask func(ctx context.Context, memberID string, msg []byte) ([]byte, error)
}

// choice names the master. Of two choices the later one holds.
type choice struct {
	Epoch uint64 `json:"epoch"`
	ID    string `json:"id"`
}

func (c choice) after(other choice) bool {
	return c.Epoch > other.Epoch || (c.Epoch == other.Epoch && c.ID > other.ID)
}

type state string

const (
	serving  state = "serving"
	unwell   state = "unwell"
	stopping state = "stopping"
)

// report is both a probe and its answer.
type report struct {
	From        string `json:"from"`
	State       state  `json:"state"`
	Choice      choice `json:"choice"`
	ReplicaAddr string `json:"replica,omitempty"`
}

// peer is the latest news of another member.
type peer struct {
	report
	misses int
	// oldBuild is set for a member that names the leader, whatever the others have chosen.
	oldBuild bool
}

// Monitor agrees with those of the other nodes on which node to call the master. Every node
// has one. They probe each other only in a cluster that has a Sentinel port.
type Monitor struct {
	node        Cluster
	replicaAddr string

	mu         sync.Mutex // guards what follows
	choice     choice
	peers      map[string]peer
	stopping   bool
	leaderSeen time.Time
	news       chan struct{} // closed and replaced when any of the above may have changed
}

// NewMonitor returns a monitor that has named nobody. replicaAddr is the node's read-only port, or empty.
func NewMonitor(node Cluster, replicaAddr string) *Monitor {
	return &Monitor{node: node, replicaAddr: replicaAddr, peers: map[string]peer{}, news: make(chan struct{})}
}

// Run probes and chooses until ctx ends.
func (m *Monitor) Run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(m.round(ctx)):
		}
	}
}

// round returns the pause before the next.
func (m *Monitor) round(ctx context.Context) time.Duration {
	hasPort := func(member cluster.Member) bool { return member.Meta.SentinelAddr != "" }
	if !slices.ContainsFunc(m.node.Status().Members, hasPort) {
		m.mu.Lock()
		defer m.mu.Unlock()
		clear(m.peers) // nothing would keep the news fresh
		return probeInterval
	}
	m.probeAll(ctx)
	status := m.node.Status()
	m.mu.Lock()
	defer m.mu.Unlock()
	defer m.announce()
	if status.LeaderID == "" {
		return probeInterval
	}
	m.leaderSeen = time.Now()
	if m.shouldNameLeader(&status) {
		m.choice = choice{m.choice.Epoch + 1, status.LeaderID}
		return 0
	}
	if misses := m.peers[m.choice.ID].misses; m.choice.ID == "" || (misses > 0 && misses < maxMisses) {
		return quickInterval
	}
	return probeInterval
}

// shouldNameLeader is true only on the leader, which has just heard the others' choices. So a
// follower with a bad link cannot move every client.
func (m *Monitor) shouldNameLeader(status *cluster.Status) bool {
	if m.choice.ID == status.LeaderID {
		return false
	}
	if slices.ContainsFunc(status.Members, func(member cluster.Member) bool { return m.peers[member.ID].oldBuild }) {
		return true // the only way for all ports to agree
	}
	if status.LeaderID != status.ID || m.ownState(status) != serving {
		return false
	}
	isMaster := func(member cluster.Member) bool { return member.ID == m.choice.ID }
	master := m.peers[m.choice.ID]
	// A master that is stopping names its own successor, once it has answered its clients.
	return !slices.ContainsFunc(status.Members, isMaster) || master.misses >= maxMisses || master.State == unwell
}

func (m *Monitor) probeAll(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	status, probe := m.node.Status(), m.ownReport()
	var probing sync.WaitGroup
	for _, member := range status.Members {
		if member.ID != status.ID {
			probing.Go(func() { m.probe(ctx, member.ID, probe) })
		}
	}
	probing.Wait()
}

func (m *Monitor) probe(ctx context.Context, id string, probe []byte) {
	answer, err := m.node.Ask(ctx, id, probe)
	if err == nil && m.hear(answer) {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	p := m.peers[id]
	p.misses++
	p.oldBuild = false
	if err == nil {
		p = peer{report: report{State: serving}, oldBuild: true}
	}
	m.peers[id] = p
}

// Answer takes another monitor's probe.
func (m *Monitor) Answer(probe []byte) []byte {
	m.hear(probe)
	return m.ownReport()
}

// hear takes in a report, if the message is one.
func (m *Monitor) hear(msg []byte) bool {
	var r report
	if json.Unmarshal(msg, &r) != nil {
		return false
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.peers[r.From] = peer{report: r}
	if r.Choice.after(m.choice) {
		m.choice = r.Choice
		m.announce()
	}
	return true
}

func (m *Monitor) ownReport() []byte {
	status := m.node.Status()
	m.mu.Lock()
	defer m.mu.Unlock()
	msg, _ := json.Marshal(report{status.ID, m.ownState(&status), m.choice, m.replicaAddr}) // strings and numbers
	return msg
}

func (m *Monitor) ownState(status *cluster.Status) state {
	switch {
	case m.stopping:
		return stopping
	case !m.node.CaughtUp(), status.LeaderID == "" && time.Since(m.leaderSeen) > cutOffAfter:
		return unwell
	}
	return serving
}

func (m *Monitor) announce() {
	close(m.news)
	m.news = make(chan struct{})
}

// Stopping tells the others that this node is about to close its clients' connections.
func (m *Monitor) Stopping() {
	m.mu.Lock()
	m.stopping = true
	watched := m.choice.ID != ""
	m.mu.Unlock()
	if watched {
		m.probeAll(context.Background())
	}
}

// Resign follows Stopping, once the node's clients have their replies. If the node is the master,
// it names another, the leader for choice, and tells the others.
func (m *Monitor) Resign() {
	v := m.view()
	if v.choice.ID != v.ID {
		return
	}
	next := ""
	for _, n := range v.nodes {
		if n.state == serving && (next == "" || n.ID == v.LeaderID) {
			next = n.ID
		}
	}
	if next == "" {
		return
	}
	m.mu.Lock()
	if m.choice == v.choice {
		m.choice = choice{v.choice.Epoch + 1, next}
		m.announce()
	}
	m.mu.Unlock()
	m.probeAll(context.Background())
}
