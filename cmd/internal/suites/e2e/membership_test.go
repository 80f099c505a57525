package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestClusterFormsInAnyStartOrder(t *testing.T) {
	for _, order := range [][]int{{0, 1, 2}, {2, 1, 0}, {1, 2, 0}} {
		t.Run(fmt.Sprint(order), func(t *testing.T) {
			c, err := newLab(t).Cluster(3)
			must(t, err)
			for started, i := range order {
				for _, n := range c.Others() {
					if _, err := n.Get("/readyz"); err == nil {
						t.Fatalf("%s is ready with %d of 3 nodes started", n.Name, started)
					}
				}
				must(t, errors.Join(c.Nodes[i].Start(), c.Nodes[i].WaitListening()))
			}
			must(t, c.Start())
			for i, n := range c.Nodes {
				must(t, is(n.Client().Incr(t.Context(), "n"), int64(i+1)))
				must(t, n.WaitInfo("raft_voters", "3"))
			}
		})
	}
}

func TestLaterNodeCatchesUpBySnapshot(t *testing.T) {
	c, ctx := startTrio(t, "--snapshot-bytes", "65536"), t.Context()
	client := c.leader.Client()
	must(t, client.Set(ctx, "early", "v", time.Hour).Err())
	deadline, err := client.PExpireTime(ctx, "early").Result()
	must(t, err)
	overwrite(t, c.leader, 48, func() {})

	// With this threshold the node takes no snapshot of its own, so one in its
	// folder has come from the leader.
	late, err := c.Add("--snapshot-bytes", "1099511627776")
	must(t, err)
	must(t, late.WaitReady())
	files, err := late.Files()
	must(t, err)
	if !strings.Contains(strings.ReplaceAll(fmt.Sprint(files), late.Dir, ""), "snapshot") {
		t.Errorf("the new node has no snapshot: %v", files)
	}
	must(t, is(late.Client().PExpireTime(ctx, "early"), deadline))
	must(t, late.Client().Set(ctx, "late", "v", 0).Err())
	must(t, is(client.Get(ctx, "late"), "v"))
	must(t, c.WaitConverged())

	must(t, errors.Join(late.Restart(), late.WaitReady()))
	must(t, is(late.Client().DBSize(ctx), client.DBSize(ctx).Val()))
}

func TestWrongSecretIsNamedAndKeepsTheNodeOut(t *testing.T) {
	const right, wrong = "the right one, long enough", "a wrong one, just as long"
	c, err := newLab(t).StartCluster(1, "--cluster-secret", right)
	must(t, err)
	member := c.Nodes[0]
	must(t, member.Client().Set(t.Context(), "private", "v", 0).Err())

	stranger, err := c.Add("--cluster-secret", wrong)
	must(t, err)
	eventually(t, func() error {
		if !strings.Contains(strings.ReplaceAll(stranger.Output(), stranger.Dir, ""), "secret") {
			return errors.New("the log does not name the secret as the cause")
		}
		return nil
	})
	must(t, stranger.WaitListening())
	if _, err := stranger.Get("/readyz"); err == nil {
		t.Error("the stranger is ready")
	}
	must(t, isUnseen(localReader(t, stranger).Get(t.Context(), "private")))
	if logs := member.Output() + stranger.Output(); strings.Contains(logs, right) || strings.Contains(logs, wrong) {
		t.Error("a secret is in the logs")
	}

	stranger.Args = append(stranger.Args, "--cluster-secret", right)
	must(t, errors.Join(stranger.Restart(), stranger.WaitReady()))
	must(t, is(stranger.Client().Get(t.Context(), "private"), "v"))
}
