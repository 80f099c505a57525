package bench

import (
	"errors"
	"fmt"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

// rateLimiter allows ARGV[2] calls for a key in each window of ARGV[1] milliseconds.
const rateLimiter = `local count = redis.call('INCR', KEYS[1])
if count == 1 then redis.call('PEXPIRE', KEYS[1], ARGV[1]) end
if count > tonumber(ARGV[2]) then return {0, redis.call('PTTL', KEYS[1])} end
return {1, 0}`

const (
	leaderLimiter, followerLimiter = "leader EVALSHA", "follower EVALSHA"
	redisLimiter                   = "Redis EVALSHA, `appendfsync always`"
)

func init() {
	register(suite{
		name:   "scripts",
		about:  "A fixed-window rate limiter by EVALSHA, under `redis-benchmark -c 50 -P 16 -r 100000`.",
		trials: []trial{{"Mayfly", mayflyScripts}, {"Redis", redisScripts}},
		rows: []row{
			{"Rate limiter, pipeline 16, on the leader", "ops/s", leaderLimiter, redisLimiter, target{atLeast: 0.5}},
			{"Rate limiter, pipeline 16, through a follower", "ops/s", followerLimiter, redisLimiter,
				target{atLeast: 0.5}},
		},
	})
}

func mayflyScripts(r *run) error {
	return r.withRoles(func(leader, follower *harness.Server) error {
		return errors.Join(r.limit(leaderLimiter, leader), r.limit(followerLimiter, follower))
	})
}

func redisScripts(r *run) error {
	servers, err := r.lab.StartReplicatedRedis(durableRedis...)
	if err != nil {
		return err
	}
	return r.limit(redisLimiter, servers[0])
}

// limit runs the rate limiter on keys of its own, so that each figure starts with none.
func (r *run) limit(figure string, s *harness.Server) error {
	sha, err := s.Client().ScriptLoad(r.ctx, rateLimiter).Result()
	if err != nil {
		return fmt.Errorf("load the rate limiter: %w", err)
	}
	return r.apply(figure, s, load{clients: 50, pipeline: 16, requests: 300_000, column: perSecond,
		command: []string{"EVALSHA", sha, "1", s.Port() + ":__rand_int__", "60000", "3"}})
}
