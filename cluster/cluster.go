package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/mayfly/mayfly/cluster/internal/clock"
	"github.com/mayfly/mayfly/cluster/internal/faults"
	"github.com/mayfly/mayfly/cluster/internal/gossip"
	"github.com/mayfly/mayfly/cluster/internal/liblog"
	"github.com/mayfly/mayfly/cluster/internal/peer"
	"github.com/mayfly/mayfly/cluster/internal/store"
	"github.com/mayfly/mayfly/cluster/internal/transport"
)

const (
	// electionTimeout is the silence after which a follower gives up on its
	// leader, and a leader on its followers.
	electionTimeout = 500 * time.Millisecond
	// commitTimeout paces Raft's own news of commits, which matters only when a
	// commit notice is lost.
	commitTimeout = 250 * time.Millisecond
	// retryPause separates attempts on a leader that cannot be reached.
	retryPause = 20 * time.Millisecond
	// callTimeout bounds a small call to a peer.
	callTimeout = time.Second
	// A leader whose disk has held a write for diskStall lets another be elected.
	// After diskTimeout any node stops.
	diskStall, diskTimeout = 5 * time.Second, 30 * time.Second
	// abandonAfter is how long Close waits for a failed node's Raft, whose disk may have hung.
	abandonAfter = 5 * time.Second
)

var errClosed = errors.New("the node has stopped")

// Cluster is one node's membership of a cluster.
//
// Raft orders entries, and all else is built round it. The writer batches this
// node's proposals and takes them to the leader. The applier feeds committed
// entries to the state machine, each once. The reader shares read barriers. All
// three act on the current view, which names the leader and ends when it changes;
// on the leader, the view holds a Term.
type Cluster struct {
	cfg    Config
	log    *slog.Logger
	origin Origin

	folder    *store.Folder
	net       *peer.Net
	transport *transport.Transport
	gossip    *gossip.Gossip
	raft      *raft.Raft
	clock     *clock.Clock

	applier *applier
	writer  *writer
	reader  *reader
	view    atomic.Pointer[view]

	// formingNews and memberNews say that gossip has changed.
	formingNews, memberNews signal
	told                    chan []byte
	reloading               sync.Mutex // keeps the two steps of checkLeaderNow together

	sound    atomic.Pointer[chan struct{}] // closed while the node may serve
	audit    atomic.Pointer[Audit]
	diverged signal
	skewed   atomic.Bool // whether the log last called this node's clock wrong

	leaving       atomic.Bool
	transferBegan atomic.Pointer[time.Time]
	ordering      sync.RWMutex // read-locked by each call of Remove

	// ctx ends when the node fails or is closed.
	ctx      context.Context
	cancel   context.CancelFunc
	work     sync.WaitGroup
	failure  atomic.Pointer[error]
	failed   chan error
	closing  sync.Once
	closeErr error
}

// Start opens the data folder and the peer port. It returns once the local
// snapshot is restored, without waiting for a quorum.
func Start(cfg Config, sm StateMachine) (*Cluster, error) {
	if err := cfg.check(); err != nil {
		return nil, err
	}
	if cfg.WallClock == nil {
		cfg.WallClock = faults.WallClock
	}
	started := time.Now()
	c := &Cluster{
		cfg:         cfg,
		log:         cmp.Or(cfg.Logger, slog.Default()),
		clock:       clock.New(cfg.WallClock().UnixMicro(), func() time.Duration { return time.Since(started) }),
		formingNews: newSignal(),
		memberNews:  newSignal(),
		told:        make(chan []byte, maxTold),
		diverged:    newSignal(),
		failed:      make(chan error, 1),
	}
	c.sound.Store(new(make(chan struct{})))
	var err error
	c.net, err = peer.Listen(cfg.PeerListen, cfg.PeerAdvertise, cfg.Secret, c.log)
	if err != nil {
		return nil, err
	}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.view.Store(c.newView(0, ""))
	c.applier, c.writer, c.reader = newApplier(c, sm), newWriter(c), newReader(c)
	if err := c.start(); err != nil {
		_ = c.Close() // the first error is the one to report
		return nil, err
	}
	return c, nil
}

func (cfg *Config) check() error {
	switch {
	case cfg.Dir == "":
		return errors.New("no data folder is given")
	case cfg.BootstrapExpect < 0:
		return fmt.Errorf("cannot form a cluster of %d nodes", cfg.BootstrapExpect)
	case cfg.ReadReplica && len(cfg.Join) == 0:
		return errors.New("a read replica needs the address of a node to join")
	case cfg.SnapshotBytes < 0:
		return fmt.Errorf("cannot take a snapshot every %d bytes", cfg.SnapshotBytes)
	}
	for _, addr := range cfg.Join {
		host, port, err := net.SplitHostPort(addr)
		if _, badPort := strconv.ParseUint(port, 10, 16); err != nil || badPort != nil || host == "" {
			return fmt.Errorf("address to join %q is not host:port", addr)
		}
	}
	return nil
}

func (c *Cluster) start() (err error) {
	c.folder, err = store.Open(store.Options{
		Dir: c.cfg.Dir, NoSync: c.cfg.NoSync, Logger: c.log,
		KernelBoot: store.KernelBoot, Alone: len(c.cfg.Join) == 0, Fatal: c.fail,
		StallAfter: faults.HastenDisk(diskStall), HangAfter: faults.HastenDisk(diskTimeout),
	})
	if err != nil {
		return err
	}
	id := c.folder.Identity()
	if id.Removed {
		return fmt.Errorf("data folder %s: %w", c.cfg.Dir, errRemoved)
	}
	c.origin = Origin{ID: id.ID, Boot: id.Boot}
	meta := c.cfg.Meta
	c.gossip, err = gossip.New(c.net, gossip.Node{
		ID: id.ID, Boot: id.Boot, Name: c.cfg.Name, Addr: c.net.Addr(), Cluster: id.Cluster, Expect: c.expect(),
		ClientAddr: meta.ClientAddr, HTTPAddr: meta.HTTPAddr, SentinelAddr: meta.SentinelAddr, Version: meta.Version, Level: meta.Level,
	}, c.log, func() { c.formingNews.raise(); c.memberNews.raise() })
	if err != nil {
		return err
	}
	c.transport = transport.New(c.net, c.folder, c.fail)
	// Raft may dial before startRaft has returned.
	ready := make(chan struct{})
	c.net.Identify(id.ID, peer.Hooks{
		Cluster: func() string { return c.folder.Identity().Cluster },
		Admit:   c.admit,
		Resolve: func(id string) string { <-ready; return c.addressOf(id) },
	})
	err = c.startRaft()
	close(ready)
	if err != nil {
		return err
	}
	if err := c.gossip.Start(c.gossipTargets); err != nil {
		return err
	}
	c.net.Handle(peer.OpForward, c.serveForward)
	c.net.Handle(peer.OpReadIndex, c.serveReadIndex)
	c.net.Handle(peer.OpProbe, c.serveProbe)
	c.net.Handle(peer.OpClock, c.serveClock)
	c.net.Handle(peer.OpServe, func(call peer.Request) ([]byte, error) { return c.serve(call.Body), nil })
	c.net.Handle(peer.OpPledge, c.servePledge)
	c.net.Handle(peer.OpPlanStand, c.servePlanStands)
	c.net.Handle(peer.OpReport, c.serveReport)
	c.net.Handle(peer.OpOrder, c.serveOrder)
	c.net.Handle(peer.OpDismiss, c.serveDismissal)
	c.net.Handle(peer.OpDigest, c.serveDigest)
	c.net.Handle(peer.OpVerdict, c.serveVerdict)
	c.net.Handle(peer.OpState, c.serveState)
	c.net.Serve()
	for _, loop := range []func(){
		c.watchLeader, c.watchSilence, c.form, c.keepSound, c.writer.run, c.reader.run, c.deliverTold, c.compact,
	} {
		c.work.Go(loop)
	}
	return nil
}

func (c *Cluster) startRaft() error {
	conf := raft.DefaultConfig()
	conf.LocalID = raft.ServerID(c.origin.ID)
	conf.Logger = liblog.Raft(c.log)
	conf.HeartbeatTimeout, conf.ElectionTimeout, conf.LeaderLeaseTimeout = electionTimeout, electionTimeout, electionTimeout
	conf.CommitTimeout = commitTimeout
	conf.MaxAppendEntries = 32
	conf.BatchApplyCh = true // so that Raft finds a whole convoy waiting
	conf.ShutdownOnRemove = false
	conf.NoLegacyTelemetry = true
	// Raft counts entries. Snapshots and the trailing log go by bytes instead.
	conf.SnapshotThreshold, conf.SnapshotInterval, conf.TrailingLogs = 1<<63, 24*time.Hour, 0
	c.folder.Log.Keep(c.snapshotThreshold() / 2)

	// On a goroutine of its own, because a failing store ends its caller.
	var err error
	var starting sync.WaitGroup
	starting.Go(func() {
		c.raft, err = raft.NewRaft(conf, c.applier, c.folder.Log, c.folder.Votes, c.folder.Snapshots, c.transport)
	})
	starting.Wait()
	if c.raft != nil {
		c.transport.Attach(c.raft)
		c.folder.Log.Overlap(func() bool { return c.raft.State() == raft.Leader && len(c.voters()) > 1 })
	}
	if failure := c.failure.Load(); failure != nil {
		return *failure
	}
	if err != nil {
		return fmt.Errorf("data folder %s: %w", c.cfg.Dir, err)
	}
	return nil
}

// Origin names this run of this node.
func (c *Cluster) Origin() Origin { return c.origin }

// PeerAddr is the address at which other nodes reach this one.
func (c *Cluster) PeerAddr() string { return c.net.Addr() }

// Failed delivers the failure, if any, that has stopped the node. It has
// already left the network and stopped applying; Close must still be called.
func (c *Cluster) Failed() <-chan error { return c.failed }

func (c *Cluster) fail(err error) {
	first := c.failure.CompareAndSwap(nil, &err)
	c.net.Close()
	c.cancel()
	if first {
		c.failed <- err
	}
}

// Close stops the node and unlocks its folder. It waits for Config.Lead and
// Config.Serve to return, so they must not call it.
func (c *Cluster) Close() error {
	c.closing.Do(func() {
		c.cancel()
		if c.gossip != nil {
			c.gossip.Leave()
		}
		c.net.Close()
		stopped := make(chan error, 1)
		go func() { stopped <- c.stop() }()
		for {
			select {
			case c.closeErr = <-stopped:
				return
			case <-time.After(abandonAfter):
				if failure := c.failure.Load(); failure != nil {
					c.closeErr = fmt.Errorf("gave up waiting for the node to stop: %w", *failure)
					return
				}
			}
		}
	})
	return c.closeErr
}

func (c *Cluster) stop() (err error) {
	if c.raft != nil {
		err = c.raft.Shutdown().Error()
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
