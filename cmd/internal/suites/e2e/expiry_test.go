package e2e

import (
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

func TestFollowerHidesADeadKeyButLeavesTheDeleteToTheLog(t *testing.T) {
	c, ctx := startTrio(t), t.Context()
	client, local := c.follower.Client(), localReader(t, c.follower)
	must(t, client.Set(ctx, "lasting", "v", 0).Err())

	// The others must freeze while the keys live. A machine too slow for that
	// gets another try with more time. The second key's later deadline keeps
	// the first under watch for several of the expiry cycle's periods.
	for ttl := time.Second; ; ttl *= 2 {
		start := time.Now()
		must(t, client.Set(ctx, "first", "v", ttl).Err())
		must(t, client.Set(ctx, "second", "v", ttl+500*time.Millisecond).Err())
		must(t, errors.Join(c.leader.Freeze(), c.other.Freeze()))
		if alive := is(local.Get(ctx, "first"), "v"); time.Since(start) < ttl*9/10 {
			must(t, alive)
			break
		}
		must(t, errors.Join(c.leader.Thaw(), c.other.Thaw(), c.Start()))
	}
	expired, applied := infoInt(t, c.follower, "expired_keys"), infoInt(t, c.follower, "raft_applied_index")

	eventually(t, func() error {
		return errors.Join(isNil(local.Get(ctx, "first")), isNil(local.Get(ctx, "second")))
	})
	must(t, is(local.Exists(ctx, "first", "second", "lasting"), 1))
	must(t, is(local.DBSize(ctx), 3))
	if got := infoInt(t, c.follower, "expired_keys"); got != expired {
		t.Fatalf("expired_keys went from %d to %d with no leader", expired, got)
	}

	must(t, errors.Join(c.leader.Thaw(), c.other.Thaw()))
	eventually(t, func() error { return is(local.DBSize(ctx), 1) })
	must(t, c.follower.WaitInfo("expired_keys", strconv.FormatInt(expired+2, 10)))
	eventually(t, func() error {
		if infoInt(t, c.follower, "raft_applied_index") == applied {
			return errors.New("the keys went without a log entry")
		}
		return nil
	})
	must(t, c.WaitConverged())
}

func TestNewLeaderExpiresKeysThatNobodyTouches(t *testing.T) {
	c, ctx := startTrio(t), t.Context()
	pipe := c.leader.Client().Pipeline()
	for i := range 1000 {
		pipe.Set(ctx, strconv.Itoa(i), "v", time.Second)
	}
	pipe.Set(ctx, "lasting", "v", time.Hour)
	_, err := pipe.Exec(ctx)
	must(t, err)
	c.leader.Kill()

	for _, n := range []*harness.Node{c.follower, c.other} {
		must(t, n.WaitInfo("expired_keys", "1000"))
		must(t, is(localReader(t, n).DBSize(ctx), 1))
	}
}
