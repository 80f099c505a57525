package bench

import (
	"errors"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

const (
	largeKeys, smallKeys = 10_000_000, 100_000
	largeDuration        = 10 * time.Second
	saveTimeout          = 5 * harness.Patience // a snapshot rests while writes go on

	largeBytes, restartTime    = "bytes a key at 10M", "restart"
	largeRate, smallRate       = "rate at 10M", "100,000 keys"
	largeP99, smallP99         = "p99 at 10M", "p99 at 100,000 keys"
	largeSlowest, smallSlowest = "slowest at 10M", "slowest at 100,000 keys"
)

func init() {
	register(suite{
		name: "large",
		about: "10M keys against 100,000: half GET and half SET on the leader, over all the keys, for 10 s " +
			"or until every node has taken a snapshot and compacted its log. Latency is that of a whole pipeline.",
		trials: []trial{{"10M keys", largeCluster}, {"100,000 keys", smallCluster}},
		rows: []row{
			{"Anonymous resident memory at 10M keys", "bytes a key", largeBytes, "",
				target{atMost: 105, absolute: true}},
			{"Throughput across a snapshot", "ops/s", largeRate, smallRate, target{atLeast: 0.7}},
			{"p99 latency across a snapshot", "ms", largeP99, smallP99, target{atMost: 1.43}},
			{"Slowest pipeline across a snapshot", "ms", largeSlowest, smallSlowest,
				target{atMost: 50, absolute: true}},
			{"Restart of a follower at 10M keys, until ready", "s", restartTime, "", target{}},
		},
	})
}

func largeCluster(r *run) error {
	c, err := r.lab.StartCluster(3)
	if err != nil {
		return err
	}
	nodes, err := leaderFirst(c)
	if err != nil {
		return err
	}
	keys := r.scaled(largeKeys)
	if err := r.bytesPerKey(largeBytes, nodes, keys); err != nil {
		return err
	}
	if err := r.acrossSnapshot(nodes, keys, largeRate, largeP99, largeSlowest); err != nil {
		return err
	}
	leader, err := c.Leader()
	if err != nil {
		return err
	}
	follower := c.Others(leader)[0]
	follower.Kill()
	start := time.Now()
	err = errors.Join(follower.Start(), follower.WaitReady())
	r.record(restartTime, time.Since(start).Seconds())
	return err
}

func smallCluster(r *run) error {
	return r.withTrio(func(nodes []*harness.Server) error {
		keys := r.scaled(smallKeys)
		return errors.Join(r.fill(nodes[0], keys), r.acrossSnapshot(nodes, keys, smallRate, smallP99, smallSlowest))
	})
}

func (r *run) acrossSnapshot(nodes []*harness.Server, keys int, rate, p99, slowest string) error {
	var saving errgroup.Group
	var saved atomic.Int64
	for _, n := range nodes {
		saving.Go(func() error {
			defer saved.Add(1)
			return n.Client().WithTimeout(saveTimeout).Save(r.ctx).Err()
		})
	}
	load := mixture(largeDuration, 5, func(random *rand.Rand) func() uint64 {
		return func() uint64 { return random.Uint64N(uint64(keys)) }
	})
	load.prolonged = func() bool { return saved.Load() < int64(len(nodes)) }
	result, err := r.drive(load, nodes[0])
	r.record(rate, result.perSecond)
	r.record(p99, millis(result.p99))
	r.record(slowest, millis(result.slowest))
	return errors.Join(err, saving.Wait())
}
