package sentinel

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mayfly/mayfly/cluster"
)

// trio is three monitors, a, b and c, in virtual time. Gossip takes them all for alive.
type trio struct {
	t        *testing.T
	mu       sync.Mutex
	monitors map[string]*Monitor
	// Each of these holds a node's ID, or is empty.
	leader, frozen, cutOff, oldBuild string
}

func inTrio(t *testing.T, test func(c *trio)) {
	synctest.Test(t, func(t *testing.T) {
		c := &trio{t: t, monitors: map[string]*Monitor{}, leader: "a"}
		for _, id := range []string{"a", "b", "c"} {
			c.monitors[id] = NewMonitor(Cluster{
				Status:   func() cluster.Status { return c.status(id) },
				CaughtUp: func() bool { return true },
				Ask: func(ctx context.Context, to string, msg []byte) ([]byte, error) {
					return c.ask(ctx, id, to, msg)
				},
			}, "")
		}
		for _, m := range c.monitors {
			go m.Run(t.Context())
		}
		c.expectAfter(time.Second, "a", "a", "b", "c")
		test(c)
	})
}

func (c *trio) status(id string) cluster.Status {
	c.mu.Lock()
	defer c.mu.Unlock()
	status := cluster.Status{ID: id, LeaderID: c.leader}
	if id == c.cutOff {
		status.LeaderID = ""
	}
	for _, id := range []string{"a", "b", "c"} {
		meta := cluster.Meta{ClientAddr: id + ":1", SentinelAddr: id + ":2"}
		status.Members = append(status.Members, cluster.Member{ID: id, Voter: true, Alive: true, Meta: meta})
	}
	return status
}

func (c *trio) ask(ctx context.Context, from, to string, msg []byte) ([]byte, error) {
	c.mu.Lock()
	frozen, oldBuild := c.frozen, c.oldBuild
	c.mu.Unlock()
	switch {
	case from == frozen || to == frozen:
		<-ctx.Done()
		return nil, ctx.Err()
	case from == oldBuild || to == oldBuild:
		return nil, nil
	}
	return c.monitors[to].Answer(msg), nil
}

func (c *trio) set(role *string, id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	*role = id
}

func (c *trio) expectAfter(wait time.Duration, master string, on ...string) {
	c.t.Helper()
	time.Sleep(wait)
	for _, id := range on {
		if got := c.monitors[id].view().master.ID; got != master {
			c.t.Fatalf("%s names %q, want %s", id, got, master)
		}
	}
}

func TestMasterStaysUntilItFreezesAndDoesNotComeBack(t *testing.T) {
	inTrio(t, func(c *trio) {
		c.set(&c.leader, "b")
		c.expectAfter(time.Minute, "a", "a", "b", "c")
		c.set(&c.frozen, "a")
		c.expectAfter(3900*time.Millisecond, "b", "b", "c")
		if v := c.monitors["c"].view(); v.nodes[0].state != unwell || c.monitors["c"].Connected() != 1 {
			c.t.Errorf("the frozen node is taken for healthy: %+v", v.nodes)
		}
		c.set(&c.frozen, "")
		c.expectAfter(2*time.Second, "b", "a", "b", "c")
	})
}

func TestFrozenFollowerMovesNobody(t *testing.T) {
	inTrio(t, func(c *trio) {
		c.set(&c.leader, "b")
		c.set(&c.frozen, "c")
		time.Sleep(time.Minute)
		c.set(&c.frozen, "")
		c.expectAfter(time.Minute, "a", "a", "b", "c")
	})
}

func TestMasterWithNoLeaderIsReplaced(t *testing.T) {
	inTrio(t, func(c *trio) {
		c.set(&c.leader, "b")
		c.set(&c.cutOff, "a")
		c.expectAfter(2*time.Second, "a", "a", "b", "c")
		c.expectAfter(2*time.Second, "b", "a", "b", "c")
	})
}

func TestStoppingMasterStaysUntilItResigns(t *testing.T) {
	inTrio(t, func(c *trio) {
		c.set(&c.leader, "c")
		c.monitors["a"].Stopping()
		c.expectAfter(10*time.Second, "a", "a", "b", "c")
		if c.monitors["b"].view().settled() {
			c.t.Error("clients are sent to the stopping master at once")
		}
		c.monitors["a"].Resign()
		c.expectAfter(0, "c", "a", "b", "c")
	})
}

func TestMasterIsTheLeaderBesideAnOldBuild(t *testing.T) {
	inTrio(t, func(c *trio) {
		c.set(&c.oldBuild, "c")
		c.set(&c.leader, "c")
		c.expectAfter(time.Second, "c", "a", "b")
	})
}
