//go:build integration

package clients

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

func TestGoExamplesAreTheTestedOnes(t *testing.T) {
	for heading, file := range map[string]string{
		"go-redis": "go_test.go", "go-redis with Sentinel": "go_test.go", "rueidis": "go_test.go",
		"go-redis in cluster mode": "cluster_test.go",
	} {
		source, err := os.ReadFile(file)
		must(t, err)
		example := documented(t, heading)
		if !strings.Contains(strings.ReplaceAll(string(source), "\n\t", "\n"), example) {
			t.Errorf("no test holds the example for %s:\n%s", heading, example)
		}
	}
}

func TestGoRedis(t *testing.T) {
	s := newSite(t)
	addr := s.own.Addr
	client := redis.NewClient(&redis.Options{Addr: addr, ReadTimeout: 30 * time.Second})
	t.Cleanup(func() { _ = client.Close() })
	s.throughFollower(s.repeat(order(client)), "connection refused")
}

func TestGoRedisSentinel(t *testing.T) {
	s := newSite(t)
	sentinels := s.sentinels()
	client := redis.NewFailoverClient(&redis.FailoverOptions{
		MasterName:    "mayfly",
		SentinelAddrs: sentinels,
		ReadTimeout:   30 * time.Second,
	})
	t.Cleanup(func() { _ = client.Close() })
	s.throughSentinel(s.repeat(order(client)))
}

var reserve = redis.NewScript(`
	redis.call('HSET', KEYS[1], 'items', ARGV[1])
	return redis.call('PEXPIRE', KEYS[1], 600000)`)

// order returns a step that makes a record by script and changes it under WATCH.
func order(client *redis.Client) func(context.Context, int) error {
	return func(ctx context.Context, n int) error {
		key := "order:" + strconv.Itoa(n)
		if err := reserve.Run(ctx, client, []string{key}, n).Err(); err != nil {
			return err
		}
		return client.Watch(ctx, func(tx *redis.Tx) error {
			items, err := tx.HGet(ctx, key, "items").Int()
			if err != nil {
				return err
			}
			var total *redis.IntCmd
			_, err = tx.TxPipelined(ctx, func(p redis.Pipeliner) error {
				total = p.HIncrBy(ctx, key, "items", int64(items))
				return p.RPush(ctx, "done", n).Err()
			})
			if err == nil && total.Val() != int64(2*n) {
				return fmt.Errorf("%s, want %d", total, 2*n)
			}
			return err
		}, key)
	}
}

func TestRueidisCache(t *testing.T) {
	s := newSite(t)
	addr := s.own.Addr
	client, err := rueidis.NewClient(rueidis.ClientOption{InitAddress: []string{addr}})
	must(t, err)
	t.Cleanup(client.Close)
	writer := s.witness.Client()

	// The copy is kept for an hour, so only an invalidation brings a new price.
	s.throughFollower(s.repeat(func(ctx context.Context, n int) error {
		want := strconv.Itoa(n)
		if err := client.Do(ctx, client.B().Rpush().Key("done").Element(want).Build()).Error(); err != nil {
			return err
		}
		if err := writer.Set(ctx, "price", want, 0).Err(); err != nil {
			return err
		}
		return harness.Poll(func() error {
			reply := client.DoCache(ctx, client.B().Get().Key("price").Cache(), time.Hour)
			if got, err := reply.ToString(); ctx.Err() == nil && (got != want || !reply.IsCacheHit()) {
				return fmt.Errorf("price %q (cached: %t, error: %v), want %s from the cache",
					got, reply.IsCacheHit(), err, want)
			}
			return ctx.Err()
		})
	}), "")
}
