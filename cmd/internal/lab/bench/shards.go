package bench

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/fsm/shard"
)

const (
	ownShardSet, otherShardSet = "SET on its own shard", "routed SET"
	ownShardGet, otherShardGet = "GET on its own shard", "routed GET"

	clusterPortSet, redisClusterSet = "cluster port SET", "Redis Cluster SET, `appendfsync always`"
	clusterPortGet, redisClusterGet = "cluster port GET", "Redis Cluster GET"
)

func init() {
	register(suite{
		name: "routed",
		about: "Two shards of three nodes. `redis-benchmark` uses the ordinary port of main's leader, " +
			"with 100,000 keys that are all on main, or all on the other shard.",
		trials: []trial{{"Mayfly", routedSpeed}},
		rows: []row{
			{"SET, pipeline 16, routed to another shard", "ops/s", otherShardSet, ownShardSet, target{atLeast: 0.6}},
			{"GET, pipeline 16, routed to another shard", "ops/s", otherShardGet, ownShardGet, target{atLeast: 0.6}},
		},
	})
	register(suite{
		name: "cluster",
		about: "Three shards of three nodes, against a Redis Cluster of three primaries and six replicas. " +
			"The benchmark's own load has 16 connections to each primary, which send only that shard's keys.",
		trials: []trial{{"Mayfly", clusterPortSpeed}, {"Redis Cluster", redisClusterSpeed}},
		rows: []row{
			{"SET, pipeline 16, on the cluster port", "ops/s", clusterPortSet, redisClusterSet, target{atLeast: 0.9}},
			{"GET, pipeline 16, on the cluster port", "ops/s", clusterPortGet, redisClusterGet, target{atLeast: 0.8}},
		},
	})
}

// startShards starts n shards of three nodes with cluster ports. Main has every slot.
func (r *run) startShards(n int) (*harness.Sharded, error) {
	s, err := r.lab.Shards(3, []string{"b", "c"}[:n-1])
	if err == nil {
		err = s.OpenClusterPorts()
	}
	if err != nil {
		return nil, err
	}
	return s, s.Start()
}

// startEvenShards is startShards with the slots spread.
func (r *run) startEvenShards(n int) (*harness.Sharded, error) {
	s, err := r.startShards(n)
	if err != nil || n == 1 {
		return s, err
	}
	if err := s.Order("REBALANCE"); err != nil {
		return nil, err
	}
	return s, s.WaitLinked()
}

func routedSpeed(r *run) error {
	s, err := r.startEvenShards(2)
	if err != nil {
		return err
	}
	leader, err := s.Main.Leader()
	if err != nil {
		return err
	}
	// The slots of these tags are 3300 and 15495, and main keeps the lower half.
	const near, far = "{b}:__rand_int__", "{a}:__rand_int__"
	apply := func(figure string, l load, command ...string) error {
		l.command = command
		return r.apply(figure, leader.Server, l)
	}
	return errors.Join(
		apply(ownShardSet, pipelinedSet, "SET", near, smallValue),
		apply(otherShardSet, pipelinedSet, "SET", far, smallValue),
		apply(ownShardGet, pipelinedGet, "GET", near),
		apply(otherShardGet, pipelinedGet, "GET", far))
}

func clusterPortSpeed(r *run) error {
	s, err := r.startEvenShards(3)
	if err != nil {
		return err
	}
	return r.clusterSpeed(s.Main.Nodes[0].ClusterAddr, clusterPortSet, clusterPortGet)
}

func redisClusterSpeed(r *run) error {
	primaries, err := r.lab.StartRedisCluster(3, 3, durableRedis...)
	if err != nil {
		return err
	}
	return r.clusterSpeed(primaries[0].Addr, redisClusterSet, redisClusterGet)
}

func (r *run) clusterSpeed(seed, setFigure, getFigure string) error {
	outlets, err := r.primariesOf(seed)
	if err != nil {
		return err
	}
	rate := func(figure string, command ...string) error {
		start := time.Now()
		ops, err := r.driveEach(outlets, 3*time.Second, command)
		r.record(figure, ops/time.Since(start).Seconds())
		return err
	}
	return errors.Join(rate(setFigure, "SET", smallValue), rate(getFigure, "GET"))
}

// An outlet is an address, and the numbers of the keys to use there.
type outlet struct {
	addr string
	keys []uint64
}

const shardedKeys = 100_000

// primariesOf asks a node of either system for the primaries, and divides the keys among them.
func (r *run) primariesOf(seed string) ([]outlet, error) {
	shards, err := r.lab.Client((&harness.Server{Addr: seed}).Options()).ClusterShards(r.ctx).Result()
	if err != nil {
		return nil, err
	}
	var outlets []outlet
	var outletOf [shard.Slots]int
	for i, s := range shards {
		primary := slices.IndexFunc(s.Nodes, func(n redis.Node) bool { return n.Role == "master" })
		if primary < 0 {
			return nil, fmt.Errorf("%s lists a shard with no primary: %v", seed, s)
		}
		outlets = append(outlets, outlet{addr: harness.Loopback(int(s.Nodes[primary].Port))})
		for _, slots := range s.Slots {
			for slot := slots.Start; slot <= slots.End; slot++ {
				outletOf[slot] = i
			}
		}
	}
	for key := range shardedKeys {
		o := &outlets[outletOf[shard.Slot([]byte(cachedKey(key)))]]
		o.keys = append(o.keys, uint64(key))
	}
	return outlets, nil
}

// driveEach sends pipelines of one command to all outlets at once, and returns how many commands were answered.
// The key goes after the command's first word.
func (r *run) driveEach(outlets []outlet, duration time.Duration, command []string) (ops float64, err error) {
	const connections, depth = 16, 16
	var sent atomic.Int64
	var group errgroup.Group
	for _, o := range outlets {
		d := drive{clients: connections, duration: duration, pipelines: func(*rand.Rand) pipeline {
			return func(out *resp.Writer) (int, int) {
				for range depth {
					keyCommand(out, command[0], o.keys[rand.IntN(len(o.keys))], command[1:]...)
				}
				sent.Add(depth)
				return depth, depth
			}
		}}
		group.Go(func() error {
			_, err := r.drive(d, &harness.Server{Addr: o.addr})
			return err
		})
	}
	err = group.Wait()
	return float64(sent.Load()), err
}
