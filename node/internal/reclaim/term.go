package reclaim

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/mayfly/mayfly/cluster"
	"github.com/mayfly/mayfly/expire"
	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/setting"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/node/internal/wait"
)

const (
	// An entry of this size takes a millisecond or two to apply, which is as
	// long as it keeps a read or a write waiting.
	entryKeys  = 4096
	entryBytes = 256 << 10
	// planSlice is the longest that one plan holds the machine's read lock.
	planSlice = time.Millisecond
	// retryPause keeps a duty that cannot go on from spinning.
	retryPause = 10 * time.Millisecond
)

// proposer is what the duties need of a cluster.Term.
type proposer interface {
	Propose(payload []byte) error
	ProposeShared(payload []byte) error
}

// term is what the duties of one term of leadership share. It holds nothing
// that the next leader needs.
type term struct {
	*Reclaimer
	peers    peers
	proposer proposer

	// wakeCycle is raised by a change of settings, or by a deadline before alarm,
	// which is zero unless the cycle is asleep under the deadline strategy.
	wakeCycle wait.Signal
	alarm     atomic.Int64
	seen      atomic.Pointer[setting.Values]
	// wakeEvictor is raised while the data is over maxmemory.
	wakeEvictor wait.Signal
	reported    reported
}

// Lead does the leader's duties for one term, and returns once ctx has ended.
func (r *Reclaimer) Lead(ctx context.Context, c *cluster.Cluster, t *cluster.Term) {
	r.lead(ctx, c, t)
}

func (r *Reclaimer) lead(ctx context.Context, c peers, p proposer) {
	t := &term{Reclaimer: r, peers: c, proposer: p, wakeCycle: wait.NewSignal(), wakeEvictor: wait.NewSignal()}
	t.reported.filled = wait.NewSignal()
	r.term.Store(t)
	defer r.term.CompareAndSwap(t, nil)
	together(
		func() { (&cycle{term: t}).loop(ctx) },
		func() { (&evictor{term: t}).loop(ctx) },
		func() { t.removeReported(ctx) })
}

// applied wakes the duties for which an entry has made work.
func (t *term) applied(s *setting.Values) {
	if t.seen.Swap(s) != s {
		t.wakeCycle.Raise()
		t.wakeEvictor.Raise()
	}
	alarm := keyspace.Millis(t.alarm.Load())
	if alarm == 0 && s.MaxMemory == 0 {
		return
	}
	t.machine.Inspect(func(keys *keyspace.Keyspace, _ keyspace.Millis) {
		if alarm != 0 && keys.NextDue().Passed(alarm) {
			t.wakeCycle.Raise()
		}
		if s.MaxMemory > 0 && keys.Used() > s.MaxMemory {
			t.wakeEvictor.Raise()
		}
	})
}

func (t *term) now() time.Time { return time.UnixMicro(t.peers.NowMicros()) }

// plan calls a planner under the read lock, with the budget of one entry that
// ends no later than until. It also returns how long the planner took.
func (t *term) plan(until time.Time, planner planner) (p expire.Plan, took time.Duration) {
	t.machine.Inspect(func(keys *keyspace.Keyspace, logTime keyspace.Millis) {
		start := t.now()
		b := expire.Budget{Keys: entryKeys, Bytes: entryBytes, Clock: t.now, Until: start.Add(planSlice)}
		if !until.IsZero() && until.Before(b.Until) {
			b.Until = until
		}
		p = planner(keys, max(keyspace.Millis(start.UnixMilli()), logTime), b)
		took = t.now().Sub(start)
	})
	return p, took
}

// opsOf returns an op for each run of the plan's keys in one database.
func opsOf(p expire.Plan, op func(db int, keys [][]byte) fsm.Op) (ops []fsm.Op) {
	names, start := make([][]byte, len(p.Keys)), 0
	for i, key := range p.Keys {
		names[i] = key.Name
		if i+1 == len(p.Keys) || p.Keys[i+1].DB != key.DB {
			ops, start = append(ops, op(key.DB, names[start:i+1])), i+1
		}
	}
	return ops
}

// commit logs the ops as one entry and waits until it is applied. A failure
// needs no repair: the keys are still there for this leader or the next to find.
func (t *term) commit(ctx context.Context, ops []fsm.Op) { t.commitWith(ctx, t.proposer.Propose, ops) }

func (t *term) commitWith(ctx context.Context, propose func([]byte) error, ops []fsm.Op) {
	if len(ops) == 0 {
		return
	}
	if err := propose(fsm.AppendPayload(nil, ops...)); err != nil {
		t.log.Debug("removal not committed", "error", err)
		wait.Pause(ctx, retryPause, nil)
	}
}

// planner chooses keys to remove, within a budget.
type planner func(keys *keyspace.Keyspace, now keyspace.Millis, b expire.Budget) expire.Plan
