package cluster

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/mayfly/mayfly/cluster/internal/peer"
)

// A seat is what the configuration remembers of a member. It is kept in Raft's
// address field, which the transport does not use, so it is replicated and
// outlives the member's process. The ID makes it unique, as Raft demands, when
// a wiped node returns at its old address.
type seat struct {
	ID          string `json:"id"`
	Name        string `json:"name"`
	Addr        string `json:"addr"`
	Level       uint32 `json:"level,omitempty"`
	ReadReplica bool   `json:"read_replica,omitempty"`
	// Barred marks a member that an operator is removing for good.
	Barred bool `json:"barred,omitempty"`

	voter bool
}

func (s seat) address() raft.ServerAddress {
	data, _ := json.Marshal(s) // strings and numbers cannot fail
	return raft.ServerAddress(data)
}

func seatsOf(conf raft.Configuration) []seat {
	seats := make([]seat, len(conf.Servers))
	for i, server := range conf.Servers {
		s := &seats[i]
		_ = json.Unmarshal([]byte(server.Address), s) // the leader fills in a blank seat
		s.ID, s.voter = string(server.ID), server.Suffrage == raft.Voter
	}
	return seats
}

// seats returns the latest configuration, committed or not.
func (c *Cluster) seats() []seat {
	if c.raft == nil {
		return nil
	}
	return seatsOf(c.raft.GetConfiguration().Configuration())
}

func (c *Cluster) seat(id string) (seat, bool) {
	for _, s := range c.seats() {
		if s.ID == id {
			return s, true
		}
	}
	return seat{ID: id}, false
}

func (s seat) member() Member {
	return Member{ID: s.ID, Name: s.Name, PeerAddr: s.Addr, Voter: s.voter, ReadReplica: s.ReadReplica, Meta: Meta{Level: s.Level}}
}

func (c *Cluster) configured() []Member {
	var members []Member
	for _, s := range c.seats() {
		members = append(members, s.member())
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
func (c *Cluster) member(id string) Member {
	s, _ := c.seat(id)
	m := s.member()
	c.addGossip(&m)
	return m
}

func (c *Cluster) addGossip(m *Member) {
	if n, ok := c.gossip.Node(m.ID); ok {
		m.Name, m.PeerAddr, m.Alive = n.Name, n.Addr, n.Alive
		m.Meta = Meta{ClientAddr: n.ClientAddr, HTTPAddr: n.HTTPAddr, SentinelAddr: n.SentinelAddr, Version: n.Version, Level: n.Level}
	}
}

func (c *Cluster) addressOf(id string) string { return c.member(id).PeerAddr }

// gossipTargets lists where other nodes may be found.
func (c *Cluster) gossipTargets() []string {
	targets := slices.Clone(c.cfg.Join)
	for _, m := range c.configured() {
		c.addGossip(&m)
		if !m.Alive {
			targets = append(targets, m.PeerAddr)
		}
	}
	return targets
}

// Status returns what this node knows, without waiting for Raft or a peer.
func (c *Cluster) Status() Status {
	snapshot := c.folder.Snapshots.Latest()
	s := Status{
		ID: c.origin.ID, Name: c.cfg.Name, ClusterID: c.folder.Identity().Cluster, State: "follower",
		AppliedIndex: c.applier.applied.Load(), SnapshotIndex: snapshot.Index, LastSnapshot: snapshot.Taken,
		Skew: c.skew(), Members: c.configured(),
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
		c.addGossip(m)
		if m.ID == s.LeaderID {
			s.LeaderName = m.Name
		}
	}
	return s
}

// Report is what a node says of itself when asked. Unlike gossip, it proves
// that the node is there.
type Report struct {
	AppliedIndex uint64 `json:"applied"`
	// Serving is set while the node has caught up, is sound, and is not stopping.
	Serving bool          `json:"serving"`
	Skew    time.Duration `json:"skew"`
	Audit   Audit         `json:"audit"`
}

// report adds the seat that the node wants.
type report struct {
	Report
	Seat seat `json:"seat"`
}

func (c *Cluster) ownReport() report {
	return report{
		Report{AppliedIndex: c.applier.applied.Load(), Serving: c.Sound() && !c.Leaving(), Skew: c.skew(), Audit: c.Audit()},
		seat{ID: c.origin.ID, Name: c.cfg.Name, Addr: c.net.Addr(), Level: c.cfg.Meta.Level, ReadReplica: c.cfg.ReadReplica},
	}
}

func (c *Cluster) serveReport(peer.Request) ([]byte, error) { return json.Marshal(c.ownReport()) }

// survey asks the nodes at once, and leaves out those that do not answer promptly.
func (c *Cluster) survey(ctx context.Context, seats []seat) map[string]report {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	reports := map[string]report{}
	var mu sync.Mutex
	var asking sync.WaitGroup
	for _, s := range seats {
		asking.Go(func() {
			var r report
			if s.ID == c.origin.ID {
				r = c.ownReport()
			} else if reply, err := c.net.Call(ctx, s.ID, callTimeout, peer.OpReport); err != nil || json.Unmarshal(reply, &r) != nil {
				return
			}
			mu.Lock()
			defer mu.Unlock()
			reports[s.ID] = r
		})
	}
	asking.Wait()
	return reports
}

// Survey returns, by ID, the reports of the members that answer within a second.
func (c *Cluster) Survey(ctx context.Context) map[string]Report {
	reports := map[string]Report{}
	for id, r := range c.survey(ctx, c.seats()) {
		reports[id] = r.Report
	}
	return reports
}
