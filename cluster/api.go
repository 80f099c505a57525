// Package cluster replicates a state machine over Raft. It owns the data
// folder, the peer port, membership, the forwarding of writes, read barriers
// and the cluster clock. What a command means is the caller's business: every
// payload is opaque here.
package cluster

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"time"
)

var (
	// ErrNotApplied means that a proposal has not been applied and never will be.
	ErrNotApplied = errors.New("no leader accepted the write in time")
	// ErrUnknownOutcome means that a proposal may or may not take effect. If it
	// does, it does so before any proposal that this node makes later.
	ErrUnknownOutcome = errors.New("the outcome of the write is unknown")
	// ErrNoQuorum means that no leader confirmed a read in time.
	ErrNoQuorum = errors.New("no leader with a quorum")
)

// Config describes one node.
type Config struct {
	// Name is the node's name for people. Its identity lives in Dir.
	Name, Dir string
	// PeerListen is the host:port for Raft, forwarding and gossip, over TCP
	// and UDP. Port 0 picks a free one. PeerAdvertise is how peers reach it,
	// if that differs; it may be a DNS name.
	PeerListen, PeerAdvertise string
	// Join lists peer addresses, tried for ever. It may include this node's own.
	Join []string
	// BootstrapExpect is how many fresh nodes form a cluster. Zero means a
	// cluster of one if Join is empty, and otherwise a node that only joins.
	BootstrapExpect int
	// ReadReplica makes the node a member that never votes or leads.
	ReadReplica bool
	// Secret authenticates and encrypts peers. It is required off loopback.
	Secret string
	// NoSync leaves the log unsynced: it survives a crash of the process, and
	// after a crash of the machine the node starts again as a new member.
	NoSync bool
	// NoLease makes a leader ask a majority before each of its own reads, so that
	// reads assume nothing of the rates of clocks.
	NoLease bool
	// SnapshotBytes is the least amount of log between snapshots; 0 is a default.
	SnapshotBytes int64
	// AuditEvery is the least time between comparisons of the members' states, or
	// 0 for none. They need equal states to save equal bytes.
	AuditEvery time.Duration
	// Meta is gossiped to the other nodes.
	Meta   Meta
	Logger *slog.Logger
	// WallClock replaces time.Now. Only its wall reading is used.
	WallClock func() time.Time
	// Opening returns the payload, possibly nil, of the command with which a
	// leader opens its term. It is applied like any other, with a zero Origin.
	Opening func() []byte
	// Lead runs on its own goroutine once this node leads and has applied the
	// opening command. ctx ends with the term.
	Lead func(ctx context.Context, t *Term)
	// Serve answers Ask and receives Tell, from peers and from this node
	// itself. It is called concurrently.
	Serve func(msg []byte) []byte
}

// Meta is what a node tells the others about itself.
type Meta struct {
	ClientAddr, HTTPAddr, SentinelAddr, Version string
	// Level is the newest command set that the node's build can apply.
	Level uint32
}

// StateMachine is the replicated state. Apply, Forget, Snapshot and Restore
// are never called concurrently.
type StateMachine interface {
	// Apply is called in log order with each entry that passes deduplication.
	// It must not keep e. An error stops the node.
	Apply(e *Entry) error
	// Forget says, in log order, that one boot of one member will write no
	// more, because it has started again or has been removed.
	Forget(o Origin)
	// Snapshot returns a cheap frozen view.
	Snapshot() Snapshot
	// Restore replaces all state with what a Snapshot saved.
	Restore(r io.Reader) error
}

// Snapshot is a frozen view of a StateMachine. Save runs beside later calls
// of Apply and Restore. Release is always called, with or without Save.
type Snapshot interface {
	Save(w io.Writer) error
	Release()
}

// Origin names one run of one member.
type Origin struct {
	ID   string
	Boot uint64
}

// Entry is one committed batch of proposals.
type Entry struct {
	Index uint64
	// Time is log time in Unix milliseconds: the highest stamp so far.
	Time int64
	// Seed is random, and the same on every node.
	Seed uint64
	// Level is the cluster's level at this point of the log. It never falls.
	Level  uint32
	Origin Origin
	Parts  []Part
}

// Part is one proposal within an Entry.
type Part struct {
	// Payload must not be changed. Keeping a slice of it pins the whole entry.
	Payload []byte
	// Local is set only on the origin, while its Propose call still waits.
	// That call cannot return while Apply runs.
	Local *Proposal
}

// Status is what a node knows of the cluster.
type Status struct {
	ID, Name, ClusterID string
	// State is leader, follower or candidate.
	State string
	// LeaderID and LeaderName are empty if no leader is known.
	LeaderID, LeaderName                           string
	Term, CommitIndex, AppliedIndex, SnapshotIndex uint64
	LastSnapshot                                   time.Time
	// Skew is how far this node's wall clock is ahead of cluster time.
	Skew time.Duration
	// Members is the Raft configuration, with gossip's view of each member.
	Members []Member
}

// Member is one node of the Raft configuration.
type Member struct {
	ID, Name, PeerAddr string
	Voter, Alive       bool
	// ReadReplica tells a member that will never vote from one that is catching up.
	ReadReplica bool
	Meta        Meta
}

// Role is leader, voter, read-replica or joining.
func (m Member) Role(leaderID string) string {
	switch {
	case m.ID == leaderID:
		return "leader"
	case m.Voter:
		return "voter"
	case m.ReadReplica:
		return "read-replica"
	}
	return "joining"
}
