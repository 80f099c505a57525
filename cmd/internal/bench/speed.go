package bench

import (
	"errors"

	"github.com/mayfly/mayfly/cmd/internal/harness"
)

var (
	pipelinedSet = load{test: "set", clients: 50, pipeline: 16, requests: 1_000_000, column: perSecond}
	pipelinedGet = load{test: "get", clients: 50, pipeline: 16, requests: 2_000_000, column: perSecond}
	loneSet      = load{test: "set", clients: 1, pipeline: 1, requests: 2_000, column: medianLatency}
)

const (
	redisSet, leaderSet, followerSet = "Redis SET, `appendfsync always`", "leader SET", "follower SET"
	redisGet, leaderGet, followerGet = "Redis GET", "leader GET", "follower GET"
	leaderLone, followerLone         = "leader lone SET", "follower lone SET"
)

func init() {
	register(suite{
		name:   "speed",
		about:  "SET and GET with default settings, under `redis-benchmark -c 50 -d 32 -r 100000`.",
		trials: []trial{{"Mayfly", mayflySpeed}, {"Redis", redisSpeed}},
		rows: []row{
			{"SET, pipeline 16, on the leader", "ops/s", leaderSet, redisSet, target{atLeast: 0.7}},
			{"SET, pipeline 16, through a follower", "ops/s", followerSet, leaderSet, target{atLeast: 0.7}},
			{"A lone SET through a follower, median latency", "ms", followerLone, leaderLone, target{atMost: 2}},
			{"GET, pipeline 16, linearizable, on the leader", "ops/s", leaderGet, redisGet, target{atLeast: 0.5}},
			{"GET, pipeline 16, linearizable, on a follower", "ops/s", followerGet, redisGet, target{atLeast: 0.5}},
		},
	})
}

// The SETs come first so that the GETs find their keys.
func mayflySpeed(r *run) error {
	return r.withRoles(func(leader, follower *harness.Server) error {
		return errors.Join(
			r.apply(leaderSet, leader, pipelinedSet),
			r.apply(followerSet, follower, pipelinedSet),
			r.apply(leaderLone, leader, loneSet),
			r.apply(followerLone, follower, loneSet),
			r.apply(leaderGet, leader, pipelinedGet),
			r.apply(followerGet, follower, pipelinedGet))
	})
}

func redisSpeed(r *run) error {
	servers, err := r.lab.StartReplicatedRedis(durableRedis...)
	if err != nil {
		return err
	}
	return errors.Join(
		r.apply(redisSet, servers[0], pipelinedSet),
		r.apply(redisGet, servers[0], pipelinedGet))
}
