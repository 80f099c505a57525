package bench

import (
	"errors"
	"math/rand/v2"
	"time"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

var (
	pipelinedSet = load{test: "set", clients: 50, pipeline: 16, requests: 500_000, column: perSecond}
	pipelinedGet = load{test: "get", clients: 50, pipeline: 16, requests: 1_200_000, column: perSecond}
	singleGet    = load{test: "get", clients: 50, pipeline: 1, requests: 150_000, column: perSecond}
	loneSet      = load{test: "set", clients: 1, pipeline: 1, requests: 500, column: medianLatency}
	mixed        = mixture(2*time.Second, 1, func(random *rand.Rand) func() uint64 {
		return rand.NewZipf(random, 1.01, 1, 99_999).Uint64
	})
)

const (
	redisSet, leaderSet, followerSet = "Redis, `appendfsync always`", "the leader", "follower SET"
	redisGet, leaderGet, followerGet = "Redis GET", "leader GET", "follower GET"
	leaderLone, followerLone         = "the leader's latency", "follower lone SET"

	redisOneGet, leaderOneGet, followerOneGet = "Redis GET, no pipeline", "leader single GET", "follower single GET"
	redisWaited, drivenSet                    = "Redis, `WAITAOF 1 1` a pipeline", "driven SET"
	redisOneWaited, drivenOneSet              = "Redis, `WAITAOF 1 1` a write", "driven single SET"
	redisMixed, mayflyMixed                   = "Redis mixed, `appendfsync always`", "mixed"
	redisVolatile, unsyncedSet, localGet      = "Redis, no persistence", "unsynced SET", "local GET"
)

func init() {
	register(suite{
		name: "speed",
		about: "50 connections, 32-byte values and 100,000 keys, with default settings unless stated. " +
			"The WAITAOF and mixed rows use the benchmark's own load, and the others `redis-benchmark`.",
		trials: []trial{
			{"Mayfly", mayflySpeed}, {"Redis", redisSpeed}, {"Mayfly, relaxed", relaxedSpeed},
			{"Redis, no persistence", volatileSpeed},
		},
		rows: []row{
			{"SET, pipeline 16, on the leader", "ops/s", leaderSet, redisSet, target{atLeast: 1.1}},
			{"SET, pipeline 16, through a follower", "ops/s", followerSet, leaderSet, target{atLeast: 0.7}},
			{"A lone SET through a follower, median latency", "ms", followerLone, leaderLone, target{atMost: 2}},
			{"SET, pipeline 16, at equal durability", "ops/s", drivenSet, redisWaited, target{atLeast: 2.2}},
			{"SET, no pipeline, at equal durability", "ops/s", drivenOneSet, redisOneWaited, target{atLeast: 1.4}},
			{"SET, pipeline 16, `--fsync never`", "ops/s", unsyncedSet, redisVolatile, target{atLeast: 0.65}},
			{"GET, pipeline 16, linearizable, on the leader", "ops/s", leaderGet, redisGet, target{atLeast: 0.9}},
			{"GET, no pipeline, linearizable, on the leader", "ops/s", leaderOneGet, redisOneGet, target{atLeast: 0.8}},
			{"GET, pipeline 16, linearizable, on a follower", "ops/s", followerGet, redisGet, target{atLeast: 0.65}},
			{"GET, no pipeline, linearizable, on a follower", "ops/s", followerOneGet, redisOneGet,
				target{atLeast: 0.65}},
			{"GET, pipeline 16, `--reads local`", "ops/s", localGet, redisGet, target{atLeast: 1}},
			{"90% GET, 10% SET with TTLs, Zipf keys, pipelines of 1 to 32, on all nodes", "ops/s", mayflyMixed,
				redisMixed, target{atLeast: 1}},
		},
	})
}

// The SETs come first so that the GETs find their keys.
func mayflySpeed(r *run) error {
	return r.withTrio(func(nodes []*harness.Server) error {
		leader, follower := nodes[0], nodes[1]
		return errors.Join(
			r.apply(leaderSet, leader, pipelinedSet),
			r.apply(followerSet, follower, pipelinedSet),
			r.apply(leaderLone, leader, loneSet),
			r.apply(followerLone, follower, loneSet),
			r.apply(leaderGet, leader, pipelinedGet),
			r.apply(followerGet, follower, pipelinedGet),
			r.apply(leaderOneGet, leader, singleGet),
			r.apply(followerOneGet, follower, singleGet),
			r.throughput(drivenSet, sets(16), leader),
			r.throughput(drivenOneSet, sets(1), leader),
			r.throughput(mayflyMixed, mixed, nodes...))
	})
}

func redisSpeed(r *run) error {
	servers, err := r.lab.StartReplicatedRedis(durableRedis...)
	if err != nil {
		return err
	}
	primary := servers[0]
	return errors.Join(
		r.apply(redisSet, primary, pipelinedSet),
		r.apply(redisGet, primary, pipelinedGet),
		r.apply(redisOneGet, primary, singleGet),
		r.throughput(redisWaited, sets(16, "WAITAOF", "1", "1", "0"), primary),
		r.throughput(redisOneWaited, sets(1, "WAITAOF", "1", "1", "0"), primary),
		r.throughput(redisMixed, mixed, primary))
}

func relaxedSpeed(r *run) error {
	return r.withRoles(func(leader, _ *harness.Server) error {
		return errors.Join(r.apply(unsyncedSet, leader, pipelinedSet), r.apply(localGet, leader, pipelinedGet))
	}, "--fsync", "never", "--reads", "local")
}

func volatileSpeed(r *run) error {
	servers, err := r.lab.StartReplicatedRedis()
	if err != nil {
		return err
	}
	return r.apply(redisVolatile, servers[0], pipelinedSet)
}
