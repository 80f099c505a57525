package bench

import (
	"errors"
	"fmt"
	"time"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

const (
	massKeys = 500_000

	// The figures of a mass expiry are its label and one of these.
	reclaimed, slowestGet = ", reclaimed in", ", slowest GET"
)

func init() {
	register(suite{
		name: "mass",
		about: "500,000 keys with one deadline, from then until the leader or primary holds none, " +
			"while one client reads from it.",
		trials: []trial{
			mayflyMass("Mayfly", massKeys),
			{"Redis", func(r *run) error {
				servers, err := r.lab.StartReplicatedRedis()
				if err != nil {
					return err
				}
				return r.massExpiry("Redis", servers[0], massKeys)
			}},
		},
		rows: []row{
			{"500,000 keys with one deadline: time to reclaim", "ms", "Mayfly" + reclaimed, "Redis" + reclaimed,
				target{atMost: 0.6}},
			{"Slowest GET meanwhile", "ms", "Mayfly" + slowestGet, "Redis" + slowestGet, target{atMost: 1}},
		},
	})
	register(suite{
		name:  "workers",
		about: "The mass expiry with `expire-workers` 2 against 1.",
		trials: []trial{
			mayflyMass("one worker", massKeys, "--expire-workers", "1"),
			mayflyMass("two workers", massKeys, "--expire-workers", "2"),
		},
		rows: []row{
			{"Two workers: time to reclaim", "ms", "two workers" + reclaimed, "one worker" + reclaimed, target{}},
			{"Two workers: slowest GET", "ms", "two workers" + slowestGet, "one worker" + slowestGet, target{}},
		},
	})
	register(suite{
		name:   "tenfold",
		about:  "The mass expiry with ten times the keys. A round needs about 2 GB of memory and a minute or two.",
		trials: []trial{mayflyMass("500,000 keys", massKeys), mayflyMass("5M keys", 10*massKeys)},
		rows: []row{
			{"5M keys with one deadline: time to reclaim", "ms", "5M keys" + reclaimed, "500,000 keys" + reclaimed,
				target{atMost: 12}},
			{"5M keys with one deadline: slowest GET", "ms", "5M keys" + slowestGet,
				"500,000 keys" + slowestGet, target{atMost: 50, absolute: true}},
		},
	})
}

func mayflyMass(label string, keys int, flags ...string) trial {
	return trial{label, func(r *run) error {
		return r.withRoles(func(leader, _ *harness.Server) error { return r.massExpiry(label, leader, keys) }, flags...)
	}}
}

func (r *run) massExpiry(label string, s *harness.Server, keys int) error {
	client := s.Client()
	if err := client.Set(r.ctx, "lasting", doomedValue, 0).Err(); err != nil {
		return err
	}
	deadline, err := r.doom(s, r.scaled(keys), func(int) time.Duration { return 0 })
	if err != nil {
		return err
	}
	if n, err := client.DBSize(r.ctx).Result(); n != int64(r.scaled(keys))+1 {
		return errors.Join(err, fmt.Errorf("%s holds %d keys before the deadline", s.Name, n))
	}
	if err := sleepUntil(r.ctx, deadline.Add(-20*time.Millisecond)); err != nil {
		return err
	}
	var slowest, took time.Duration
	err = r.beside(func() error {
		sent := time.Now()
		err := client.Get(r.ctx, "lasting").Err()
		slowest = max(slowest, time.Since(sent))
		return err
	}, func() error {
		for {
			n, err := client.DBSize(r.ctx).Result()
			took = time.Since(deadline)
			if err != nil || n == 1 {
				return err
			}
			if took > 5*harness.Patience {
				return fmt.Errorf("%s still holds %d keys after %v", s.Name, n, took)
			}
			time.Sleep(5 * time.Millisecond)
		}
	})
	if err == nil {
		r.record(label+reclaimed, millis(took))
		r.record(label+slowestGet, millis(slowest))
	}
	return err
}
