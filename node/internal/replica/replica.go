// Package replica joins the state machine to the cluster, and feeds what is
// applied to the parts of a node that follow it: subscribers, trackers, blocked
// clients and the leader's duties.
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
	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/setting"
	"github.com/mayfly/mayfly/node/internal/blocking"
	"github.com/mayfly/mayfly/node/internal/pubsub"
	"github.com/mayfly/mayfly/node/internal/reclaim"
	"github.com/mayfly/mayfly/node/internal/tracking"
)

// Options describe a replica.
type Options struct {
	// Cluster lacks its callbacks, which the replica supplies.
	Cluster cluster.Config
	// Settings are the start-up values that the user gave, by name.
	Settings map[string]string
	// NodeCommands are those that the front end serves itself.
	NodeCommands []command.Spec
}

// Replica is one node's copy of the cache.
type Replica struct {
	Machine  *fsm.Machine
	Cluster  *cluster.Cluster
	Keeper   *reclaim.Keeper
	PubSub   pubsub.Hub
	Tracking tracking.Table
	Blocked  *blocking.Hub
	// Gap is called when a snapshot has taken the place of entries, whose
	// messages and events this node's clients have therefore missed.
	Gap func()

	config   cluster.Config
	log      *slog.Logger
	startup  map[string]string
	settings atomic.Pointer[setting.Values]
	// overruled has the start-up values whose loss has been logged.
	overruled map[string]string
	answers   [topics]func(msg []byte) []byte

	entry     fsm.Entry    // reused by Apply
	snapshots atomic.Int32 // being written

	started chan struct{}
	stop    context.CancelFunc
	running sync.WaitGroup
}

// New checks the settings and returns an empty replica that has not started.
func New(o Options) (*Replica, error) {
	values, err := setting.Resolve(o.Settings)
	if err != nil {
		return nil, err
	}
	r := &Replica{Blocked: blocking.New(), Gap: func() {}, config: o.Cluster, log: o.Cluster.Logger,
		startup: o.Settings, overruled: map[string]string{}, started: make(chan struct{})}
	r.settings.Store(values)
	r.Keeper = reclaim.New(r.Settings, r.log)
	r.Machine = fsm.New(fsm.Options{Observer: observer{r.Keeper, r}, Configured: r.configured, NodeCommands: o.NodeCommands})
	r.Keeper.Bind(r.Machine)
	r.config.Opening = func() []byte {
		<-r.started
		var clusterLevel uint32
		if r.Cluster != nil {
			clusterLevel = r.Level()
		}
		return fsm.AppendPayload(nil, fsm.LeaderSettingsOp(sharedValues(values, clusterLevel)))
	}
	r.config.AuditEvery = time.Minute
	r.config.Lead = r.lead
	r.config.Serve = r.serve
	r.Answer(topicReclaim, func(msg []byte) []byte { r.Keeper.Receive(msg); return nil })
	r.Answer(topicProgress, r.progress)
	return r, nil
}

// Start opens the data folder and the peer port. It does not wait for a quorum.
func (r *Replica) Start() (err error) {
	defer close(r.started)
	r.Cluster, err = cluster.Start(r.config, machine{r})
	if err != nil {
		return err
	}
	var ctx context.Context
	ctx, r.stop = context.WithCancel(context.Background())
	r.running.Go(func() { r.Blocked.Run(ctx, r.Machine.Ready) })
	r.running.Go(func() {
		r.Keeper.Run(ctx, r.Cluster, func(msg []byte) { r.Cluster.Tell(message(topicReclaim, msg)) })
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
		r.Keeper.Lead(ctx, r.Cluster, term)
	}
}

// CaughtUp reports whether the node has applied what was committed before it
// started, and has not since been found to differ from the majority. Otherwise
// its copy may not be served.
func (r *Replica) CaughtUp() bool { return r.Cluster.Sound() }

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
	case !r.CaughtUp():
		return errors.New("the node has not caught up with a cluster yet")
	}
	_, err := r.Cluster.Barrier(time.Now().Add(time.Second))
	return err
}
