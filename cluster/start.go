package cluster

import (
	"context"
	"fmt"
	"time"

	"github.com/mayfly/mayfly/cluster/internal/apply"
	"github.com/mayfly/mayfly/cluster/internal/audit"
	"github.com/mayfly/mayfly/cluster/internal/clock"
	"github.com/mayfly/mayfly/cluster/internal/consensus"
	"github.com/mayfly/mayfly/cluster/internal/faults"
	"github.com/mayfly/mayfly/cluster/internal/gossip"
	"github.com/mayfly/mayfly/cluster/internal/health"
	"github.com/mayfly/mayfly/cluster/internal/members"
	"github.com/mayfly/mayfly/cluster/internal/peer"
	"github.com/mayfly/mayfly/cluster/internal/read"
	"github.com/mayfly/mayfly/cluster/internal/snapshot"
	"github.com/mayfly/mayfly/cluster/internal/store"
	"github.com/mayfly/mayfly/cluster/internal/timesync"
	"github.com/mayfly/mayfly/cluster/internal/wait"
	"github.com/mayfly/mayfly/cluster/internal/write"
)

// A leader whose disk has held a write for diskStall lets another be elected. After diskTimeout any node stops.
const diskStall, diskTimeout = 5 * time.Second, 30 * time.Second

// Start opens the data folder and the peer port. It returns once the local snapshot is restored, without waiting for
// a quorum.
func Start(cfg Config, sm StateMachine) (*Cluster, error) {
	if err := cfg.check(); err != nil {
		return nil, err
	}
	cfg.fillDefaults()
	port, err := peer.Listen(cfg.Network, cfg.PeerListen, cfg.PeerAdvertise, cfg.Secret, cfg.Logger)
	if err != nil {
		return nil, err
	}
	c := &Cluster{cfg: cfg, parts: parts{net: port}, told: make(chan []byte, maxTold), failed: make(chan error, 1)}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	if err := c.start(sm); err != nil {
		_ = c.Close() // the first error is the one to report
		return nil, err
	}
	return c, nil
}

// start builds the parts from the bottom up, and then sets them going.
func (c *Cluster) start(sm StateMachine) error {
	if err := c.net.UseSecrets(c.cfg.secrets()); err != nil {
		return err
	}
	if err := c.openFolder(); err != nil {
		return err
	}
	c.buildReplication(sm)
	if err := c.buildMembership(); err != nil {
		return err
	}
	c.buildAuditor()
	if err := c.startRaft(); err != nil {
		return err
	}
	if err := c.gossip.Start(c.directory.GossipTargets); err != nil {
		return err
	}
	c.net.Handle(peer.OpServe, func(call peer.Request) ([]byte, error) { return c.serve(call.Body), nil })
	c.net.Handle(peer.OpShard, c.serveShard)
	c.net.Handle(peer.OpOperator, c.serveOperator)
	c.net.Serve()
	c.work.Go(func() { c.consensus.Run(c.leaderChanged) })
	c.work.Go(c.former.Run)
	c.work.Go(c.auditor.Run)
	c.work.Go(c.writer.Run)
	c.work.Go(c.reader.Run)
	c.work.Go(c.snapshots.Run)
	c.work.Go(c.applier.Watch)
	c.work.Go(c.deliverTold)
	c.work.Go(c.migrateLog)
	return nil
}

func (c *Cluster) openFolder() (err error) {
	c.folder, err = store.Open(store.Options{
		Disk: c.cfg.Disk, Dir: c.cfg.Dir, NoSync: c.cfg.NoSync, Logger: c.cfg.Logger, Alone: len(c.cfg.Join) == 0,
		Fatal: c.fail, SnapshotFailed: func() { c.snapshots.Retry() }, Stopping: c.ctx.Done(), Rejoin: c.cfg.Rejoin,
		StallAfter: faults.HastenDisk(diskStall), HangAfter: faults.HastenDisk(diskTimeout),
	})
	if err != nil {
		return err
	}
	id := c.folder.Identity()
	if id.Removed {
		return fmt.Errorf("data folder %s: %w", c.cfg.Dir, members.ErrRemoved)
	}
	c.origin = Origin{ID: id.ID, Boot: id.Boot}
	return c.fixShard(id)
}

// buildReplication makes the parts that a write or a read crosses.
func (c *Cluster) buildReplication(sm StateMachine) {
	cfg := &c.cfg
	c.clock = clock.New(cfg.WallClock().UnixMicro(), cfg.Clock.Elapsed)
	c.health = health.New()
	c.progress = apply.NewProgress()
	level := func() uint32 { return c.progress.Admission().Level }
	c.consensus = consensus.New(c.ctx, consensus.Config{
		Net: c.net, Folder: c.folder, Clock: cfg.Clock, Log: cfg.Logger, Busy: c.progress.Busy, Fatal: c.fail,
		Level: level,
	})
	writing := write.Config{
		ID: c.origin.ID, Boot: c.origin.Boot, Consensus: c.consensus, Progress: c.progress, Net: c.net, Now: c.Now,
		Level: level,
	}
	c.leader = write.NewLeader(writing)
	c.writer = write.NewWriter(c.ctx, writing, c.leader)
	c.timesync = timesync.New(timesync.Config{
		Consensus: c.consensus, Net: c.net, Clock: c.clock, Wall: cfg.WallClock, Log: cfg.Logger,
		HasDeadlines: cfg.HasDeadlines, Quiesce: c.leader.Quiesce,
	})
	c.reader = read.New(c.ctx, read.Config{
		Consensus: c.consensus, Progress: c.progress, Net: c.net, Clock: c.clock, NoLease: cfg.NoLease,
	})
	c.applier = apply.New(c.ctx, apply.Config{
		Self: c.origin, Level: cfg.Meta.Level, Dir: cfg.Dir,
		Machine: sm, Writer: c.writer, Progress: c.progress, Clock: c.clock, Log: cfg.Logger,
		Healthy: c.health.Healthy, Fatal: c.fail, Failed: c.hasFailed, Describe: cfg.Describe, Replay: c.folder.Replay,
		// A later release need then replay no entry of the old level.
		Upgraded: func() { c.snapshots.Request() },
	})
	c.snapshots = snapshot.New(c.ctx, snapshot.Config{
		Threshold: cfg.SnapshotBytes, Consensus: c.consensus, State: c.applier, Applied: c.progress.Index,
		Peers: savers{c}, Folder: c.folder, Log: cfg.Logger,
	})
	c.net.Handle(peer.OpSaving, savers{c}.serve)
}

func (c *Cluster) buildMembership() (err error) {
	cfg, id, meta := &c.cfg, c.folder.Identity(), c.cfg.Meta
	shared := members.Config{
		Self: consensus.Member{
			ID: id.ID, Name: cfg.Name, Addr: c.net.Addr(), Level: meta.Level, ReadReplica: cfg.ReadReplica,
		},
		Join: cfg.Join, BootstrapExpect: cfg.BootstrapExpect, ShrinkTo: cfg.ShrinkTo,
		Consensus: c.consensus, Progress: c.progress, Health: c.health, Folder: c.folder, Net: c.net,
		Log: cfg.Logger, Skew: c.timesync.Skew, Fatal: c.fail,
	}
	self := gossip.Node{
		ID: id.ID, Boot: id.Boot, Name: cfg.Name, Addr: c.net.Addr(), Cluster: id.Cluster, Expect: shared.Expect(),
		ClientAddr: meta.ClientAddr, HTTPAddr: meta.HTTPAddr, SentinelAddr: meta.SentinelAddr,
		ClusterAddr: meta.ClusterAddr, Shard: cfg.Shard, Version: meta.Version, Level: meta.Level,
	}
	formingNews, memberNews := wait.NewSignal(), wait.NewSignal()
	c.gossip, err = gossip.New(c.net, self, cfg.Logger, func() {
		formingNews.Raise()
		memberNews.Raise()
	})
	if err != nil {
		return err
	}
	shared.Gossip = c.gossip
	c.directory = members.NewDirectory(shared)
	c.former = members.NewFormer(c.ctx, shared, formingNews)
	c.changer = members.NewChanger(shared, c.directory, memberNews)
	c.admin = members.NewAdmin(c.ctx, shared, c.directory, c.changer)
	return nil
}

func (c *Cluster) buildAuditor() {
	c.auditor = audit.New(c.ctx, audit.Config{
		Every: c.cfg.AuditEvery, Build: fmt.Sprint(c.cfg.Meta.Version, "/", c.cfg.Meta.Level),
		Consensus: c.consensus, State: c.applier, Reader: c.reader, Directory: c.directory,
		Health: c.health, Folder: c.folder, Net: c.net, Log: c.cfg.Logger,
		Applied: c.progress.Index, Now: c.Now, Hello: c.writer.Hello, Mark: c.leader.Mark, Resign: c.changer.Resign,
	})
}

func (c *Cluster) startRaft() error {
	// Raft may dial before its Start has returned, when the directory cannot yet ask it for the members.
	started := make(chan struct{})
	defer close(started)
	c.net.Identify(c.origin.ID, peer.Hooks{
		Shard:   c.cfg.Shard,
		Cluster: func() string { return c.folder.Identity().Cluster },
		Admit:   c.former.Admit,
		Resolve: func(id string) string {
			<-started
			return c.directory.Member(id).PeerAddr
		},
	})
	c.former.Resume()
	err := c.consensus.Start(c.applier, c.snapshots)
	if failure := c.failure.Load(); failure != nil {
		return *failure
	}
	if err != nil {
		return fmt.Errorf("data folder %s: %w", c.cfg.Dir, err)
	}
	return nil
}
