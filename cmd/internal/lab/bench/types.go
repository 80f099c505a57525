package bench

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

const hashCount = 100_000

var typedWrites = []string{"HSET", "LPUSH", "SADD", "ZADD"}

func init() {
	var rows []row
	for _, name := range typedWrites {
		rows = append(rows, row{name + ", pipeline 16, on the leader", "ops/s", name, "SET", target{atLeast: 0.7}})
	}
	register(suite{
		name: "types",
		about: "Writes to one large value of each type beside SET, under `redis-benchmark -c 50 -d 32 -r 100000`; " +
			"and the RssAnon of a lone server 5 s after loading hashes with 16-byte keys and values.",
		trials: []trial{{"Mayfly writes", typedSpeed}, {"Mayfly hashes", mayflyHashes}, {"Redis hashes", redisHashes}},
		rows: append(rows,
			row{
				"100,000 five-field hashes, the whole process", "bytes a hash", "Mayfly in all", "Redis in all",
				target{atMost: 1.2},
			},
			row{
				"100,000 five-field hashes, growth from empty", "bytes a hash", "Mayfly growth", "Redis growth",
				target{atMost: 1.2},
			}),
	})
}

func typedSpeed(r *run) error {
	return r.withRoles(func(leader, _ *harness.Server) (err error) {
		for _, name := range append([]string{"SET"}, typedWrites...) {
			l := pipelinedSet
			l.test = strings.ToLower(name)
			err = errors.Join(err, r.apply(name, leader, l), leader.Client().FlushAll(r.ctx).Err())
		}
		return err
	})
}

func mayflyHashes(r *run) error {
	c, err := r.lab.StartCluster(1)
	if err != nil {
		return err
	}
	return r.bytesPerHash("Mayfly", c.Nodes[0].Server)
}

func redisHashes(r *run) error {
	s, err := r.lab.StartRedis("redis")
	if err != nil {
		return err
	}
	return r.bytesPerHash("Redis", s)
}

func (r *run) bytesPerHash(system string, s *harness.Server) error {
	empty, err := s.AnonymousMemory()
	if err != nil {
		return err
	}
	hashes, pipe := r.scaled(hashCount), s.Client().Pipeline()
	for i := 1; i <= hashes; i++ {
		key := fmt.Sprintf("user:%011d", i)
		pipe.HSet(r.ctx, key, "name", key, "email", key, "city", key, "plan", key, "token", key)
		if i%1000 == 0 || i == hashes {
			if _, err := pipe.Exec(r.ctx); err != nil {
				return err
			}
		}
	}
	select {
	case <-time.After(settleTime):
	case <-r.ctx.Done():
		return r.ctx.Err()
	}
	full, err := s.AnonymousMemory()
	if err != nil {
		return err
	}
	r.record(system+" in all", float64(full)/float64(hashes))
	r.record(system+" growth", float64(full-empty)/float64(hashes))
	return nil
}
