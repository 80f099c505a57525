package bench

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

const (
	largeKeys, smallKeys = 10_000_000, 100_000
	largeDuration        = 10 * time.Second
	// snapshotTimeout covers writing as much log as the data is large, and then three snapshots in turn.
	snapshotTimeout = 10 * time.Minute
	// snapshotBytes is a node's default. It is scaled with the keys.
	snapshotBytes = 64 << 20

	largeBytes, restartTime    = "bytes a key at 10M", "restart"
	largeRate, smallRate       = "rate at 10M", "100,000 keys"
	largeP99, smallP99         = "p99 at 10M", "p99 at 100,000 keys"
	largePeak, largeRest       = "peak memory at 10M", "memory at rest"
	largeSlowest, smallSlowest = "slowest at 10M", "slowest at 100,000 keys"
)

func init() {
	register(suite{
		name: "large",
		about: "10M keys against 100,000: half GET and half SET on the leader, over all the keys, for 10 s " +
			"and until the log has made every node take a snapshot. Latency is that of a whole pipeline.",
		trials: []trial{{"10M keys", largeCluster}, {"100,000 keys", smallCluster}},
		rows: []row{
			{"Anonymous resident memory at 10M keys", "bytes a key", largeBytes, "",
				target{atMost: 105, absolute: true}},
			{"Throughput across a snapshot", "ops/s", largeRate, smallRate, target{atLeast: 0.7}},
			{"p99 latency across a snapshot", "ms", largeP99, smallP99, target{atMost: 2}},
			{"Slowest pipeline across a snapshot", "ms", largeSlowest, smallSlowest,
				target{atMost: 100, absolute: true}},
			{"Highest anonymous resident memory meanwhile", "MB", largePeak, largeRest, target{atMost: 1.25}},
			{"Restart of a follower at 10M keys, until ready", "s", restartTime, "", target{}},
		},
	})
}

func (r *run) snapshotFlags() []string {
	return []string{"--snapshot-bytes", strconv.Itoa(r.scaled(snapshotBytes))}
}

func largeCluster(r *run) error {
	c, err := r.lab.StartCluster(3, r.snapshotFlags()...)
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
	if err := r.recordMemory(largeRest, nodes); err != nil {
		return err
	}
	peak, err := r.acrossSnapshot(nodes, keys, largeRate, largeP99, largeSlowest)
	if err != nil {
		return err
	}
	r.record(largePeak, float64(peak)/1e6)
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
		if err := r.fill(nodes[0], keys); err != nil {
			return err
		}
		_, err := r.acrossSnapshot(nodes, keys, smallRate, smallP99, smallSlowest)
		return err
	}, r.snapshotFlags()...)
}

// acrossSnapshot runs the load until each node has a snapshot that was begun under it. It returns the highest
// anonymous resident memory of any node meanwhile.
func (r *run) acrossSnapshot(nodes []*harness.Server, keys int, rate, p99, slowest string) (peak int64, err error) {
	began := time.Now()
	start, err := nodes[0].InfoInt("raft_applied_index")
	if err != nil {
		return 0, err
	}
	var ended atomic.Bool
	load := mixture(largeDuration, 5, func(random *rand.Rand) func() uint64 {
		return func() uint64 { return random.Uint64N(uint64(keys)) }
	})
	load.prolonged = func() bool { return !ended.Load() }
	unsaved := nodes
	watch := func() error {
		// INFO is asked for seldom, and of one node, so that it adds little to the load.
		for range 10 {
			time.Sleep(20 * time.Millisecond)
			bytes, err := largestMemory(nodes)
			if err != nil {
				return err
			}
			peak = max(peak, bytes)
		}
		if len(unsaved) == 0 {
			return nil
		}
		index, err := unsaved[0].InfoInt("raft_snapshot_index")
		if index > start {
			unsaved = unsaved[1:]
		} else if err == nil && time.Since(began) > snapshotTimeout {
			err = fmt.Errorf("%s has taken no snapshot in %v", unsaved[0].Name, snapshotTimeout)
		}
		return err
	}
	err = r.beside(func() error {
		err := watch()
		ended.Store(err != nil || len(unsaved) == 0)
		return err
	}, func() error {
		result, err := r.drive(load, nodes[0])
		r.record(rate, result.perSecond)
		r.record(p99, millis(result.p99))
		r.record(slowest, millis(result.slowest))
		return err
	})
	return peak, err
}
