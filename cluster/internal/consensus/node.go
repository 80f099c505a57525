package consensus

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/mayfly/mayfly/cluster/internal/format"
	"github.com/mayfly/mayfly/cluster/internal/host"
	"github.com/mayfly/mayfly/cluster/internal/liblog"
	"github.com/mayfly/mayfly/cluster/internal/peer"
	"github.com/mayfly/mayfly/cluster/internal/store"
	"github.com/mayfly/mayfly/cluster/internal/wait"
)

const (
	// ElectionTimeout is the silence after which a follower gives up on its leader, and a leader on its followers.
	ElectionTimeout = 500 * time.Millisecond
	// CommitTimeout paces Raft's own news of commits, which matters only when a commit notice is lost.
	CommitTimeout = 250 * time.Millisecond
	// RetryPause separates attempts on a leader that cannot be reached.
	RetryPause = 20 * time.Millisecond
)

// The ways in which a request of the cluster fails.
var (
	ErrNotApplied     = errors.New("no leader accepted the write in time")
	ErrUnknownOutcome = errors.New("the outcome of the write is unknown")
	ErrNoQuorum       = errors.New("no leader with a quorum")
	ErrNotLeader      = raft.ErrNotLeader
	ErrStopped        = errors.New("the node has stopped")
)

// Config is what a Node is built from.
type Config struct {
	Net    *peer.Net
	Folder *store.Folder
	Clock  host.Clock
	Log    *slog.Logger
	// Busy reports whether heavy work, which all nodes share, may be making a peer silent.
	Busy func() bool
	// Level returns the cluster's level, as far as this node has applied the log.
	Level func() uint32
	// Fatal stops the node.
	Fatal func(error)
}

// Node is this node's Raft. Apart from ID, View, Members and Bootstrap, its methods need Start to have succeeded.
type Node struct {
	cfg       Config
	ctx       context.Context
	transport *transport
	raft      *raft.Raft
	timeouts  *timeouts

	view          atomic.Pointer[View]
	members       atomic.Pointer[decodedMembers]
	transferBegan atomic.Pointer[time.Time]
	// leaderGoneIn is the term whose leader the failureDetector last found to have hung up, or zero.
	leaderGoneIn atomic.Uint64
}

// New returns a node that runs from Start until ctx ends, and registers its handlers on the peer port.
func New(ctx context.Context, cfg Config) *Node {
	n := &Node{cfg: cfg, ctx: ctx, transport: newTransport(cfg)}
	cfg.Net.Handle(peer.OpPoll, n.servePoll)
	n.view.Store(n.newView(0, ""))
	return n
}

// Start restores the local snapshot and starts Raft. A failure of the disk goes to Config.Fatal as well.
func (n *Node) Start(applier Applier, snapshots Snapshotter) error {
	conf := raft.DefaultConfig()
	conf.LocalID = raft.ServerID(n.ID())
	conf.Logger = liblog.Raft(n.cfg.Log)
	conf.HeartbeatTimeout, conf.ElectionTimeout = ElectionTimeout, ElectionTimeout
	conf.LeaderLeaseTimeout = ElectionTimeout
	conf.CommitTimeout = CommitTimeout
	conf.MaxAppendEntries = 32
	conf.BatchApplyCh = true // so that Raft finds a whole group of entries waiting
	conf.ShutdownOnRemove = false
	conf.NoLegacyTelemetry = true
	// Raft counts entries. Snapshots and the trailing log go by bytes instead.
	conf.SnapshotThreshold, conf.SnapshotInterval, conf.TrailingLogs = 1<<63, 24*time.Hour, 0

	// On a goroutine of its own, because a failing store ends its caller.
	folder, machine := n.cfg.Folder, &fsm{node: n, applier: applier, snapshots: snapshots}
	err := ErrStopped
	var starting sync.WaitGroup
	starting.Go(func() {
		n.raft, err = raft.NewRaft(conf, machine, folder.Log, folder.Votes, folder.Snapshots, n.transport)
	})
	starting.Wait()
	if err != nil {
		return err
	}
	n.timeouts = newTimeouts(n.raft, n.cfg.Log)
	n.transport.attach(n.raft)
	folder.Log.Overlap(func() bool { return n.raft.State() == raft.Leader && len(n.Voters()) > 1 })
	return nil
}

// Run keeps the View up to date until the node stops. It calls changed, which must not block, with each new one.
func (n *Node) Run(changed func(*View)) {
	var detecting sync.WaitGroup
	detecting.Go((&failureDetector{node: n}).run)
	n.watchLeader(changed)
	detecting.Wait()
}

// Shutdown waits for Raft's goroutines. The peer port must be closed first.
func (n *Node) Shutdown() error {
	if n.raft == nil {
		return nil
	}
	return n.raft.Shutdown().Error()
}

// ID is this node's member ID.
func (n *Node) ID() string { return n.transport.id }

// CurrentTerm is Raft's term at this moment, which the View may not have caught up with.
func (n *Node) CurrentTerm() uint64 { return n.raft.CurrentTerm() }

// CommitIndex is the last entry that this node knows to be committed. After a restart it starts from zero.
func (n *Node) CommitIndex() uint64 { return n.raft.CommitIndex() }

// IsCandidate reports whether this node is standing for election.
func (n *Node) IsCandidate() bool { return n.raft.State() == raft.Candidate }

// Bootstrap gives an empty log its first entry, which makes the founders voters. It must be the same on all of them.
// Before Start, it also finishes a bootstrap that a crash has cut short, which Raft would refuse to.
func (n *Node) Bootstrap(founders []Member) error {
	var conf raft.Configuration
	for _, m := range founders {
		conf.Servers = append(conf.Servers, raft.Server{ID: raft.ServerID(m.ID), Address: m.Address()})
	}
	if n.raft == nil {
		return n.cfg.Folder.Bootstrap(conf)
	}
	if n.raft.LastIndex() > 0 {
		return nil
	}
	err := await(n.ctx, n.raft.BootstrapCluster(conf))
	if errors.Is(err, raft.ErrCantBootstrap) {
		return nil // a founder that has already voted gets the entry from the leader
	}
	return err
}

// TakeSnapshot saves a snapshot and compacts the log.
func (n *Node) TakeSnapshot() error {
	// Raft refuses while a change of membership is committed but not yet applied. A failure of the disk is not
	// worth another attempt so soon.
	snapshots := n.cfg.Folder.Snapshots
	failures := snapshots.Failures().Count
	for attempt := 1; ; attempt++ {
		err := n.request(n.ctx, func() raft.Future { return n.raft.Snapshot() })
		if err == nil || errors.Is(err, raft.ErrNothingNewToSnapshot) {
			return nil
		}
		if attempt == 3 || snapshots.Failures().Count > failures || !wait.Sleep(n.ctx, CommitTimeout) {
			return fmt.Errorf("take a snapshot: %w", err)
		}
	}
}

// SendingSnapshot reports whether a follower is being sent a snapshot, or has just been.
func (n *Node) SendingSnapshot() bool { return n.transport.sendingSnapshot() }

// LastStamp returns the time, in Unix milliseconds, of the last command in this node's log, or 0 if there is none.
func (n *Node) LastStamp() int64 {
	var entry raft.Log
	var envelope format.Entry
	for index := n.raft.LastIndex(); index > 0 && n.cfg.Folder.Log.GetLog(index, &entry) == nil; index-- {
		if entry.Type == raft.LogCommand && envelope.Decode(entry.Data) == nil {
			return envelope.Stamp
		}
	}
	return 0
}
