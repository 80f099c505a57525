package e2e

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

func TestKillingEveryNodeLosesNothing(t *testing.T) {
	for name, flags := range map[string][]string{
		"from the log":   nil,
		"from snapshots": {"--snapshot-bytes", "65536"},
		"without fsync":  {"--fsync", "never"},
	} {
		t.Run(name, func(t *testing.T) { killEveryNode(t, startTrio(t, flags...)) })
	}
}

func killEveryNode(t *testing.T, c trio) {
	ctx, client := t.Context(), c.follower.Client()
	must(t, client.Set(ctx, "session", "v", time.Hour).Err())
	deadline, err := client.PExpireTime(ctx, "session").Result()
	must(t, err)

	// Writers on all nodes go on until the kill cuts them off.
	value := strings.Repeat("v", 500)
	acknowledged := make([][]string, 4*len(c.Nodes))
	var count atomic.Int64
	var writers sync.WaitGroup
	for w := range acknowledged {
		writer := c.Nodes[w%len(c.Nodes)].Client()
		writers.Go(func() {
			for i := 0; ; i++ {
				key := fmt.Sprint("key:", w, ":", i)
				if writer.Set(ctx, key, value, 0).Err() != nil {
					return
				}
				acknowledged[w] = append(acknowledged[w], key)
				count.Add(1)
			}
		})
	}
	eventually(t, func() error {
		if n := count.Load(); n < 2000 {
			return fmt.Errorf("only %d writes", n)
		}
		return nil
	})
	const brief = 500 * time.Millisecond
	must(t, client.Set(ctx, "lapsing", "v", brief).Err())
	lapsed := time.After(brief + 50*time.Millisecond)
	c.Kill()
	writers.Wait()
	<-lapsed

	// One node alone has no leader to tell it the time or to delete the key.
	must(t, errors.Join(c.follower.Start(), c.follower.WaitListening()))
	local := localReader(t, c.follower)
	must(t, isUnseen(local.Get(ctx, "lapsing")))
	must(t, errors.Join(c.leader.Start(), c.other.Start()))
	eventually(t, func() error {
		must(t, isUnseen(local.Get(ctx, "lapsing")))
		_, err := c.follower.Get("/readyz")
		return err
	})

	must(t, c.Start())
	for _, n := range c.Nodes {
		client := n.Client()
		must(t, isNil(client.Get(ctx, "lapsing")))
		must(t, is(client.PExpireTime(ctx, "session"), deadline))
		if left, err := client.PTTL(ctx, "session").Result(); err != nil || left > time.Hour-brief {
			t.Errorf("PTTL on %s = %v, %v: the time spent down did not count", n.Name, left, err)
		}
		for _, keys := range acknowledged {
			must(t, allHold(t, client, keys, value))
		}
	}
	must(t, c.WaitConverged())
}

func allHold(t *testing.T, client *redis.Client, keys []string, want string) error {
	if len(keys) == 0 {
		return nil
	}
	values, err := client.MGet(t.Context(), keys...).Result()
	for i, value := range values {
		if value != want {
			return fmt.Errorf("%s is %.20v, want %.20s", keys[i], value, want)
		}
	}
	return err
}

// overwrite writes about the given number of MiB, over and over to the same
// one MiB of keys, and calls check after each.
func overwrite(t *testing.T, n *harness.Node, mib int, check func()) {
	t.Helper()
	pipe := n.Client().Pipeline()
	for round := range mib {
		value := strings.Repeat(fmt.Sprintf("%8d", round), 2<<10)
		for key := range 64 {
			pipe.Set(t.Context(), fmt.Sprint("bulk:", key), value, 0)
		}
		_, err := pipe.Exec(t.Context())
		must(t, err)
		check()
	}
}

func TestDiskUseStaysBounded(t *testing.T) {
	const writtenMiB, limitMiB = 192, 64
	c := startTrio(t, "--snapshot-bytes", "1048576", "--fsync", "never")
	overwrite(t, c.follower, writtenMiB, func() {
		for _, n := range c.Nodes {
			files, err := n.Files()
			must(t, err)
			var total int64
			for _, size := range files {
				total += size
			}
			if total == 0 || total > limitMiB<<20 {
				t.Fatalf("%s keeps 1 MiB of data in %d bytes: %v", n.Name, total, files)
			}
		}
	})
	must(t, c.WaitConverged())
}
