package e2e

import (
	"errors"
	"testing"
	"time"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

func TestFieldThatNobodyTouchesExpiresOnEveryNode(t *testing.T) {
	c, ctx := startTrio(t, "--notify-keyspace-events", "Eh"), t.Context()
	client := c.follower.Client()
	events := c.other.Client().Subscribe(ctx, "__keyevent@0__:hexpired")
	defer func() { _ = events.Close() }()
	_, err := events.Receive(ctx)
	must(t, err)

	const ttl = 300 * time.Millisecond
	must(t, client.HSet(ctx, "h", "lasting", "v").Err())
	start := time.Now()
	must(t, client.Do(ctx, "HSETEX", "h", "PX", ttl.Milliseconds(), "FIELDS", 1, "brief", "v").Err())
	_, err = events.ReceiveTimeout(ctx, time.Minute)
	must(t, err)
	t.Logf("the event came %v after the field's time was up", time.Since(start)-ttl)

	for _, n := range []*harness.Node{c.leader, c.follower, c.other} {
		must(t, n.WaitInfo("expired_subkeys", "1"))
		must(t, is(localReader(t, n).HLen(ctx, "h"), 1))
	}
	must(t, c.WaitConverged())
}

func TestFollowerHidesADeadFieldButLeavesTheDeleteToTheLog(t *testing.T) {
	c, ctx := startTrio(t), t.Context()
	client, local := c.follower.Client(), localReader(t, c.follower)
	must(t, client.HSet(ctx, "h", "lasting", "v").Err())

	// The others must freeze while the field lives. A slow machine gets another try with more time.
	for ttl := time.Second; ; ttl *= 2 {
		start := time.Now()
		must(t, client.Do(ctx, "HSETEX", "h", "PX", ttl.Milliseconds(), "FIELDS", 1, "brief", "v").Err())
		must(t, errors.Join(c.leader.Freeze(), c.other.Freeze()))
		if alive := is(local.HGet(ctx, "h", "brief"), "v"); time.Since(start) < ttl*9/10 {
			must(t, alive)
			break
		}
		must(t, errors.Join(c.leader.Thaw(), c.other.Thaw(), c.Start()))
	}
	expired := infoInt(t, c.follower, "expired_subkeys")
	removed := func(want int64) error {
		if infoInt(t, c.follower, "expired_subkeys")-expired != want {
			return errors.New("the follower must remove the field once it has a leader, and not before")
		}
		return nil
	}

	eventually(t, func() error { return isNil(local.HGet(ctx, "h", "brief")) })
	must(t, errors.Join(is(local.HLen(ctx, "h"), 1), removed(0)))
	must(t, errors.Join(c.leader.Thaw(), c.other.Thaw()))
	eventually(t, func() error { return removed(1) })
	must(t, c.WaitConverged())
}
