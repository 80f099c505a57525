package bench

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

// moveFigures names what is measured of one system's move.
type moveFigures struct{ speed, longestWait, rate, keys string }

var (
	mayflyMove = moveFigures{"move", "longest wait", "commands during the move", "keys moved"}
	redisMove  = moveFigures{
		"`redis-cli --cluster rebalance`", "Redis's longest wait", "Redis's commands", "Redis's keys",
	}
)

// redisMoveTime keeps a round short. Redis moves slot by slot, so its speed over the first ones stands for the rest.
const redisMoveTime = 15 * time.Second

func init() {
	register(suite{
		name: "move",
		about: "A second shard takes half of 2M small keys with TTLs. Each shard has three processes. " +
			"Meanwhile 8 goroutines GET and SET those keys with go-redis's cluster client, one command at a time. " +
			"Redis has `appendfsync always`, and `--cluster-pipeline 1000` in place of the default of 10. " +
			"Its rebalance is stopped after 15 s.",
		trials: []trial{{"Mayfly", moveInMayfly}, {"Redis Cluster", moveInRedis}},
		rows: []row{
			{"Moving the keys", "keys/s", mayflyMove.speed, redisMove.speed, target{atLeast: 1}},
			{"The longest wait of a command", "ms", mayflyMove.longestWait, redisMove.longestWait,
				target{atMost: 250, absolute: true}},
			{"The load meanwhile", "ops/s", mayflyMove.rate, redisMove.rate, target{}},
			{"Keys that moved", "keys", mayflyMove.keys, redisMove.keys, target{}},
		},
	})
}

func moveInMayfly(r *run) error {
	s, err := r.startShards(2)
	if err != nil {
		return err
	}
	source, err := s.Main.Leader()
	if err != nil {
		return err
	}
	atClusterPort := func(n *harness.Node) *redis.Client {
		options := n.Options()
		options.Addr = n.ClusterAddr
		return r.lab.Client(options)
	}
	return r.measureMove(mayflyMove, source.Server, atClusterPort(source), atClusterPort(s.Shards["b"].Nodes[0]),
		func() error { return s.Order("REBALANCE") })
}

func moveInRedis(r *run) error {
	primaries, err := r.lab.StartRedisCluster(2, 1, durableRedis...)
	if err != nil {
		return err
	}
	source, target := primaries[0], primaries[1].Client()
	rebalance := r.lab.Command("rebalance", "redis-cli", "--cluster", "rebalance", source.Addr,
		"--cluster-use-empty-masters", "--cluster-pipeline", "1000")
	return r.measureMove(redisMove, source, source.Client(), target, func() error {
		if err := rebalance.Start(); err != nil {
			return err
		}
		defer rebalance.Kill()
		end := time.Now().Add(time.Duration(r.scale * float64(redisMoveTime)))
		for rebalance.Running() {
			if time.Now().After(end) && target.DBSize(r.ctx).Val() > 0 {
				return nil
			}
			if err := sleepUntil(r.ctx, time.Now().Add(20*time.Millisecond)); err != nil {
				return err
			}
		}
		return rebalance.Wait()
	})
}

// measureMove fills a server that has every slot. from and to speak Redis Cluster, to that shard and to the other.
func (r *run) measureMove(f moveFigures, server *harness.Server, from, to *redis.Client, move func() error) error {
	keys := r.scaled(2_000_000)
	if err := r.fill(server, keys); err != nil {
		return err
	}
	start, stop := time.Now(), r.startClusterLoad(from.Options().Addr, keys)
	err := move()
	took := time.Since(start)
	commands, longest, loadErr := stop()
	if err := errors.Join(err, loadErr); err != nil {
		return err
	}
	var moved int64
	err = harness.Poll(func() error { // a MIGRATE may outlast the redis-cli that sent it
		kept, arrived := from.DBSize(r.ctx), to.DBSize(r.ctx)
		moved = arrived.Val()
		if moved == 0 || kept.Val()+moved != int64(keys) {
			return fmt.Errorf("of %d keys, the source has %v and the target %v", keys, kept, arrived)
		}
		return nil
	})
	if err != nil {
		return err
	}
	r.record(f.speed, float64(moved)/took.Seconds())
	r.record(f.longestWait, longest.Seconds()*1000)
	r.record(f.rate, float64(commands)/took.Seconds())
	r.record(f.keys, float64(moved))
	return nil
}

// startClusterLoad reads and overwrites keys that fill has made. A command's wait includes its redirections.
// An error, or a key that is missing, ends the load.
func (r *run) startClusterLoad(seed string, keys int) (stop func() (commands int64, longest time.Duration, err error)) {
	const workers = 8
	client := redis.NewClusterClient(&redis.ClusterOptions{
		Addrs: []string{seed}, MaxRedirects: 100, ReadTimeout: harness.Patience,
	})
	ctx, cancel := context.WithCancel(r.ctx)
	var group errgroup.Group
	var commands atomic.Int64
	longest := make([]time.Duration, workers)
	for i := range workers {
		group.Go(func() (err error) {
			for err == nil && ctx.Err() == nil {
				key, start := cachedKey(rand.IntN(keys)), time.Now()
				if commands.Add(1)%2 == 0 {
					err = client.Get(r.ctx, key).Err()
				} else {
					err = client.Set(r.ctx, key, smallValue, time.Hour).Err()
				}
				longest[i] = max(longest[i], time.Since(start))
			}
			return err
		})
	}
	return func() (int64, time.Duration, error) {
		cancel()
		err := group.Wait()
		return commands.Load(), slices.Max(longest), errors.Join(err, client.Close())
	}
}
