package e2e

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

func TestWriteOnAnyNodeIsSeenByTheNextReadOnAnyOther(t *testing.T) {
	c, ctx := startTrio(t), t.Context()
	var clients []*redis.Client
	for i, n := range c.Nodes {
		options := n.Options()
		options.Protocol = 2 + i%2
		client := redis.NewClient(options)
		defer func() { _ = client.Close() }()
		clients = append(clients, client)
	}

	// All pairs run at once, so that their writes and barriers share batches.
	var pairs errgroup.Group
	for w, writer := range clients {
		for r, reader := range clients {
			pairs.Go(func() error {
				key := fmt.Sprintf("from %d\r\nto %d\x00", w, r)
				for round := range 100 {
					value := strconv.Itoa(round)
					err := errors.Join(writer.Set(ctx, key, value, 0).Err(), is(reader.Get(ctx, key), value))
					if err != nil {
						return err
					}
				}
				return errors.Join(is(writer.Del(ctx, key), 1), isNil(reader.Get(ctx, key)))
			})
		}
	}
	must(t, pairs.Wait())
}

func TestPipelineThroughAFollowerKeepsItsOrder(t *testing.T) {
	c, ctx := startTrio(t), t.Context()
	pipe := c.follower.Client().Pipeline()
	var reads []*redis.StringCmd
	for range 20_000 {
		pipe.Incr(ctx, "n")
		reads = append(reads, pipe.Get(ctx, "n"))
	}
	_, err := pipe.Exec(ctx)
	must(t, err)
	for i, read := range reads {
		must(t, is(read, strconv.Itoa(i+1)))
	}
}

// counting is eight clients that INCR one key until told to stop.
type counting struct {
	acknowledged atomic.Int64
	replies      [8][]int64
	clients      *errgroup.Group
	ended        context.Context // by stop, or by a client's error
	stop         context.CancelFunc
}

func startCounting(t *testing.T, through *harness.Node) *counting {
	c := &counting{}
	c.ended, c.stop = context.WithCancel(t.Context())
	c.clients, c.ended = errgroup.WithContext(c.ended)
	for i := range c.replies {
		client := through.Client()
		c.clients.Go(func() error {
			for c.ended.Err() == nil {
				n, err := client.Incr(t.Context(), "counter").Result()
				if err != nil {
					return err
				}
				c.replies[i] = append(c.replies[i], n)
				c.acknowledged.Add(1)
			}
			return nil
		})
	}
	return c
}

// advance waits for some hundreds more increments, or for a client's error.
func (c *counting) advance(t *testing.T) {
	t.Helper()
	goal := c.acknowledged.Load() + 500
	eventually(t, func() error {
		if n := c.acknowledged.Load(); n < goal && c.ended.Err() == nil {
			return fmt.Errorf("the count is stuck at %d", n)
		}
		return nil
	})
}

// finish stops the clients and checks that they saw no error, and that their
// replies were 1, 2, 3 and so on with no gap or repeat. It returns the last.
func (c *counting) finish(t *testing.T) string {
	t.Helper()
	c.stop()
	must(t, c.clients.Wait())
	all := slices.Concat(c.replies[:]...)
	slices.Sort(all)
	for i, n := range all {
		if n != int64(i+1) {
			t.Fatalf("reply number %d of %d was %d", i+1, len(all), n)
		}
	}
	return strconv.Itoa(len(all))
}

func TestIncrementsSurviveTheLeaderExactlyOnce(t *testing.T) {
	for name, end := range map[string]func(*harness.Node) error{
		"kill -9": func(n *harness.Node) error { n.Kill(); return nil },
		"SIGTERM": func(n *harness.Node) error { return n.Terminate() },
	} {
		t.Run(name, func(t *testing.T) {
			c := startTrio(t)
			load := startCounting(t, c.follower)
			load.advance(t)
			must(t, end(c.leader))
			load.advance(t)
			total := load.finish(t)

			must(t, c.Start())
			for _, n := range c.Nodes {
				must(t, is(n.Client().Get(t.Context(), "counter"), total))
			}
			must(t, c.WaitConverged())
		})
	}
}
