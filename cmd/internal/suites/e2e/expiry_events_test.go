package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

const expiredChannel = "__keyevent@0__:expired"

// hearer is a subscriber of one node.
type hearer struct {
	t    *testing.T
	node *harness.Node
	sub  *redis.PubSub
}

func hear(t *testing.T, n *harness.Node, channels ...string) hearer {
	t.Helper()
	channels = append(channels, "end")
	var sub *redis.PubSub
	eventually(t, func() error {
		sub = n.Client().Subscribe(t.Context(), channels...)
		for range channels {
			if _, err := sub.Receive(t.Context()); err != nil {
				return errors.Join(err, sub.Close())
			}
		}
		return nil
	})
	return hearer{t, n, sub}
}

func (h hearer) next(n int) (payloads []string) {
	h.t.Helper()
	ctx, cancel := context.WithTimeout(h.t.Context(), harness.Patience)
	defer cancel()
	for range n {
		m, err := h.sub.ReceiveMessage(ctx)
		if err != nil {
			h.t.Fatalf("%s, after %d of %d messages: %v", h.node.Name, len(payloads), n, err)
		}
		payloads = append(payloads, m.Payload)
	}
	return payloads
}

// expect fails unless these are the next messages, and no other follows them.
func (h hearer) expect(want ...string) {
	h.t.Helper()
	got := h.next(len(want))
	eventually(h.t, func() error { return h.node.Client().Publish(h.t.Context(), "end", "the end").Err() })
	got, want = append(got, h.next(1)...), append(want, "the end")
	if !slices.Equal(got, want) {
		h.t.Fatalf("%s heard %.300s, want %.300s", h.node.Name, fmt.Sprint(got), fmt.Sprint(want))
	}
}

// setNumbered writes prefix0, prefix1, ... and returns their names.
func setNumbered(
	t *testing.T, n *harness.Node, prefix string, count int, ttl func(i int) time.Duration,
) (names []string) {
	t.Helper()
	pipe := n.Client().Pipeline()
	for i := range count {
		names = append(names, prefix+strconv.Itoa(i))
		pipe.Set(t.Context(), names[i], "v", ttl(i))
	}
	_, err := pipe.Exec(t.Context())
	must(t, err)
	return names
}

func lasting(ttl time.Duration) func(int) time.Duration {
	return func(int) time.Duration { return ttl }
}

func TestEachExpiryIsHeardOnceAcrossFailoverAndNotAfterRestart(t *testing.T) {
	c := startTrio(t, "--notify-keyspace-events", "Ex")
	first, second := hear(t, c.follower, expiredChannel), hear(t, c.other, expiredChannel)
	names := setNumbered(t, c.leader, "key", 1500, func(i int) time.Duration {
		return time.Duration(100+i) * time.Millisecond
	})
	heard := first.next(300)
	c.leader.Kill()
	heard = append(heard, first.next(len(names)-300)...)
	if !slices.Equal(slices.Sorted(slices.Values(heard)), slices.Sorted(slices.Values(names))) {
		t.Fatal("some key was heard twice and another not at all")
	}
	second.expect(heard...)
	if got := first.next(1); got[0] != "the end" {
		t.Fatalf("heard %s after the last key", got)
	}

	// The subscriber asks before there is a quorum, and so before the log is replayed.
	c.Kill()
	must(t, errors.Join(c.follower.Start(), c.follower.WaitListening(), c.other.Start()))
	early := hear(t, c.follower, expiredChannel)
	must(t, c.Start())
	early.expect(setNumbered(t, c.other, "later", 1, lasting(100*time.Millisecond))...)
	must(t, c.follower.WaitInfo("expire_lag_samples", "1"))
}

func TestEachStrategyRemovesKeysThroughTheLog(t *testing.T) {
	c, ctx := startTrio(t, "--expire-strategy", "lazy", "--expire-workers", "2"), t.Context()
	client, local := c.follower.Client(), localReader(t, c.follower)
	setNumbered(t, c.follower, "lazy", 100, lasting(time.Millisecond))
	must(t, c.follower.WaitInfo("expire_overdue_keys", "100"))
	must(t, isNil(local.Get(ctx, "lazy7")))
	for _, n := range c.Nodes {
		must(t, n.WaitInfo("expired_keys", "1"))
	}
	must(t, is(client.DBSize(ctx), 99))
	if n := infoInt(t, c.leader, "expire_slow_cycles"); n != 0 {
		t.Fatalf("%d cycles under the lazy strategy", n)
	}

	for _, strategy := range []string{"sample", "deadline"} {
		must(t, client.ConfigSet(ctx, "expire-strategy", strategy).Err())
		setNumbered(t, c.follower, strategy, 10_000, lasting(300*time.Millisecond))
		eventually(t, func() error { return is(client.DBSize(ctx), 0) })
	}
	for _, n := range c.Nodes {
		must(t, n.WaitInfo("expired_keys", "20100"))
	}
	if n := infoInt(t, c.other, "expire_slow_cycles"); n != 0 {
		t.Errorf("a follower ran %d cycles", n)
	}
}

func TestCustomExpiryIsAnnouncedOnAnyNode(t *testing.T) {
	c, ctx := startTrio(t), t.Context()
	client, h := c.follower.Client(), hear(t, c.other, "__expired__", "orders")
	if err := client.Do(ctx, "EXPIRE.CUSTOM", "missing", 1).Err(); err == nil {
		t.Error("no error for a missing key")
	}
	_, err := client.TxPipelined(ctx, func(tx redis.Pipeliner) error {
		tx.MSet(ctx, "plain", "v", "order", "v", "replaced", "v")
		tx.Do(ctx, "EXPIRE.CUSTOM", "plain", 1)
		tx.Do(ctx, "EXPIRE.CUSTOM", "replaced", 1)
		tx.Expire(ctx, "replaced", time.Second)
		tx.Do(ctx, "EXPIRE.CUSTOM", "order", 2, "CHANNEL", "orders")
		tx.Rename(ctx, "order", "renamed")
		return nil
	})
	must(t, err)
	c.leader.Kill()
	h.expect("plain", "renamed")
	must(t, is(client.DBSize(ctx), 0))
}

func TestMessagesHaveOneOrderOnAllNodes(t *testing.T) {
	const each = 100
	c := startTrio(t)
	var hearers []hearer
	for _, n := range c.Nodes {
		hearers = append(hearers, hear(t, n, "news"))
	}
	var publishers errgroup.Group
	for _, n := range c.Nodes {
		publishers.Go(func() (err error) {
			client := n.Client()
			for i := 0; i < each && err == nil; i++ {
				err = client.Publish(t.Context(), "news", fmt.Sprint(n.Name, " ", i)).Err()
			}
			return err
		})
	}
	must(t, publishers.Wait())

	order, sent := hearers[0].next(3*each), map[string]int{}
	for _, message := range order {
		name, number, _ := strings.Cut(message, " ")
		if number != strconv.Itoa(sent[name]) {
			t.Fatalf("%q came where number %d was due", message, sent[name])
		}
		sent[name]++
	}
	for _, h := range hearers[1:] {
		if !slices.Equal(h.next(3*each), order) {
			t.Errorf("%s heard another order", h.node.Name)
		}
	}
}

func TestSlowSubscriberIsCutOffAndSlowsNobody(t *testing.T) {
	c, ctx := startTrio(t, "--client-output-buffer-limit", "pubsub 1mb 0 0"), t.Context()
	slow, err := net.Dial("tcp", c.follower.Addr)
	must(t, err)
	defer func() { _ = slow.Close() }()
	_, err = io.WriteString(slow, "SUBSCRIBE news\r\n")
	must(t, err)
	client, prompt := c.follower.Client(), hear(t, c.follower, "news")
	eventually(t, func() error {
		if counts, err := client.PubSubNumSub(ctx, "news").Result(); counts["news"] != 2 {
			return fmt.Errorf("subscribers: %v (%v)", counts, err)
		}
		return nil
	})

	// The kernel's buffers take some megabytes before the limit counts.
	message := strings.Repeat("x", 256<<10)
	for sent := 0; is(client.Publish(ctx, "news", message), 1) != nil; sent++ {
		prompt.next(1)
		if sent == 256 {
			t.Fatal("a subscriber with 64 MiB unread is still served")
		}
	}
	prompt.expect(message)
	must(t, slow.SetReadDeadline(time.Now().Add(harness.Patience)))
	if _, err := io.Copy(io.Discard, slow); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Error("the slow subscriber's connection is still open")
	}
}
