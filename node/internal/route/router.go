package route

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/shard"
	"github.com/mayfly/mayfly/node/internal/replica"
	"github.com/mayfly/mayfly/node/internal/session"
	"github.com/mayfly/mayfly/node/internal/wait"
)

// Router is the replica, with a way in that reaches every shard.
type Router struct {
	*replica.Replica
	// Routed counts the commands that were sent to other shards, and Redirected those that got MOVED.
	Routed, Redirected atomic.Int64

	join []string
	log  *slog.Logger
	host *host
	view atomic.Pointer[view]

	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
	// sequence numbers this node's batches of writes. It is shared, since a shard may get a new remote.
	sequence atomic.Uint64

	mu      sync.Mutex // guards what follows, and orders the making of views
	own     *shard.Standing
	remotes map[string]*remote
	started bool
}

// commands has the specs of all that can be in a batch.
var commands = func() *command.Table[struct{}] {
	table := new(command.Table[struct{}])
	for _, spec := range fsm.Commands() {
		table.Add(spec, struct{}{})
	}
	return table
}()

// New returns the router of a replica that has not started. join has addresses at which main may be found.
func New(r *replica.Replica, join []string, log *slog.Logger) *Router {
	router := &Router{Replica: r, join: join, log: log, remotes: map[string]*remote{}}
	router.ctx, router.stop = context.WithCancel(context.Background())
	router.host = newHost(router)
	r.Sharding.Placed, r.Sharding.Serve, r.Sharding.Witness = router.placed, router.host.serve, witness{router.host}
	r.Events().OnPrefixes = router.announcePrefixes
	router.placed(shard.Alone())
	return router
}

// Start follows the replica's.
func (r *Router) Start() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.started = true
	r.renewView()
	r.running.Go(r.host.run)
}

// Close comes after the sessions have ended, and before the replica is closed.
func (r *Router) Close() error {
	r.mu.Lock()
	r.started = false
	r.stop()
	r.mu.Unlock()
	r.running.Wait()
	r.host.close()
	return nil
}

// NewRunner returns the way in for one connection's batches.
func (r *Router) NewRunner() session.Runner { return &runner{router: r, local: r.Replica.NewRunner()} }

// Full speaks only of a cluster of one shard. In any other, a transaction learns of it at EXEC.
func (r *Router) Full() bool { return r.view.Load().own.Whole() && r.Replica.Full() }

// Changed returns a channel that is closed when this node next learns something of the shards.
func (r *Router) Changed() <-chan struct{} { return r.view.Load().changed }

// Sharded reports whether the cluster has other shards than this node's.
func (r *Router) Sharded() bool { return !r.view.Load().alone }

func (r *Router) placed(own *shard.Standing) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.own = own
	r.renewView()
}

func (r *Router) requestTimeout() time.Duration {
	return time.Duration(r.Settings().RequestTimeoutMs) * time.Millisecond
}

// recheckEvery bounds a wait for news, since a shard can become ready with no change to the view.
const recheckEvery = 50 * time.Millisecond

// awaitNews waits briefly for a view after this one. It returns false once the deadline has passed.
func (r *Router) awaitNews(v *view, deadline time.Time) bool {
	left := time.Until(deadline)
	return left > 0 && wait.Pause(r.ctx, min(left, recheckEvery), v.changed)
}
