// Package replica is one node's copy of the cache. It joins the state machine to
// the cluster, and is the backend of the node's sessions.
//
//	                 +-- writes --> Cluster.Propose ... the log ... machine.Apply --+
//	session --> Run -+                                                              +--> fsm.Machine --> events
//	                 +-- reads ---> Cluster.Barrier --> Machine.Read ---------------+
//
// # Promises
//
// A write is answered once this node has applied it. A read that is not local sees
// every write that any node acknowledged before it began. Only the node that
// received a command builds its reply.
//
// # Assumptions
//
// The cluster applies each proposal at most once, in the same order everywhere,
// and Propose does not return while its proposal is being applied.
//
// # Goroutines
//
// Each session's goroutine calls its runner's Run, and reads run on it. The cluster's
// applying goroutine calls the methods of machine, and alone changes the state.
// The replica's own goroutines wake blocked clients, reclaim memory and renew the Summary.
package replica

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mayfly/mayfly/cluster"
	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/acl"
	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/level"
	"github.com/mayfly/mayfly/fsm/setting"
	"github.com/mayfly/mayfly/fsm/shard"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/node/internal/events"
	"github.com/mayfly/mayfly/node/internal/observe/stats"
	"github.com/mayfly/mayfly/node/internal/reclaim"
)

// Options describe a replica.
type Options struct {
	// Cluster lacks its callbacks, which the replica supplies.
	Cluster cluster.Config
	// Settings are the start-up values that the user gave, by name.
	Settings map[string]string
	// Sources says, by the same names, where each was given.
	Sources map[string]string
	// Audit takes a line for each change that the replica makes by itself.
	Audit *slog.Logger
	// MostClients is the highest maxclients that the file descriptors allow, or zero for any.
	MostClients int
	// SetLogLevel, if not nil, is told the value of loglevel.
	SetLogLevel func(setting.LogLevel)
}

// Replica is one node's copy of the cache.
type Replica struct {
	// Machine and Cluster are set by Start.
	Machine   *fsm.Machine
	Cluster   *cluster.Cluster
	Reclaimer *reclaim.Reclaimer
	// CommitLatency runs from a batch's proposal until this node has applied it.
	CommitLatency stats.Histogram
	// Mirrors has what each mirror last said of itself.
	Mirrors  Mirrors
	Sharding Sharding

	events    *events.Hubs
	proposals proposals
	saves     saves
	summary   atomic.Pointer[Summary]

	config      cluster.Config
	log, audit  *slog.Logger
	setLogLevel func(setting.LogLevel)
	layers      layers
	settings    atomic.Pointer[setting.Values]
	// reconfigured is raised when the settings or the users have changed.
	reconfigured chan struct{}
	logins       logins
	userFile     userFile
	// term is the latest in which this node has led.
	term        atomic.Pointer[cluster.Term]
	mostClients int
	// wantedClients is maxclients as it was last given.
	wantedClients int
	answers       [topics]func(msg []byte) []byte

	entry         fsm.Entry       // reused by Apply
	appliedIndex  uint64          // of that entry
	notedSettings *setting.Values // as noteLogins last saw them
	snapshots     atomic.Int32    // being written

	// posted is the machine's count of records for other shards, as of the last entry.
	posted int64
	// admitted is closed, by admit, once the shard has main's users and settings.
	admitted chan struct{}
	admit    func()

	started chan struct{}
	stop    context.CancelFunc
	running sync.WaitGroup
}

// New checks the settings and returns an empty replica that has not started.
func New(o Options) (*Replica, error) {
	r := &Replica{events: events.New(), config: o.Cluster, log: o.Cluster.Logger,
		audit: o.Audit, reconfigured: make(chan struct{}, 1), started: make(chan struct{})}
	r.logins.unsaved, r.userFile.settled = make(chan struct{}, 1), make(chan struct{})
	r.summary.Store(new(Summary))
	r.admitted = make(chan struct{})
	r.admit = sync.OnceFunc(func() { close(r.admitted) })
	if r.Shard() == shard.Main {
		r.admit()
	}
	r.mostClients, r.setLogLevel = o.MostClients, o.SetLogLevel
	if err := r.setOwn(o.Settings, o.Sources); err != nil {
		return nil, err
	}
	r.Reclaimer = reclaim.New(r.Settings, r.log)
	r.proposals.waiting = map[*cluster.Proposal]receiver{}
	r.saves.latest.Store(time.Now().Unix())
	r.config.Opening = r.opening
	r.config.AuditEvery = time.Minute
	r.config.Lead = r.lead
	r.config.HasDeadlines = func() bool {
		has := true // a state that is being loaded may have some
		r.Machine.Inspect(func(keys *keyspace.Keyspace, _ keyspace.Millis) { has = keys.NextDue() != 0 })
		return has
	}
	r.config.Serve = r.Answer
	r.config.ServeShard = r.serveShard
	r.config.Describe = fsm.Summarize
	r.Handle(topicReclaim, func(msg []byte) []byte { r.Reclaimer.Receive(msg); return nil })
	r.Handle(topicProgress, r.progress)
	return r, nil
}

// Start opens the data folder and the peer port. It does not wait for a quorum.
// nodeCommands are those that the front end serves itself, which scripts cannot call.
// fileUsers are those of the node's file, or nil if it has none.
func (r *Replica) Start(nodeCommands []command.Spec, fileUsers acl.Users) (err error) {
	defer close(r.started)
	r.Machine = fsm.New(fsm.Options{
		Observer: observer{r.Reclaimer, r.events}, Configured: r.configured, NodeCommands: nodeCommands,
		ReadPanicked: r.readFailed, Placed: r.placed,
	})
	r.Reclaimer.Bind(r.Machine)
	r.Cluster, err = cluster.Start(r.config, machine{r})
	if err != nil {
		return err
	}
	var ctx context.Context
	ctx, r.stop = context.WithCancel(context.Background())
	if r.config.Disk == nil {
		r.recallLogins()
		r.running.Go(func() { r.keepLogins(ctx) })
	}
	if r.Shard() != shard.Main {
		fileUsers = nil // main's file holds for all
	}
	r.openUserFile(fileUsers)
	if fileUsers != nil {
		r.running.Go(func() { r.settleUserFile(ctx, fileUsers) })
	}
	r.running.Go(func() { r.warnOfOverruled(ctx) })
	r.running.Go(func() { r.reportProgress(ctx) })
	r.renewSummary(true)
	r.running.Go(func() { r.summarize(ctx) })
	r.running.Go(func() { r.events.Blocked.Run(ctx, r.available) })
	r.running.Go(func() {
		r.Reclaimer.Run(ctx, r.Cluster, func(msg []byte) { r.Cluster.Tell(message(topicReclaim, msg)) })
	})
	return nil
}

// Close stops a replica that has started.
func (r *Replica) Close() error {
	r.stop()
	err := r.Cluster.Close()
	r.running.Wait()
	return err
}

func (r *Replica) lead(ctx context.Context, term *cluster.Term) {
	<-r.started
	if r.Cluster != nil {
		r.term.Store(term)
		var duties sync.WaitGroup
		if r.Sharding.Lead != nil {
			duties.Go(func() { r.Sharding.Lead(ctx, term) })
		}
		r.Reclaimer.Lead(ctx, r.Cluster, term)
		duties.Wait()
	}
}

// CaughtUp reports whether the node has applied what was committed before it
// started, and has not since been found to differ from the majority. Otherwise
// its copy may not be served.
func (r *Replica) CaughtUp() bool {
	return r.Cluster.Healthy() && r.userFile.pending.Load() == nil && r.isAdmitted()
}

// AwaitCatchUp waits until CaughtUp holds or ctx ends, and reports which.
func (r *Replica) AwaitCatchUp(ctx context.Context) bool {
	for _, reached := range []<-chan struct{}{r.userFile.settled, r.admitted, r.Cluster.CaughtUp()} {
		select {
		case <-reached:
		case <-ctx.Done():
			return false
		}
	}
	return true
}

// TryBarrier lets a command that must work with no quorum see, when there is one,
// what other nodes have acknowledged.
func (r *Replica) TryBarrier() {
	if r.Cluster.Status().LeaderID != "" {
		_ = r.Cluster.TryBarrier(250 * time.Millisecond) // the node's own view will do
	}
}

// Events is where this node's connections hear of what it applies.
func (r *Replica) Events() *events.Hubs { return r.events }

// Users returns the users without taking the state's lock. Until the node
// has caught up they are the newest that it knows of, which the state may not have yet.
func (r *Replica) Users() *acl.Users {
	if pending := r.userFile.pending.Load(); pending != nil {
		return pending
	}
	if recalled := r.logins.recalled.Load(); recalled != nil && !r.Cluster.Healthy() {
		return recalled
	}
	return r.Machine.Users()
}

// BatchBytes is the growth at which a batch should take no more commands, or zero.
func (r *Replica) BatchBytes() int { return r.Reclaimer.BatchBytes() }

// Full reports whether this node's copy is over maxmemory, with nothing to evict.
func (r *Replica) Full() bool { return r.Settings().MaxMemory > 0 && r.Machine.Full() }

// BuildLevel is the level of this build. A build for fault tests may have a command above it.
func BuildLevel() uint32 {
	newest := uint32(level.Newest)
	for _, spec := range fsm.Commands() {
		newest = max(newest, spec.Level)
	}
	return newest
}

// Level is the newest command set that every member can apply.
func (r *Replica) Level() uint32 { return r.Cluster.Level() }

// Audit returns how this node's state last compared with the majority's.
func (r *Replica) Audit() cluster.Audit { return r.Cluster.Audit() }

// Ready returns why clients should not be sent to this node, or nil.
func (r *Replica) Ready() error {
	switch {
	case r.Cluster.Leaving():
		return errors.New("the node is stopping")
	case r.Audit().Verdict == cluster.Differs:
		return errors.New("the node's state differs from the majority's, and is being reloaded")
	case r.Cluster.Healthy() && !r.isAdmitted():
		return errors.New("main has not admitted the node's shard yet")
	case !r.CaughtUp():
		return errors.New("the node has not caught up with a cluster yet")
	}
	return r.Cluster.TryBarrier(time.Second)
}
