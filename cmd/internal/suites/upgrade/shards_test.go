//go:build integration

package upgrade

import (
	"errors"
	"testing"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
	"github.com/mayfly/mayfly/fsm/level"
)

func TestUpgradeAndThenShard(t *testing.T) {
	mayfly := build(t, "mayfly", "./cmd/mayfly")
	cluster, err := harness.ForTest(t, mayfly.previous).StartCluster(3, "--request-timeout", "30000")
	must(t, err)
	first, last := cluster.Nodes[0], cluster.Nodes[2]
	r, sharded := rollout{cluster, t, newLoad(t, first)}, cluster.Sharded()
	previousLevel := r.level(first)
	b, err := sharded.Prepare("b", 3)
	must(t, err)
	// keptOut starts the new shard too early, and checks what it logs and that it changes nothing.
	keptOut := func(cause string) {
		t.Helper()
		r.load.during(t, r.Nodes, func() {
			for _, n := range b.Nodes {
				n.Kill()
				n.UseBinary(mayfly.current)
				must(t, n.Start())
			}
			leader, err := b.Leader()
			must(t, err)
			must(t, leader.WaitOutput(cause))
			if _, err := leader.Get("/readyz"); err == nil {
				t.Fatal("the shard has been admitted")
			}
		})
		must(t, first.WaitMembers(r.Nodes...))
		r.check(previousLevel)
	}

	t.Log("the old build, and then a cluster with one old member, keep a shard out")
	keptOut("this shard is waiting for main")
	r.restart(first, mayfly.current)
	r.restart(cluster.Nodes[1], mayfly.current)
	keptOut("no shard can join until every member of main has been upgraded")

	t.Log("the shard is admitted after the last upgrade, and gets half the slots")
	r.restart(last, mayfly.current)
	r.check(level.Newest)
	r.load.during(t, r.Nodes, func() { must(t, sharded.Start()) })
	r.load.moving = true
	r.load.during(t, sharded.Nodes(), func() {
		harness.MustExit(t, mayfly.current, []string{"shards", "rebalance", "--addr", first.Addr}, 0, "8192 of 8192")
	})
	for _, n := range sharded.Nodes() {
		r.load.checkTallies(t, n)
	}
	overview, err := first.Overview()
	must(t, errors.Join(err, r.WaitConverged(), b.WaitConverged()))
	for _, s := range overview.Shards {
		if s.Keys == 0 {
			t.Errorf("the shard %s has no key", s.Name)
		}
	}
}
