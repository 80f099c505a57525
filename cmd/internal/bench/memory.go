package bench

import (
	"fmt"
	"strings"
	"time"

	"github.com/mayfly/mayfly/cmd/internal/harness"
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
			{"1M keys: 16-byte key, 32-byte value, TTL", "bytes a key", mayflyBytes, redisBytes, target{atMost: 150, absolute: true}},
		},
	})
}

func mayflyMemory(r *run) error {
	c, err := r.lab.StartCluster(3)
	if err != nil {
		return err
	}
	var servers []*harness.Server
	for _, n := range c.Nodes {
		servers = append(servers, n.Server)
	}
	return r.bytesPerKey(mayflyBytes, servers)
}

func redisMemory(r *run) error {
	servers, err := r.lab.StartReplicatedRedis()
	if err != nil {
		return err
	}
	return r.bytesPerKey(redisBytes, servers)
}

// bytesPerKey loads the keys through the first server and reads the memory of all.
func (r *run) bytesPerKey(figure string, servers []*harness.Server) error {
	keys := r.scaled(memoryKeys)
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
	select {
	case <-time.After(settleTime):
	case <-r.ctx.Done():
		return r.ctx.Err()
	}
	var largest int64
	for _, s := range servers {
		bytes, err := s.AnonymousMemory()
		if err != nil {
			return err
		}
		largest = max(largest, bytes)
	}
	r.record(figure, float64(largest)/float64(keys))
	return nil
}

// fill writes keys of 16 bytes with values of 32, due at various times in the
// second hour from now.
func (r *run) fill(s *harness.Server, keys int) error {
	pipe := s.Client().Pipeline()
	for i := range keys {
		key := fmt.Sprintf("key:%012d", i)
		pipe.Set(r.ctx, key, strings.Repeat(key, 2), time.Hour+time.Duration(i%3600)*time.Second)
		if pipe.Len() == 1000 || i == keys-1 {
			if _, err := pipe.Exec(r.ctx); err != nil {
				return err
			}
		}
	}
	return nil
}
