package cluster

import (
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/raft"
)

const (
	// The leader looks over the members this often: briskly while one is catching up.
	membersInterval, joiningInterval = 2 * time.Second, 50 * time.Millisecond
)

// encodeAddress packs what the configuration should remember of a member into
// Raft's address field, which the transport does not use. The ID makes it
// unique, as Raft demands, when a wiped node returns at its old address.
func encodeAddress(id, name, addr string) raft.ServerAddress {
	return raft.ServerAddress(id + " " + addr + " " + name)
}

// configured returns the latest configuration, committed or not.
func (c *Cluster) configured() []Member {
	if c.raft == nil {
		return nil
	}
	servers := c.raft.GetConfiguration().Configuration().Servers
	members := make([]Member, len(servers))
	for i, server := range servers {
		_, rest, _ := strings.Cut(string(server.Address), " ")
		addr, name, _ := strings.Cut(rest, " ")
		members[i] = Member{ID: string(server.ID), Name: name, PeerAddr: addr, Voter: server.Suffrage == raft.Voter}
	}
	return members
}

func (c *Cluster) voters() []string {
	servers := c.raft.GetConfiguration().Configuration().Servers
	voters := make([]string, 0, len(servers))
	for _, server := range servers {
		if server.Suffrage == raft.Voter {
			voters = append(voters, string(server.ID))
		}
	}
	return voters
}

func quorumOf(voters []string) int { return len(voters)/2 + 1 }

// member describes a node from gossip, which is fresher, or else from the configuration.
func (c *Cluster) member(id string) (Member, bool) {
	m, known := Member{ID: id}, false
	for _, configured := range c.configured() {
		if configured.ID == id {
			m, known = configured, true
		}
	}
	return m, c.addGossip(&m) || known
}

func (c *Cluster) addGossip(m *Member) bool {
	n, ok := c.gossip.Node(m.ID)
	if ok {
		m.Name, m.PeerAddr, m.Alive = n.Name, n.Addr, n.Alive
		m.Meta = Meta{ClientAddr: n.ClientAddr, HTTPAddr: n.HTTPAddr, SentinelAddr: n.SentinelAddr, Version: n.Version, Level: n.Level}
	}
	return ok
}

func (c *Cluster) addressOf(id string) string {
	m, _ := c.member(id)
	return m.PeerAddr
}

// gossipTargets lists where other nodes may be found.
func (c *Cluster) gossipTargets() []string {
	targets := slices.Clone(c.cfg.Join)
	for _, m := range c.configured() {
		if c.addGossip(&m); !m.Alive {
			targets = append(targets, m.PeerAddr)
		}
	}
	return targets
}

// keepMembers brings the configuration into line with the nodes that are there.
func (t *Term) keepMembers() {
	// goals holds, for each non-voter, the commit index of the last look at it.
	goals := map[string]uint64{}
	for {
		t.addNewcomers()
		pause := membersInterval
		for _, m := range t.c.configured() {
			if t.tend(m, goals) {
				pause = joiningInterval
			}
		}
		if !t.c.memberNews.waitAtMost(t.ctx, pause) {
			return
		}
	}
}

// addNewcomers adds as non-voters, who cannot cost the quorum, the live nodes
// that are not members.
func (t *Term) addNewcomers() {
	c := t.c
	members, cluster := c.configured(), c.folder.Identity().Cluster
	for _, n := range c.gossip.Nodes() {
		known := slices.ContainsFunc(members, func(m Member) bool { return m.ID == n.ID })
		if known || !n.Alive || n.Cluster != "" && n.Cluster != cluster {
			continue
		}
		// Gossip is slow to notice a death, and a node may refuse this cluster.
		if _, _, err := c.probe(n.ID); err == nil {
			t.change("member added", n.Name, c.raft.AddNonvoter(raft.ServerID(n.ID), encodeAddress(n.ID, n.Name, n.Addr), 0, 0))
		}
	}
}

// tend records a member's new name or address, and promotes it once it has
// caught up. It reports whether the member should be looked at again soon.
func (t *Term) tend(m Member, goals map[string]uint64) bool {
	c := t.c
	now := m
	if c.addGossip(&now); !now.Alive {
		return false
	}
	id, address := raft.ServerID(m.ID), encodeAddress(m.ID, now.Name, now.PeerAddr)
	if now.Name != m.Name || now.PeerAddr != m.PeerAddr {
		// This leaves a voter a voter.
		t.change("member's name or address updated", now.Name, c.raft.AddNonvoter(id, address, 0, 0))
	}
	if m.Voter {
		return false
	}
	goal, seen := goals[m.ID]
	goals[m.ID] = c.raft.CommitIndex()
	if _, applied, err := c.probe(m.ID); err != nil || !seen || applied < goal {
		return true
	}
	delete(goals, m.ID)
	t.removePredecessors(now)
	return !t.change("member promoted to voter", now.Name, c.raft.AddVoter(id, address, 0, 0))
}

// removePredecessors removes the members whose name or address a new one has
// taken and that no longer answer: a wiped node's former selves. Dropping a
// voter that is not there cannot cost the quorum.
func (t *Term) removePredecessors(successor Member) {
	c := t.c
	for _, m := range c.configured() {
		replaced := m.PeerAddr == successor.PeerAddr || m.Name != "" && m.Name == successor.Name
		if !replaced || m.ID == successor.ID || m.ID == c.origin.ID {
			continue
		}
		if _, _, err := c.probe(m.ID); err != nil {
			t.change("replaced member removed", m.Name, c.raft.RemoveServer(raft.ServerID(m.ID), 0, 0))
		}
	}
}

func (t *Term) change(what, name string, future raft.IndexFuture) bool {
	if err := await(t.ctx, future); err != nil {
		t.c.log.Debug("change of membership failed", "member", name, "error", err)
		return false
	}
	t.c.log.Info(what, "member", name)
	return true
}

// Status returns what this node knows, without waiting for Raft or a peer.
func (c *Cluster) Status() Status {
	snapshot := c.folder.Snapshots.Latest()
	s := Status{
		ID: c.origin.ID, Name: c.cfg.Name, ClusterID: c.folder.Identity().Cluster, State: "follower",
		AppliedIndex: c.applier.applied.Load(), SnapshotIndex: snapshot.Index, LastSnapshot: snapshot.Taken,
		Members: c.configured(),
	}
	// After a restart, Raft's commit index trails the snapshot.
	s.CommitIndex = max(c.raft.CommitIndex(), s.AppliedIndex)
	s.Term, s.LeaderID = c.currentLeader()
	switch {
	case c.ctx.Err() != nil:
		s.LeaderID = ""
	case s.LeaderID == s.ID:
		s.State = "leader"
	case c.raft.State() == raft.Candidate:
		s.State = "candidate"
	}
	for i := range s.Members {
		m := &s.Members[i]
		if c.addGossip(m); m.ID == s.LeaderID {
			s.LeaderName = m.Name
		}
	}
	return s
}
