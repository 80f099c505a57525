package cluster

import (
	"context"
	"time"
)

// Status is what a node knows of the cluster.
type Status struct {
	ID, Name, ClusterID string
	// State is leader, follower or candidate.
	State string
	// LeaderID and LeaderName are empty if no leader is known.
	LeaderID, LeaderName                           string
	Term, CommitIndex, AppliedIndex, SnapshotIndex uint64
	LastSnapshot                                   time.Time
	// SnapshotFailures counts the snapshots that could not be written since the node started. SnapshotFailing is set
	// from such a failure until a retry succeeds.
	SnapshotFailures uint64
	SnapshotFailing  bool
	// Skew is how far this node's wall clock is ahead of cluster time.
	Skew time.Duration
	// Members is the Raft configuration, with gossip's view of each member.
	Members []Member
}

// Status returns what this node knows, without waiting for Raft or a peer.
func (c *Cluster) Status() Status {
	snapshot, failures := c.folder.Snapshots.Latest(), c.folder.Snapshots.Failures()
	s := Status{
		ID: c.origin.ID, Name: c.cfg.Name, ClusterID: c.folder.Identity().Cluster, State: "follower",
		AppliedIndex: c.progress.Index(), SnapshotIndex: snapshot.Index, LastSnapshot: snapshot.Taken,
		SnapshotFailures: failures.Count, SnapshotFailing: failures.Last != nil,
		Skew: c.timesync.Skew(), Members: c.directory.Members(),
	}
	// After a restart, Raft's commit index trails the snapshot.
	s.CommitIndex = max(c.consensus.CommitIndex(), s.AppliedIndex)
	s.Term, s.LeaderID = c.consensus.Leader()
	switch {
	case c.ctx.Err() != nil:
		s.LeaderID = ""
	case s.LeaderID == s.ID:
		s.State = "leader"
	case c.consensus.IsCandidate():
		s.State = "candidate"
	}
	for _, m := range s.Members {
		if m.ID == s.LeaderID {
			s.LeaderName = m.Name
		}
	}
	return s
}

// Survey returns, by ID, the reports of the members that answer within a second.
func (c *Cluster) Survey(ctx context.Context) map[string]Report {
	reports := map[string]Report{}
	for id, answer := range c.directory.Survey(ctx, c.consensus.Members()) {
		reports[id] = answer.Report
	}
	return reports
}

// Origin names this run of this node.
func (c *Cluster) Origin() Origin { return c.origin }

// PeerAddr is the address at which other nodes reach this one.
func (c *Cluster) PeerAddr() string { return c.net.Addr() }

// Level is the newest command set that the cluster may use. Every member, dead or alive, has had a build with it, and
// no older build is let in.
func (c *Cluster) Level() uint32 { return c.progress.Admission().Level }

// CaughtUp returns a channel that is closed once this node is a member and has applied everything that was committed
// before it started. While the node reloads a state that differed from the majority's, it returns an open one again.
func (c *Cluster) CaughtUp() <-chan struct{} { return c.health.CaughtUp() }

// Healthy reports whether the channel from CaughtUp is closed.
func (c *Cluster) Healthy() bool { return c.health.Healthy() }

// Sound is another name for Healthy.
func (c *Cluster) Sound() bool { return c.Healthy() }

// Audit returns this node's latest verdict.
func (c *Cluster) Audit() Audit { return c.health.Audit() }

// AwaitsVote reports whether this node is meant to vote and does not yet. Until it does, it stands in for no voter.
func (c *Cluster) AwaitsVote() bool { return c.directory.AwaitsVote() }

// Leaving reports whether HandOver has been called.
func (c *Cluster) Leaving() bool { return c.health.Leaving() }
