package bench

import (
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

const (
	memoryKeys = 1_000_000
	// settleTime passes between the last write and the reading, for both systems.
	settleTime = 5 * time.Second

	mayflyBytes, redisBytes = "Mayfly bytes a key", "Redis bytes a key"
)

func init() {
	register(suite{
		name:   "memory",
		about:  "The whole RssAnon of the largest of the three processes, 5 s after loading, over the keys.",
		trials: []trial{{"Mayfly", mayflyMemory}, {"Redis", redisMemory}},
		rows: []row{
			{"1M keys: 16-byte key, 32-byte value, TTL", "bytes a key", mayflyBytes, redisBytes,
				target{atMost: 105, absolute: true}},
		},
	})
}

func mayflyMemory(r *run) error {
	return r.withTrio(func(nodes []*harness.Server) error {
		return r.bytesPerKey(mayflyBytes, nodes, r.scaled(memoryKeys))
	})
}

func redisMemory(r *run) error {
	servers, err := r.lab.StartReplicatedRedis()
	if err != nil {
		return err
	}
	return r.bytesPerKey(redisBytes, servers, r.scaled(memoryKeys))
}

// bytesPerKey loads the keys through the first server and reads the memory of all.
func (r *run) bytesPerKey(figure string, servers []*harness.Server, keys int) error {
	if err := r.fill(servers[0], keys); err != nil {
		return err
	}
	for _, s := range servers {
		client := s.Client()
		err := harness.Poll(func() error {
			if n, err := client.DBSize(r.ctx).Result(); n != int64(keys) && r.ctx.Err() == nil {
				return fmt.Errorf("%s holds %d of %d keys (%v)", s.Name, n, keys, err)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	if err := sleepUntil(r.ctx, time.Now().Add(time.Duration(float64(settleTime)*min(r.scale, 1)))); err != nil {
		return err
	}
	largest, err := largestMemory(servers)
	r.record(figure, float64(largest)/float64(keys))
	return err
}

func largestMemory(servers []*harness.Server) (largest int64, err error) {
	for _, s := range servers {
		bytes, err := s.AnonymousMemory()
		if err != nil {
			return 0, err
		}
		largest = max(largest, bytes)
	}
	return largest, nil
}

// fill writes keys of 16 bytes with values of 32, due at various times in the
// second hour from now.
func (r *run) fill(s *harness.Server, keys int) error {
	return r.writeEach(s, keys, func(pipe redis.Pipeliner, i int) {
		pipe.Set(r.ctx, cachedKey(i), smallValue, time.Hour+time.Duration(i%3600)*time.Second)
	})
}
