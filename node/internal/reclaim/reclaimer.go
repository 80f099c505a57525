// Package reclaim gives memory back: it runs the leader's duties of expiry and
// eviction, and each node's side of them. Package expire decides what should
// go, and the state machine removes it when the leader's entry is applied.
package reclaim

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mayfly/mayfly/cluster"
	"github.com/mayfly/mayfly/expire"
	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/setting"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/node/internal/wait"
)

// Reclaimer is one node's part in expiry and eviction.
//
// On every node it keeps access hints, tells the leader of reads and of dead
// keys that reads have met, holds back writers that outrun eviction, and
// measures how late keys are removed. On the leader it also runs three duties,
// which end with the term: the cycle, the removal of reported keys, and eviction.
// Nothing here changes the replicated state, except by proposing an entry.
type Reclaimer struct {
	settings func() *setting.Values
	log      *slog.Logger
	machine  *fsm.Machine

	// live is the cluster, from the moment this node has caught up with it.
	// Entries applied before that are history, and say nothing about lag.
	live atomic.Pointer[peers]
	// term is nil unless this node leads.
	term atomic.Pointer[term]

	// clock is the time of hints: log time during replay, then cluster time,
	// moved on by each entry and each tick.
	clock atomic.Int64
	// loaded is the clock when the keys that have no hint were restored.
	loaded atomic.Int64
	// fresh is the hint that the machine gives to new keys.
	fresh atomic.Uint32

	outbox      outbox
	hintSenders hintSenders
	throttle    throttle
	lag         lagMeter
	stats       stats
}

// peers is what a Reclaimer needs of the cluster.
type peers interface {
	NowMicros() int64
	Status() cluster.Status
	CaughtUp() <-chan struct{}
}

// New returns a reclaimer that follows the node's current settings.
func New(settings func() *setting.Values, log *slog.Logger) *Reclaimer {
	r := &Reclaimer{settings: settings, log: log}
	r.outbox.filled = wait.NewSignal()
	r.throttle.turn, r.throttle.changed = make(chan struct{}, 1), wait.NewSignal()
	return r
}

// Bind gives the reclaimer its machine, before the first entry is applied.
func (r *Reclaimer) Bind(m *fsm.Machine) { r.machine = m }

// tick is how often a node with nothing to do moves its hint clock and looks
// for a new leader.
const tick = 50 * time.Millisecond

// Run does this node's background work until ctx ends. tell reaches the
// leader's Receive, with no promise that it arrives, and may keep the message.
func (r *Reclaimer) Run(ctx context.Context, c *cluster.Cluster, tell func(msg []byte)) {
	r.run(ctx, c, tell)
}

func (r *Reclaimer) run(ctx context.Context, c peers, tell func(msg []byte)) {
	select {
	case <-c.CaughtUp():
		r.live.Store(&c)
	case <-ctx.Done():
		return
	}
	together(
		func() { r.send(ctx, tell) },
		func() { r.syncHints(ctx, c, tell) },
		func() {
			for ok := true; ok; ok = wait.Pause(ctx, tick, nil) {
				r.advance(keyspace.Millis(c.NowMicros() / 1000))
			}
		})
}

// Applied follows each entry, outside the machine's lock.
func (r *Reclaimer) Applied(logTime keyspace.Millis) {
	r.advance(logTime)
	r.lag.settle(r.live.Load())
	s, t := r.settings(), r.term.Load()
	if r.throttle.waiting.Load() {
		r.throttle.changed.Raise()
	}
	if t != nil {
		t.applied(s)
	}
}

// Restored follows the replacement of the state by a snapshot.
func (r *Reclaimer) Restored() {
	r.fresh.Store(0)
	r.machine.Inspect(func(_ *keyspace.Keyspace, logTime keyspace.Millis) { r.loaded.Store(int64(logTime)) })
	r.advance(keyspace.Millis(r.loaded.Load()))
	r.throttle.changed.Raise()
}

// Workers is how many goroutines may apply a large expiry.
func (r *Reclaimer) Workers() int { return r.settings().ExpireWorkers }

func tuning(s *setting.Values) expire.Tuning { return expire.Tuning{Hz: s.Hz, Effort: s.ExpireEffort} }

// together runs the jobs side by side and waits for all.
func together(jobs ...func()) {
	var group sync.WaitGroup
	for _, job := range jobs {
		group.Go(job)
	}
	group.Wait()
}
