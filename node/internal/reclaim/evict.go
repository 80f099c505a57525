package reclaim

import (
	"context"
	"time"

	"github.com/mayfly/mayfly/expire"
	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/setting"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/node/internal/wait"
)

// hintWait is how long a leader that needs hints puts off evicting for the
// followers to send theirs. Writers wait meanwhile, so it must leave room for
// an election within request-timeout.
const hintWait = 500 * time.Millisecond

var policies = map[setting.Policy]expire.Policy{
	setting.AllKeysLRU:     {Order: expire.LeastRecent},
	setting.AllKeysLFU:     {Order: expire.LeastFrequent},
	setting.AllKeysRandom:  {Order: expire.Random},
	setting.VolatileLRU:    {Order: expire.LeastRecent, Volatile: true},
	setting.VolatileLFU:    {Order: expire.LeastFrequent, Volatile: true},
	setting.VolatileRandom: {Order: expire.Random, Volatile: true},
	setting.VolatileTTL:    {Order: expire.SoonestDeadline, Volatile: true},
}

// headroom is how far under maxmemory eviction goes, so that a full cache does
// not pay one more entry for each write.
func headroom(limit int64) int64 { return min(limit/256, 256<<10) }

// evictor is the leader's duty to keep the data under maxmemory.
type evictor struct {
	*term
	finder  expire.Finder
	victims expire.Evictor
	// hintsBy is when to stop waiting for hints. It is zero while none are needed.
	hintsBy time.Time
}

func (e *evictor) loop(ctx context.Context) {
	defer e.stats.exceeded(false)
	for ctx.Err() == nil {
		s := e.settings()
		switch {
		case !needsHints(s):
			e.hintsBy = time.Time{}
		case e.hintsBy.IsZero():
			// The sweep for victims starts again, behind the followers' hints.
			e.hintsBy, e.victims = e.now().Add(hintWait), expire.Evictor{}
		}
		switch over, acted := e.step(ctx, s); {
		case acted:
		case over:
			// Only time can help: a key may die, or the wait for hints end.
			wait.Pause(ctx, tick, e.wakeEvictor)
		default:
			e.wakeEvictor.Wait(ctx)
		}
	}
}

// step logs at most one entry. Dead keys go first, under every strategy and
// policy, noeviction included.
func (e *evictor) step(ctx context.Context, s *setting.Values) (over, acted bool) {
	if s.MaxMemory == 0 {
		e.stats.exceeded(false)
		return false, false
	}
	policy, evicts := policies[s.Policy]
	policy.Samples = s.Samples
	evicts = evicts && (!e.now().Before(e.hintsBy) || e.hintSenders.complete(e.peers.Status()))
	room := headroom(s.MaxMemory)
	var dead expire.Plan
	live, _ := e.plan(time.Time{}, func(keys *keyspace.Keyspace, now keyspace.Millis, b expire.Budget) expire.Plan {
		over = keys.Used() > s.MaxMemory
		if !over {
			return expire.Plan{}
		}
		dead = e.finder.Plan(keys, now, expire.Everywhere, s.ExpireWorkers, b)
		if dead.More || !evicts {
			return expire.Plan{}
		}
		need := keys.Used() - s.MaxMemory + room
		for _, key := range dead.Keys {
			if entry, _ := keys.DB(key.DB).Get(key.Name); entry.Deadline.Passed(now) {
				need -= entry.Size(key.Name)
			}
		}
		if need <= room {
			return expire.Plan{}
		}
		meter := e.meter(s)
		return e.victims.Plan(keys, need, policy, &meter, b)
	})
	e.stats.exceeded(over)
	// Both go in one entry, or keys that keep dying could put eviction off for ever.
	e.commit(ctx, append(opsOf(dead, fsm.ExpireOp), opsOf(live, func(db int, keys [][]byte) fsm.Op {
		return fsm.EvictOp(db, room, keys)
	})...))
	return over, len(dead.Keys)+len(live.Keys) > 0 || live.More
}
