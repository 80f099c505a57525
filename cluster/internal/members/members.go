// Package members forms a cluster and keeps its configuration in line with the nodes that are there.
//
//	Former      fresh nodes agree on a cluster and its first configuration
//	Admin       a removal, a transfer or a yielded vote, from any node --+
//	reconciler  the leader adds, promotes and removes by itself ---------+--> Changer --> Raft
//	Directory   who is where, from the configuration and gossip; asks nodes for reports
//
// # Promises
//
//   - A node is only ever in one cluster, and no node helps to found two.
//   - A newcomer votes only once it has caught up.
//   - No voter is removed or demoted unless a majority of those that would remain have just answered.
//   - A member that an operator has removed does not come back with its data.
//
// # Assumptions
//
// Gossip may be wrong or late: it only says whom to ask. A wiped node has a new ID.
//
// # Goroutines
//
// Former.Run runs until the node is in a cluster, beside the handlers for other founders. What they share is in the
// folder's identity, which changes atomically. Changer.Reconcile runs for one term. It and the operators' requests
// take turns under Changer.changing.
package members

import (
	"log/slog"
	"time"

	"github.com/mayfly/mayfly/cluster/internal/apply"
	"github.com/mayfly/mayfly/cluster/internal/consensus"
	"github.com/mayfly/mayfly/cluster/internal/gossip"
	"github.com/mayfly/mayfly/cluster/internal/health"
	"github.com/mayfly/mayfly/cluster/internal/peer"
	"github.com/mayfly/mayfly/cluster/internal/store"
)

// Consensus is what membership needs of Raft, beside the methods of a consensus.Term.
type Consensus interface {
	View() *consensus.View
	CommitIndex() uint64
	Members() []consensus.Member
	Member(id string) (consensus.Member, bool)
	Voters() []string
	Bootstrap(founders []consensus.Member) error
	CheckLeaderNow()
}

// Progress is what membership needs to know of the applied log.
type Progress interface {
	Index() uint64
	Admission() apply.Admission
}

// Config is what the parts of this package are built from.
type Config struct {
	// Self is the record that this node wants in the configuration.
	Self consensus.Member
	// Join lists the addresses at which to look for other nodes.
	Join []string
	// BootstrapExpect is how many fresh nodes form a cluster.
	BootstrapExpect int
	// ShrinkTo is the number of voters above which those that stop or fall silent are let go at once, or 0.
	ShrinkTo int

	Consensus Consensus
	Progress  Progress
	Health    *health.State
	Folder    *store.Folder
	Net       *peer.Net
	Gossip    *gossip.Gossip
	Log       *slog.Logger
	// Skew returns how far this node's wall clock is ahead of cluster time.
	Skew func() time.Duration
	// Fatal stops the node.
	Fatal func(error)
}

// Meta is what a node tells the others about itself.
type Meta struct {
	ClientAddr, HTTPAddr, SentinelAddr, Version string
	// ClusterAddr is empty unless the node speaks the protocol of Redis Cluster.
	ClusterAddr string
	// Level is the newest command set that the node's build can apply.
	Level uint32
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
