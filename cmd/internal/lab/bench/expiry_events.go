package bench

import (
	"fmt"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

const (
	// Keys fall due over dueSpan, and their events are awaited for watchSpan in all.
	dueSpan, watchSpan = 3 * time.Second, 6 * time.Second

	onceMayfly, onceRedis, onceFailover = "delivered once", "Redis", "delivered once, leader killed"
	lagP99, lagFailover                 = "p99 lag", "worst lag, leader killed"
)

var expiredEvents = []string{"--notify-keyspace-events", "Ex"}

func init() {
	all := target{atLeast: 100, absolute: true}
	register(suite{
		name: "events",
		about: "`expired` events for 5,000 keys due over 3 s among 1M that are not, " +
			"heard on a follower (Redis: the primary) for 6 s.",
		trials: []trial{{"Mayfly", mayflyEvents}, {"Redis", redisEvents}},
		rows: []row{
			{"Events delivered exactly once", "%", onceMayfly, onceRedis, all},
			{"Deadline to subscriber, p99", "ms", lagP99, "", target{atMost: 25, absolute: true}},
			{"Events delivered exactly once, leader killed midway", "%", onceFailover, "", all},
			{"Deadline to subscriber, worst, leader killed midway", "ms", lagFailover, "",
				target{atMost: 1500, absolute: true}},
		},
	})
}

func mayflyEvents(r *run) error {
	servers, err := r.startTrio(expiredEvents...)
	if err != nil {
		return err
	}
	leader, follower := servers[0], servers[1]
	if err := r.fill(leader, r.scaled(1_000_000)); err != nil {
		return err
	}
	calm, err := r.watch(follower, r.scaled(5000), func(*watched) error { return nil })
	if err != nil {
		return err
	}
	r.record(onceMayfly, calm.percentOnce())
	r.record(lagP99, millis(calm.lag(0.99)))

	killed, err := r.watch(follower, r.scaled(5000), func(w *watched) error {
		if err := sleepUntil(r.ctx, w.start.Add(dueSpan/2)); err != nil {
			return err
		}
		if info, err := leader.Info(); err != nil || info["raft_state"] != "leader" {
			return fmt.Errorf("%s no longer leads (%v)", leader.Name, err)
		}
		leader.Kill()
		return nil
	})
	if err != nil {
		return err
	}
	r.record(onceFailover, killed.percentOnce())
	r.record(lagFailover, millis(killed.lag(1)))
	return nil
}

func redisEvents(r *run) error {
	servers, err := r.lab.StartReplicatedRedis(expiredEvents...)
	if err != nil {
		return err
	}
	if err := r.fill(servers[0], r.scaled(1_000_000)); err != nil {
		return err
	}
	// A Redis replica announces an expiry as "del".
	w, err := r.watch(servers[0], r.scaled(5000), func(*watched) error { return nil })
	if err == nil {
		r.record(onceRedis, w.percentOnce())
	}
	return err
}

// watched is what a subscriber heard of keys that fell due evenly over dueSpan.
type watched struct {
	start time.Time
	// heard has, for each key, the times of its events since start.
	heard [][]time.Duration
}

func (w *watched) due(i int) time.Duration {
	return (dueSpan * time.Duration(i) / time.Duration(len(w.heard))).Truncate(time.Millisecond)
}

// gone is when the key's event came. One that never did counts as coming at the
// end of the watch, which flatters it.
func (w *watched) gone(i int) time.Duration {
	if len(w.heard[i]) == 0 {
		return watchSpan
	}
	return w.heard[i][0]
}

func (w *watched) lag(quantile float64) time.Duration {
	lags := make([]time.Duration, len(w.heard))
	for i := range lags {
		lags[i] = w.gone(i) - w.due(i)
	}
	slices.Sort(lags)
	return lags[min(int(quantile*float64(len(lags))), len(lags)-1)]
}

func (w *watched) percentOnce() float64 {
	once := 0
	for _, times := range w.heard {
		if len(times) == 1 {
			once++
		}
	}
	return 100 * float64(once) / float64(len(w.heard))
}

// deadAt counts the keys that were past their deadline and not yet announced.
func (w *watched) deadAt(t time.Duration) (n int) {
	for i := range w.heard {
		if w.due(i) < t && t <= w.gone(i) {
			n++
		}
	}
	return n
}

// watch writes n keys through the server and listens there for their events.
// meanwhile starts when the first key is due.
func (r *run) watch(s *harness.Server, n int, meanwhile func(*watched) error) (*watched, error) {
	w := &watched{heard: make([][]time.Duration, n)}
	var err error
	w.start, err = r.doom(s, n, w.due)
	if err != nil {
		return nil, err
	}
	sub := s.Client().Subscribe(r.ctx, "__keyevent@0__:expired")
	defer func() { _ = sub.Close() }()
	if _, err := sub.Receive(r.ctx); err != nil {
		return nil, err
	}
	messages, end := sub.Channel(redis.WithChannelSize(n)), time.After(time.Until(w.start.Add(watchSpan)))
	outcome := make(chan error, 1)
	go func() {
		err := sleepUntil(r.ctx, w.start)
		if err == nil {
			err = meanwhile(w)
		}
		outcome <- err
	}()
	for {
		select {
		case m := <-messages:
			var i int
			if _, err := fmt.Sscanf(m.Payload, doomedFormat, &i); err != nil || i >= n {
				return nil, fmt.Errorf("an event came for %q, which was not due", m.Payload)
			}
			w.heard[i] = append(w.heard[i], time.Since(w.start))
		case <-end:
			return w, <-outcome
		case <-r.ctx.Done():
			return nil, r.ctx.Err()
		}
	}
}
