package topology

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/mayfly/mayfly/fsm/shard"
)

// redisPatience is how long a node of a Redis Cluster may take to answer, before another is asked.
const redisPatience = 2 * time.Second

// RedisCluster is the masters of a Redis Cluster that have slots, in order of their first slots.
type RedisCluster []Master

// Master is one of them.
type Master struct {
	Slots shard.Set
	// Ways lead to it, and then to its replicas.
	Ways []*redis.Options
}

func askRedis[T any](server *redis.Options, ask func(*redis.Client) (T, error)) (T, error) {
	options := *server
	options.MaxRetries, options.DialerRetries, options.DB = -1, 1, 0
	options.DialTimeout, options.ReadTimeout = redisPatience, redisPatience
	client := redis.NewClient(&options)
	defer func() { _ = client.Close() }() // it has only read
	return ask(client)
}

// InRedisCluster reports whether the server says that it is a node of a Redis Cluster.
func InRedisCluster(ctx context.Context, server *redis.Options) (bool, error) {
	info, err := askRedis(server, func(c *redis.Client) (string, error) { return c.Info(ctx, "cluster").Result() })
	return strings.Contains(info, "cluster_enabled:1"), err
}

// ReadRedisCluster asks the first of the nodes that answers.
func ReadRedisCluster(ctx context.Context, nodes []*redis.Options) (RedisCluster, error) {
	var failures []error
	for _, node := range nodes {
		ranges, err := askRedis(node, func(c *redis.Client) ([]redis.ClusterSlot, error) {
			return c.ClusterSlots(ctx).Result() //nolint:staticcheck // Redis 5 and 6 lack CLUSTER SHARDS
		})
		if err == nil {
			return mastersOf(ranges, node)
		}
		failures = append(failures, fmt.Errorf("ask %s for the Redis Cluster's slots: %w", node.Addr, err))
	}
	return nil, errors.Join(failures...)
}

func mastersOf(ranges []redis.ClusterSlot, asked *redis.Options) (c RedisCluster, err error) {
	slices.SortFunc(ranges, func(a, b redis.ClusterSlot) int { return a.Start - b.Start })
	var covered shard.Set
	for _, r := range ranges {
		if len(r.Nodes) == 0 || r.Start < 0 || r.Start > r.End || r.End >= shard.Slots {
			return nil, fmt.Errorf("%s gave a malformed reply to CLUSTER SLOTS", asked.Addr)
		}
		master := Master{Slots: shard.Range(r.Start, r.End)}
		for _, n := range r.Nodes {
			way := asked // a node that has met no other does not know its own host
			if !strings.HasPrefix(n.Addr, ":") {
				way, err = At(asked, n.Addr)
			}
			if err != nil {
				return nil, err
			}
			master.Ways = append(master.Ways, way)
		}
		covered = covered.With(master.Slots)
		if i := slices.IndexFunc(c, func(m Master) bool { return m.Ways[0].Addr == master.Ways[0].Addr }); i >= 0 {
			c[i].Slots = c[i].Slots.With(master.Slots)
		} else {
			c = append(c, master)
		}
	}
	if missing := shard.AllSlots().Without(covered); !missing.Empty() {
		return nil, fmt.Errorf("no master of the Redis Cluster at %s has the slots %.80s", asked.Addr, missing)
	}
	return c, nil
}

// Ways returns those to all the nodes.
func (c RedisCluster) Ways() (all []*redis.Options) {
	for _, m := range c {
		all = append(all, m.Ways...)
	}
	return all
}

// Division says how the slots are divided, and not among whom. So a failover does not change it.
func (c RedisCluster) Division() string {
	var sets []string
	for _, m := range c {
		sets = append(sets, m.Slots.String())
	}
	return strings.Join(sets, " ")
}

// Migrating reports whether a master that answers has a slot half moved.
func (c RedisCluster) Migrating(ctx context.Context) bool {
	return slices.ContainsFunc(c, func(m Master) bool {
		// One that does not answer moves nothing.
		nodes, _ := askRedis(m.Ways[0], func(c *redis.Client) (string, error) { return c.ClusterNodes(ctx).Result() })
		return strings.Contains(nodes, "->-") || strings.Contains(nodes, "-<-")
	})
}
