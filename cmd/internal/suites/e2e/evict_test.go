package e2e

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

const cacheLimit = 4 << 20

func startCache(t *testing.T, policy string) trio {
	t.Helper()
	return startTrio(t, "--maxmemory", strconv.Itoa(cacheLimit), "--maxmemory-policy", policy)
}

// pour writes about that many bytes of new keys in pipelines of the given
// length, and calls after following each.
func pour(t *testing.T, n *harness.Node, prefix string, bytes, pipeline int, after func(*redis.Client) error) error {
	client, value := n.Client(), strings.Repeat("v", 1000)
	pipe := client.Pipeline()
	for i := range bytes / len(value) {
		pipe.Set(t.Context(), prefix+strconv.Itoa(i), value, 0)
		if pipe.Len() < pipeline {
			continue
		}
		if _, err := pipe.Exec(t.Context()); err != nil {
			return err
		}
		if after != nil {
			if err := after(client); err != nil {
				return err
			}
		}
	}
	return nil
}

func TestWritersDoNotOutrunEviction(t *testing.T) {
	c := startCache(t, "allkeys-lru")
	var writers errgroup.Group
	for i := range 12 {
		writers.Go(func() error {
			prefix := fmt.Sprint("w", i, "-")
			return pour(t, c.Nodes[i%3], prefix, 5*cacheLimit/12, 500, func(client *redis.Client) error {
				used, err := harness.ParseInfo(client.Info(t.Context(), "memory").Val()).Int("used_memory")
				if used > cacheLimit*105/100 {
					return fmt.Errorf("used_memory is %d under a limit of %d", used, cacheLimit)
				}
				return err
			})
		})
	}
	must(t, writers.Wait())
	eventually(t, func() error {
		if used := infoInt(t, c.leader, "used_memory"); used > cacheLimit || used < cacheLimit*98/100 {
			return fmt.Errorf("used_memory is %d under a limit of %d", used, cacheLimit)
		}
		return nil
	})
	must(t, c.WaitConverged())
	must(t, c.other.WaitInfo("evicted_keys", strconv.FormatInt(infoInt(t, c.leader, "evicted_keys"), 10)))
}

func TestFullCacheRefusesWritesWhenNothingMayBeEvicted(t *testing.T) {
	c, ctx := startCache(t, "volatile-lru"), t.Context()
	client := c.follower.Client()
	setNumbered(t, c.follower, "timed", 100, lasting(time.Hour))
	const oom = "OOM command not allowed when used memory > 'maxmemory'."
	if err := pour(t, c.follower, "key", 2*cacheLimit, 100, nil); err == nil || err.Error() != oom {
		t.Fatalf("got %v, want %s", err, oom)
	}
	must(t, c.other.WaitInfo("evicted_keys", "100"))
	must(t, is(client.Del(ctx, "key0"), 1))

	must(t, client.ConfigSet(ctx, "maxmemory-policy", "allkeys-random").Err())
	must(t, client.Set(ctx, "more", "v", 0).Err())
	must(t, c.WaitConverged())
}

func TestKeysHotOnlyOnFollowersAreNotEvicted(t *testing.T) {
	for _, policy := range []string{"allkeys-lru", "allkeys-lfu"} {
		for _, failover := range []bool{false, true} {
			t.Run(fmt.Sprint(policy, "/failover=", failover), func(t *testing.T) {
				c, ctx := startCache(t, policy), t.Context()
				// Either follower may win the election, so each has hot keys of its own.
				// They are the oldest keys to any node that has not heard of the reads.
				hot := map[*harness.Node][]string{}
				for _, n := range c.Others(c.leader) {
					hot[n] = setNumbered(t, c.leader, "hot-"+n.Name, 40, lasting(0))
				}
				must(t, pour(t, c.leader, "cold", cacheLimit*9/10, 100, nil))
				// One second puts the cold keys clearly behind the reads.
				eventually(t, func() error {
					if policy == "allkeys-lru" && c.leader.Client().ObjectIdleTime(ctx, "cold3699").Val() == 0 {
						return fmt.Errorf("the last cold key is not idle yet")
					}
					return nil
				})
				for n, names := range hot {
					client := n.Client()
					for range 20 {
						must(t, client.MGet(ctx, names...).Err())
					}
				}
				if failover {
					c.leader.Kill()
					_, err := c.Leader()
					must(t, err)
				}

				must(t, pour(t, c.follower, "new", cacheLimit*4/10, 100, nil))
				if evicted := infoInt(t, c.follower, "evicted_keys"); evicted < 1000 {
					t.Fatalf("only %d keys were evicted", evicted)
				}
				for n, names := range hot {
					must(t, is(n.Client().Exists(ctx, names...), int64(len(names))))
				}
			})
		}
	}
}

func TestDocumentsAndFiltersAreEvicted(t *testing.T) {
	// Each value takes about 100 KB, so that they come to three times the limit.
	const keys = 120
	for name, create := range map[string][]any{
		"json.set":   {"$", `{"text":"` + strings.Repeat("v", 100_000) + `"}`},
		"bf.reserve": {0.01, 80_000},
	} {
		t.Run(name, func(t *testing.T) {
			c := startCache(t, "allkeys-lru")
			client := c.follower.Client()
			for i := range keys {
				must(t, client.Do(t.Context(), append([]any{name, fmt.Sprint("key", i)}, create...)...).Err())
			}
			eventually(t, func() error {
				used, evicted := infoInt(t, c.other, "used_memory"), infoInt(t, c.other, "evicted_keys")
				left := client.DBSize(t.Context()).Val()
				if used > cacheLimit || left < keys/4 || left > keys/2 || left+evicted != keys {
					return fmt.Errorf("%d keys are left in %d bytes, and %d are evicted", left, used, evicted)
				}
				return nil
			})
			must(t, c.WaitConverged())
		})
	}
}
