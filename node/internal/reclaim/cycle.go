package reclaim

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/mayfly/mayfly/expire"
	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/setting"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/node/internal/wait"
)

// spacing is the least time between two of the deadline strategy's entries, unless there is a backlog. A commit costs
// every node a sync however few keys it names, so keys that fall due close together wait for each other.
const spacing = 8 * time.Millisecond

// cycle is the leader's periodic search for dead keys.
//
// A key stays in the index until its entry is applied, so a second plan over
// the same partitions would name it again. The cycle therefore waits for each entry,
// except in a backlog: then it works on the two halves of the partitions in turn,
// and plans one while the other commits. No more than two of its entries are
// ever ahead of a client's write.
type cycle struct {
	*term
	schedule expire.Schedule
	finder   expire.Finder
	sampler  expire.Sampler

	backlog bool
	// quietUntil is when the spacing after the last entry ends. It is zero after a plan that left keys behind.
	quietUntil time.Time
	// half is the one to plan next. Its last entry has been applied.
	half     int
	inFlight [2]sync.WaitGroup
}

func (c *cycle) loop(ctx context.Context) {
	defer c.drain()
	for ctx.Err() == nil {
		s := c.settings()
		if s.Strategy != setting.Deadline {
			c.drain()
		}
		if s.Strategy == setting.Lazy {
			c.alarm.Store(0)
			c.wakeCycle.Wait(ctx)
			continue
		}
		wanted := c.wanted(s)
		now := c.now()
		mode, at := c.schedule.Next(now, tuning(s), wanted)
		quiet := s.Strategy == setting.Deadline && now.Before(c.quietUntil)
		if quiet && !at.After(c.quietUntil) {
			c.alarm.Store(0)
			wait.Pause(ctx, min(c.quietUntil.Sub(now), spacing), c.wakeCycle)
			continue
		}
		if at.After(now) {
			if s.Strategy == setting.Deadline && (wanted.IsZero() || wanted.After(now)) {
				c.alarm.Store(at.UnixMilli() - 1)
			} else {
				c.alarm.Store(0)
			}
			wait.Pause(ctx, at.Sub(now), c.wakeCycle)
			continue
		}
		c.alarm.Store(0)
		c.run(ctx, s, mode)
	}
}

// wanted returns when the strategy will next have work, or zero.
func (c *cycle) wanted(s *setting.Values) (at time.Time) {
	if s.Strategy == setting.Sample {
		if c.sampler.Behind(tuning(s)) {
			return c.now()
		}
		return at
	}
	// Until the alarm is set, an entry with any deadline must wake the cycle.
	c.alarm.Store(math.MaxInt64)
	c.machine.Inspect(func(keys *keyspace.Keyspace, _ keyspace.Millis) {
		if due := keys.NextDue(); due != 0 {
			// A key lives through the millisecond of its deadline.
			at = time.UnixMilli(int64(due)).Add(time.Millisecond)
		}
	})
	return at
}

func (c *cycle) run(ctx context.Context, s *setting.Values, mode expire.Mode) {
	until := c.schedule.Start(c.now(), tuning(s), mode)
	step := c.takeDue
	if s.Strategy == setting.Sample {
		step = c.takeSample
		c.sampler.Begin()
		defer func() {
			c.sampler.End()
			c.stats.setStale(c.sampler.Stale())
		}()
	}
	var busy time.Duration
	for {
		more, took := step(ctx, s, until)
		busy += took
		if !more || !c.now().Before(until) || ctx.Err() != nil {
			c.stats.ran(mode, busy, more)
			return
		}
	}
}

func (c *cycle) takeSample(ctx context.Context, s *setting.Values, until time.Time) (more bool, took time.Duration) {
	p, took := c.plan(until, func(keys *keyspace.Keyspace, now keyspace.Millis, b expire.Budget) expire.Plan {
		return c.sampler.Plan(keys, now, tuning(s), b)
	})
	c.commit(ctx, opsOf(p, fsm.ExpireOp))
	return p.More, took
}

func (c *cycle) takeDue(ctx context.Context, s *setting.Values, until time.Time) (more bool, took time.Duration) {
	partitions := expire.Everywhere
	if c.backlog {
		const size = keyspace.Shards / 2
		partitions = expire.Range{From: c.half * size, To: (c.half + 1) * size}
	}
	p, took := c.plan(until, func(keys *keyspace.Keyspace, now keyspace.Millis, b expire.Budget) expire.Plan {
		return c.finder.Plan(keys, now, partitions, s.ExpireWorkers, b)
	})
	c.quietUntil = time.Time{}
	if !c.backlog && !p.More {
		if len(p.Keys) > 0 {
			c.quietUntil = c.now().Add(spacing)
		}
		c.commitWith(ctx, c.proposer.ProposeShared, opsOf(p, fsm.ExpireOp))
		return false, took
	}
	if !c.backlog || !p.More {
		c.commit(ctx, opsOf(p, fsm.ExpireOp))
		c.drain()
		c.backlog = p.More
		return p.More, took
	}
	c.inFlight[c.half].Go(func() { c.commit(ctx, opsOf(p, fsm.ExpireOp)) })
	c.half = 1 - c.half
	c.inFlight[c.half].Wait()
	return true, took
}

func (c *cycle) drain() {
	c.inFlight[0].Wait()
	c.inFlight[1].Wait()
	c.backlog = false
}
