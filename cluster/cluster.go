package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mayfly/mayfly/cluster/internal/apply"
	"github.com/mayfly/mayfly/cluster/internal/audit"
	"github.com/mayfly/mayfly/cluster/internal/clock"
	"github.com/mayfly/mayfly/cluster/internal/consensus"
	"github.com/mayfly/mayfly/cluster/internal/gossip"
	"github.com/mayfly/mayfly/cluster/internal/health"
	"github.com/mayfly/mayfly/cluster/internal/members"
	"github.com/mayfly/mayfly/cluster/internal/peer"
	"github.com/mayfly/mayfly/cluster/internal/read"
	"github.com/mayfly/mayfly/cluster/internal/snapshot"
	"github.com/mayfly/mayfly/cluster/internal/store"
	"github.com/mayfly/mayfly/cluster/internal/timesync"
	"github.com/mayfly/mayfly/cluster/internal/write"
)

// abandonAfter is how long Close waits for a failed node's Raft, whose disk may have hung.
const abandonAfter = 5 * time.Second

// Cluster is one node's membership of a cluster. Its methods may be called from any goroutine.
type Cluster struct {
	cfg    Config
	origin Origin
	parts
	told chan []byte // the messages of Tell, on their way to the leader

	// ctx ends when the node fails or is closed.
	ctx      context.Context
	cancel   context.CancelFunc
	work     sync.WaitGroup
	failure  atomic.Pointer[error]
	failed   chan error
	closing  sync.Once
	closeErr error
}

// parts is set by Start and not changed afterwards. No part knows of the Cluster.
type parts struct {
	net      *peer.Net
	folder   *store.Folder
	gossip   *gossip.Gossip
	clock    *clock.Clock
	health   *health.State
	progress *apply.Progress

	consensus *consensus.Node
	timesync  *timesync.Syncer
	leader    *write.Leader
	writer    *write.Writer
	reader    *read.Reader
	applier   *apply.Applier
	snapshots *snapshot.Manager
	directory *members.Directory
	former    *members.Former
	changer   *members.Changer
	admin     *members.Admin
	auditor   *audit.Auditor
}

// Propose blocks until this node has applied p, or until the deadline, when it fails with ErrNotApplied or
// ErrUnknownOutcome. Calls made one after another take effect in that order. p and its Payload can be reused after
// any return.
//
// The deadline is there to catch a lack of progress. It moves while a large proposal's pieces are being applied, and
// while this node is busy with an entry that takes long to apply.
func (c *Cluster) Propose(p *Proposal, deadline time.Time) error {
	return c.writer.Propose(p, deadline)
}

// Barrier returns once this node has applied everything committed before the call. It returns the leader's cluster
// time in Unix milliseconds, or ErrNoQuorum. The deadline moves as that of Propose does.
func (c *Cluster) Barrier(deadline time.Time) (now int64, err error) {
	return c.reader.Barrier(deadline)
}

// TryBarrier is Barrier with a timeout that nothing moves, for a caller that must answer promptly either way.
func (c *Cluster) TryBarrier(timeout time.Duration) error { return c.reader.TryBarrier(timeout) }

// Now returns this node's estimate of cluster time in Unix milliseconds. From CaughtUp on it never goes back. Before
// that it may be the local wall clock.
func (c *Cluster) Now() int64 { return c.clock.Now() / 1000 }

// NowMicros is Now in microseconds.
func (c *Cluster) NowMicros() int64 { return c.clock.Now() }

// SnapshotNow saves a snapshot and compacts the log.
func (c *Cluster) SnapshotNow() error { return c.consensus.TakeSnapshot() }

// Remove takes a member, given by name or ID, out of the cluster for good. It refuses if that would cost the quorum.
// The member stops when it hears of it.
func (c *Cluster) Remove(ctx context.Context, member string) error {
	return c.admin.Remove(ctx, member)
}

// Transfer makes a voter, given by name or ID, the leader. With no member it picks the one that is furthest ahead.
func (c *Cluster) Transfer(ctx context.Context, member string) error {
	return c.admin.Transfer(ctx, member)
}

// HandOver prepares for Close: the node is no longer chosen to lead, and if it leads now it passes that on. Above
// Config.ShrinkTo it gives up its vote too. It goes on serving as a follower.
func (c *Cluster) HandOver() {
	c.health.SetLeaving()
	c.admin.StepDown()
	c.admin.YieldVote()
}

// Failed delivers the failure, if any, that has stopped the node. It has already left the network and stopped
// applying; Close must still be called.
func (c *Cluster) Failed() <-chan error { return c.failed }

func (c *Cluster) hasFailed() bool { return c.failure.Load() != nil }

func (c *Cluster) fail(err error) {
	first := c.failure.CompareAndSwap(nil, &err)
	c.net.Close()
	c.cancel()
	if first {
		c.failed <- err
	}
}

// Close stops the node and unlocks its folder. It waits for Config.Lead and Config.Serve to return, so they must not
// call it.
func (c *Cluster) Close() error {
	c.closing.Do(func() { c.closeErr = c.close() })
	return c.closeErr
}

func (c *Cluster) close() error {
	c.cancel()
	if c.gossip != nil {
		c.gossip.Leave()
	}
	c.net.Close()
	stopped := make(chan error, 1)
	go func() { stopped <- c.stopParts() }()
	for {
		select {
		case err := <-stopped:
			return err
		case <-time.After(abandonAfter):
			if failure := c.failure.Load(); failure != nil {
				return fmt.Errorf("gave up waiting for the node to stop: %w", *failure)
			}
		}
	}
}

// stopParts also serves a Start that failed half way, when some parts are nil.
func (c *Cluster) stopParts() (err error) {
	if c.consensus != nil {
		err = c.consensus.Shutdown()
	}
	c.net.Wait()
	c.work.Wait()
	if c.gossip != nil {
		c.gossip.Close()
	}
	if c.folder != nil {
		err = errors.Join(err, c.folder.Close())
	}
	return err
}
