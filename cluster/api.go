// Package cluster replicates a state machine over Raft. It owns the data folder, the peer port, membership, the
// forwarding of writes, read barriers and the cluster clock. What a command means is the caller's business: every
// payload is opaque here.
//
// Start a node with a [StateMachine]. Write with [Cluster.Propose] on any node. To read, call [Cluster.Barrier] and
// then look at the local state machine.
//
// A Cluster only wires together the parts under internal/. Each owns its state and its lock, and imports only parts
// that are below it:
//
//	audit                       finds and repairs a state that differs
//	members    snapshot         forming and membership; when to compact the log
//	apply                       committed entries, each once, to the state machine
//	write      read   timesync  proposals to the log; barriers; cluster time
//	consensus                   hashicorp/raft, and every departure from it
//	store      peer   gossip    the data folder; the peer port; discovery
package cluster

import (
	"github.com/mayfly/mayfly/cluster/internal/apply"
	"github.com/mayfly/mayfly/cluster/internal/consensus"
	"github.com/mayfly/mayfly/cluster/internal/health"
	"github.com/mayfly/mayfly/cluster/internal/host"
	"github.com/mayfly/mayfly/cluster/internal/members"
	"github.com/mayfly/mayfly/cluster/internal/write"
)

var (
	// ErrNotApplied means that a proposal has not been applied and never will be.
	ErrNotApplied = consensus.ErrNotApplied
	// ErrUnknownOutcome means that a proposal may or may not take effect. If it does, it does so before any proposal
	// that this node makes later.
	ErrUnknownOutcome = consensus.ErrUnknownOutcome
	// ErrNoQuorum means that no leader confirmed a read in time.
	ErrNoQuorum = consensus.ErrNoQuorum
	// ErrRemoved stops a node that an operator has removed.
	ErrRemoved = members.ErrRemoved
)

type (
	// StateMachine is the replicated state: Apply, Forget, Snapshot and Restore, never called concurrently.
	StateMachine = apply.StateMachine
	// Snapshot is a frozen view of a StateMachine, which is saved beside later writes.
	Snapshot = apply.Snapshot
	// Proposal is one write, or several that are applied together.
	Proposal = write.Proposal
	// Entry is one committed batch of proposals.
	Entry = apply.Entry
	// Part is one proposal within an Entry.
	Part = apply.Part
	// Origin names one run of one member.
	Origin = apply.Origin

	// Member is one node of the Raft configuration.
	Member = members.Member
	// Meta is what a node tells the others about itself.
	Meta = members.Meta
	// Report is what a node says of itself when asked.
	Report = members.Report
	// Audit is the outcome for one node of a comparison of the members' states.
	Audit = health.Audit
	// Verdict is how a node's state compared with that of the majority of voters.
	Verdict = health.Verdict

	// Network is a node's access to its peers: streams, packets and the resolution of names.
	Network = host.Network
	// Clock is a node's wall clock and monotonic clock.
	Clock = host.Clock
)

// The verdicts. Unknown means that there has been no comparison, or that it found no majority.
const (
	Agreed  = health.Agreed
	Differs = health.Differs
	Unknown = health.Unknown
)
