package sentinel

import (
	"cmp"

	"github.com/mayfly/mayfly/cluster"
)

// node is a member as this node's monitor sees it.
type node struct {
	cluster.Member
	state state
	// replicaAddr is its read-only port, or else its port for clients.
	replicaAddr string
}

// view is the cluster in Sentinel's terms.
type view struct {
	cluster.Status
	choice choice
	nodes  []node
	// master has no ID while nobody is named, or the address of the one named is unknown.
	master node
	// news is closed when the view may be out of date.
	news <-chan struct{}
}

func (m *Monitor) view() *view {
	v := &view{Status: m.node.Status()}
	m.mu.Lock()
	defer m.mu.Unlock()
	v.choice, v.news = m.choice, m.news
	for _, member := range v.Members {
		p, probed := m.peers[member.ID]
		switch {
		case member.ID == v.ID:
			p.State, p.ReplicaAddr = m.ownState(&v.Status), m.replicaAddr
		case !probed && member.Alive:
			p.State = serving // gossip is slower to notice, but is all that there is
		case p.State == "" || p.misses >= maxMisses:
			p.State = unwell
		}
		n := node{member, p.State, cmp.Or(p.ReplicaAddr, member.Meta.ClientAddr)}
		v.nodes = append(v.nodes, n)
		if n.ID == v.choice.ID && n.Meta.ClientAddr != "" {
			v.master = n
		}
	}
	return v
}

// settled is false while a master is about to be named.
func (v *view) settled() bool {
	return v.LeaderID == "" || (v.master.ID != "" && v.master.state != stopping)
}

func (v *view) where(wanted func(n node) bool) []node {
	var found []node
	for _, n := range v.nodes {
		if wanted(n) {
			found = append(found, n)
		}
	}
	return found
}

func (v *view) replicas() []node {
	return v.where(func(n node) bool { return n.ID != v.master.ID && n.replicaAddr != "" })
}

func (v *view) sentinels() []node {
	return v.where(func(n node) bool { return n.ID != v.ID && n.Meta.SentinelAddr != "" })
}

func (v *view) quorum() int { return len(v.where(func(n node) bool { return n.Voter }))/2 + 1 }

// Connected counts the other members that are up.
func (m *Monitor) Connected() int {
	v := m.view()
	return len(v.where(func(n node) bool { return n.ID != v.ID && n.state == serving }))
}

// Master returns the host and port of the node that Sentinel names. If there is none they are
// this node's own, which takes writes as well as any.
func (m *Monitor) Master() (host, port string) {
	v := m.view()
	addr := v.master.Meta.ClientAddr
	for _, n := range v.where(func(n node) bool { return n.ID == v.ID }) {
		addr = cmp.Or(addr, n.Meta.ClientAddr)
	}
	at := hostAndPort(addr)
	return at[0], cmp.Or(at[1], "0")
}
