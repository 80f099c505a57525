package e2e

import (
	"context"
	"fmt"
	"reflect"
	"strconv"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

func TestFeedHoldsEachExpiryOnceThoughTheLeaderIsKilled(t *testing.T) {
	const keys, early = 20_000, 5000
	c, ctx := startTrio(t), t.Context()
	client := c.follower.Client()
	must(t, client.Do(ctx, "EXPIRE.FEED", "ADD", "feed", "MATCH", "order:*", "VALUES").Err())
	for from := 0; from < keys; from += 1000 {
		pipe := client.Pipeline()
		for i := from; i < from+1000; i++ {
			pipe.Set(ctx, fmt.Sprint("order:", i), i, 0)
		}
		_, err := pipe.Exec(ctx)
		must(t, err)
	}
	// One transaction starts all the timers, so the leader is in the middle of
	// the early ones when it is killed, and the rest fall due around the election.
	pipe := client.TxPipeline()
	for i := range keys {
		pipe.PExpire(ctx, fmt.Sprint("order:", i), time.Duration(1+i/50+i/early*500)*time.Millisecond)
	}
	_, err := pipe.Exec(ctx)
	must(t, err)
	eventually(t, func() error {
		if infoInt(t, c.leader, "expired_keys") == 0 {
			return fmt.Errorf("no key has expired")
		}
		return nil
	})
	c.leader.Kill()
	t.Logf("%d keys had expired when the leader was killed", infoInt(t, c.follower, "expired_keys"))

	survivor := localReader(t, c.other)
	eventually(t, func() error { return is(survivor.DBSize(ctx), 1) })
	must(t, c.Start())
	must(t, c.WaitConverged())

	entries, err := survivor.XRange(ctx, "feed", "-", "+").Result()
	must(t, err)
	seen := map[string]bool{}
	for _, e := range entries {
		key := fmt.Sprint(e.Values["key"])
		if seen[key] || key != fmt.Sprint("order:", e.Values["value"]) {
			t.Fatalf("%v is a repeat or has the wrong value", e)
		}
		seen[key] = true
	}
	if len(seen) != keys {
		t.Fatalf("the feed has %d keys, want %d", len(seen), keys)
	}
	for _, n := range []*harness.Node{c.leader, c.follower} {
		own, err := localReader(t, n).XRange(ctx, "feed", "-", "+").Result()
		must(t, err)
		if !reflect.DeepEqual(own, entries) {
			t.Fatalf("the feed on %s differs", n.Addr)
		}
	}
}

// streamReaders runs commands that block, each on a connection of its own.
type streamReaders struct {
	t       *testing.T
	replies chan *redis.Cmd
}

func (r streamReaders) start(n *harness.Node, args ...any) {
	r.t.Helper()
	blocked := infoInt(r.t, n, "blocked_clients")
	options := n.Options()
	options.ReadTimeout, options.MaxRetries, options.Protocol = -1, -1, 2
	client := redis.NewClient(options)
	r.t.Cleanup(func() { _ = client.Close() })
	go func() { r.replies <- client.Do(context.Background(), args...) }()
	must(r.t, n.WaitInfo("blocked_clients", strconv.FormatInt(blocked+1, 10)))
}

// expect takes the replies that are due, in any order.
func (r streamReaders) expect(want map[string]int) {
	r.t.Helper()
	got, due := map[string]int{}, 0
	for _, n := range want {
		due += n
	}
	for range due {
		select {
		case cmd := <-r.replies:
			got[fmt.Sprint(cmd.Args()[0], " ", cmd.Val(), " ", cmd.Err())]++
		case <-time.After(time.Minute):
			r.t.Fatalf("got only %v, want %v", got, want)
		}
	}
	if !reflect.DeepEqual(got, want) {
		r.t.Fatalf("got %v, want %v", got, want)
	}
}

func TestBlockedStreamReadersWaitOnAnyNodeAndThroughAnElection(t *testing.T) {
	c, ctx := startTrio(t), t.Context()
	readers, client := streamReaders{t, make(chan *redis.Cmd, 16)}, c.other.Client()
	must(t, client.XGroupCreateMkStream(ctx, "s", "g", "$").Err())
	for i, n := range []*harness.Node{c.follower, c.other, c.follower, c.other} {
		readers.start(n, "XREADGROUP", "GROUP", "g", i, "COUNT", 1, "BLOCK", 0, "STREAMS", "s", ">")
	}
	readers.start(c.follower, "XREAD", "BLOCK", 0, "STREAMS", "s", "$")
	readers.start(c.other, "XREAD", "BLOCK", 0, "STREAMS", "missing", "s", "$", "+")
	must(t, c.leader.Client().Do(ctx, "XADD", "s", "1", "a", "b").Err())
	readers.expect(map[string]int{"XREAD [[s [[1-0 [a b]]]]] <nil>": 2, "XREADGROUP [[s [[1-0 [a b]]]]] <nil>": 1})

	readers.start(c.follower, "XREAD", "BLOCK", 0, "STREAMS", "s", "$")
	c.leader.Kill()
	_, err := c.Leader(c.leader)
	must(t, err)
	pipe := client.TxPipeline()
	pipe.Do(ctx, "XADD", "s", "2", "a", "b")
	pipe.Do(ctx, "XADD", "s", "3", "a", "b")
	_, err = pipe.Exec(ctx)
	must(t, err)
	readers.expect(map[string]int{
		"XREAD [[s [[2-0 [a b]] [3-0 [a b]]]]] <nil>": 1,
		"XREADGROUP [[s [[2-0 [a b]]]]] <nil>":        1,
		"XREADGROUP [[s [[3-0 [a b]]]]] <nil>":        1,
	})

	must(t, isNil(client.Do(ctx, "XREADGROUP", "GROUP", "g", "late", "BLOCK", 20, "STREAMS", "s", ">")))
	must(t, client.XGroupDestroy(ctx, "s", "g").Err())
	readers.expect(map[string]int{
		"XREADGROUP <nil> NOGROUP No such key 's' or consumer group 'g' in XREADGROUP with GROUP option": 1,
	})
}
