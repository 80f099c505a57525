package e2e

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/helper"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

// inBothProtocols runs a test with go-redis against an empty node, in RESP2 and in RESP3.
func inBothProtocols(t *testing.T, test func(ctx context.Context, client *redis.Client)) {
	lab := newLab(t)
	c, err := lab.StartCluster(1)
	must(t, err)
	node, err := c.Leader()
	must(t, err)
	for _, protocol := range []int{2, 3} {
		options := node.Options()
		options.Protocol = protocol
		client := lab.Client(options)
		must(t, client.FlushAll(t.Context()).Err())
		test(t.Context(), client)
	}
}

func TestNewerStringCommandsThroughGoRedis(t *testing.T) {
	inBothProtocols(t, func(ctx context.Context, client *redis.Client) {
		long, minute := strings.Repeat("0123456789", 5000), &redis.ExpirationOption{Mode: redis.EX, Value: 60}
		must(t, errors.Join(
			is(client.SetRange(ctx, "k", 0, long), int64(len(long))),
			is(client.Digest(ctx, "k"), helper.DigestString(long)),
			isNil(client.SetIFDNE(ctx, "k", "a", helper.DigestString(long), 0)),
			is(client.SetIFDEQ(ctx, "k", "a", helper.DigestString(long), 0), "OK"),
			is(client.SetIFNEGet(ctx, "k", "b", "c", 0), "a"),
			is(client.DelExArgs(ctx, "k", redis.DelExArgs{Mode: "IFDEQ", MatchDigest: helper.DigestString("b")}), 1),

			is(client.MSetEX(ctx, redis.MSetEXArgs{Condition: redis.NX, Expiration: minute},
				"x", "\x03", "y", "\x05"), 1),
			is(client.BitOpDiff(ctx, "bits", "x", "y"), 1), is(client.Get(ctx, "bits"), "\x02"),
			is(client.BitOpDiff1(ctx, "bits", "x", "y"), 1), is(client.Get(ctx, "bits"), "\x04"),
			is(client.BitOpAndOr(ctx, "bits", "x", "y"), 1), is(client.Get(ctx, "bits"), "\x01"),
			is(client.BitOpOne(ctx, "bits", "x", "y"), 1), is(client.Get(ctx, "bits"), "\x06"),

			is(client.IncrEXInt(ctx, "n", redis.IncrEXIntArgs{
				By: 9, HasBy: true, UBound: 4, HasUBound: true, Saturate: true, Expiration: minute, ENX: true,
			}), redis.IncrEXIntResult{Value: 4, AppliedIncrement: 4}),
			is(client.IncrEXFloat(ctx, "n", redis.IncrEXFloatArgs{By: 0.25}),
				redis.IncrEXFloatResult{Value: 4.25, AppliedIncrement: 0.25}),
		))
	})
}

// Clients of all three nodes use part of each limit, and after the leader's death those of the other
// two ask for more than the rest. Neither limit regains anything within the test.
func TestRateLimitsHoldAcrossNodesAndAFailover(t *testing.T) {
	const limit, clientsPerNode = 200, 4
	c, ctx := startTrio(t), t.Context()
	var byWindow, byThrottle atomic.Int64
	ask := func(times int, nodes ...*harness.Node) {
		var clients sync.WaitGroup
		for i := range clientsPerNode * len(nodes) {
			client := nodes[i%len(nodes)].Client()
			clients.Go(func() {
				for range times {
					window, err1 := client.Do(ctx, "INCREX", "w", "UBOUND", limit, "EX", 86400, "ENX").Int64Slice()
					throttle, err2 := client.Do(ctx, "CL.THROTTLE", "t", limit-1, 1, 86400).Int64Slice()
					if err := errors.Join(err1, err2); err != nil {
						t.Error(err)
						return
					}
					byWindow.Add(window[1])
					byThrottle.Add(1 - throttle[0])
				}
			})
		}
		clients.Wait()
	}
	ask(10, c.leader, c.follower, c.other)
	c.leader.Kill()
	ask(20, c.follower, c.other)
	if byWindow.Load() != limit || byThrottle.Load() != limit {
		t.Errorf("INCREX allowed %d and CL.THROTTLE %d, want %d", byWindow.Load(), byThrottle.Load(), limit)
	}
}

func TestNewerStreamCommandsThroughGoRedis(t *testing.T) {
	inBothProtocols(t, func(ctx context.Context, client *redis.Client) {
		add := func(message string) *redis.StringCmd {
			return client.XAdd(ctx, &redis.XAddArgs{
				Stream: "s", ProducerID: "p", IdempotentID: message, Mode: "ACKED", MaxLen: 9,
				Values: []string{"f", "v"},
			})
		}
		read := func(claim, block time.Duration) redis.XMessage {
			streams, err := client.XReadGroup(ctx, &redis.XReadGroupArgs{
				Group: "g", Consumer: "c", Streams: []string{"s", ">"}, Count: 1, Claim: claim, Block: block,
			}).Result()
			must(t, err)
			return streams[0].Messages[0]
		}
		must(t, client.XGroupCreateMkStream(ctx, "s", "g", "0").Err())
		must(t, is(client.XCfgSet(ctx, &redis.XCfgSetArgs{Stream: "s", Duration: 3600}), "OK"))
		id := add("1").Val()
		must(t, is(add("1"), id))
		read(time.Hour, -1)
		// Nothing is written while this waits, so only the time can end it.
		if m := read(300*time.Millisecond, time.Minute); m.ID != id || m.MillisElapsedFromDelivery < 300 {
			t.Fatalf("a blocked CLAIM got %+v", m)
		}
		must(t, is(client.XNack(ctx, &redis.XNackArgs{Stream: "s", Group: "g", Mode: "SILENT", IDs: []string{id}}), 1))
		info, err := client.XInfoStreamFull(ctx, "s", 0).Result()
		must(t, err)
		if info.Groups[0].NackedCount != 1 || info.IIDsDuplicates != 1 {
			t.Fatalf("XINFO gave %+v", info)
		}
		if m := read(time.Hour, -1); m.ID != id || m.DeliveredCount != 1 {
			t.Fatalf("a CLAIM after XNACK got %+v", m)
		}
		must(t, is(client.XTrimMaxLenMode(ctx, "s", 0, "ACKED"), 0))
		got := fmt.Sprint(client.XDelEx(ctx, "s", "ACKED", id).Val(), client.XAckDel(ctx, "s", "g", "ACKED", id).Val())
		if got != "[2] [1]" {
			t.Fatalf("XDELEX and XACKDEL gave %s", got)
		}
	})
}

func TestRestoreTakesIdleTimeAndFrequency(t *testing.T) {
	inBothProtocols(t, func(ctx context.Context, client *redis.Client) {
		must(t, client.Set(ctx, "k", "v", 0).Err())
		payload := client.Dump(ctx, "k").Val()
		must(t, client.ConfigSet(ctx, "maxmemory-policy", "allkeys-lru").Err())
		must(t, client.Do(ctx, "RESTORE", "idle", 0, payload, "IDLETIME", 7200).Err())
		if idle := client.ObjectIdleTime(ctx, "idle").Val(); idle < 2*time.Hour-time.Second || idle > 3*time.Hour {
			t.Errorf("the key has been idle for %v, want two hours", idle)
		}
		must(t, client.Do(ctx, "CONFIG", "SET", "maxmemory-policy", "allkeys-lfu", "lfu-decay-time", 0).Err())
		must(t, client.Do(ctx, "RESTORE", "used", 0, payload, "FREQ", 100).Err())
		must(t, is(client.ObjectFreq(ctx, "used"), 100))
	})
}
