package cluster

import (
	"maps"
	"testing"
	"time"
)

func auditing(cfg *Config) { cfg.AuditEvery = 60 * time.Millisecond }

func (n *testNode) corrupt() {
	n.sm.mu.Lock()
	defer n.sm.mu.Unlock()
	n.sm.state.Counts["stray"]++
}

func TestAuditsOfAnIdleClusterWriteNothing(t *testing.T) {
	t.Parallel()
	nodes := startCluster(t, 3, auditing)
	n := nodes[0]
	n.write("k")
	// The last write may still draw a mark; three audits at one index drew none.
	var last Audit
	repeats := 0
	eventually(t, "three audits agree at one index", func() bool {
		if now := n.Audit(); now.Verdict == Agreed && !now.Time.Equal(last.Time) {
			repeats++
			if now.Index != last.Index {
				repeats = 1
			}
			last = now
		}
		return repeats == 3
	})
}

func TestNodeThatDiffersServesNothingUntilItHasReloaded(t *testing.T) {
	t.Parallel()
	_, followers := roles(t, startCluster(t, 3, auditing))
	n := followers[0]
	n.write("k")
	eventually(t, "the log is still", func() bool { return n.Audit().Index == n.Status().CommitIndex })
	n.sm.gate.Lock()
	n.corrupt()
	eventually(t, "the node stops serving", func() bool { return !n.Healthy() && n.folder.Identity().Diverged })
	n.sm.gate.Unlock()
	if got := n.ready().read().Counts; !maps.Equal(got, map[string]int{"k": 1}) {
		t.Errorf("the reloaded state is %v", got)
	}
}

func TestRestartDoesNotServeASnapshotThatDiffered(t *testing.T) {
	t.Parallel()
	nodes := startCluster(t, 3, auditing)
	_, followers := roles(t, nodes)
	n := followers[0]
	n.write("k")
	// With a verdict from the future, no member is fit to reload from.
	n.auditor.Accept(Audit{Index: 1 << 60, Verdict: Differs})
	eventually(t, "the node stops serving", func() bool { return n.folder.Identity().Diverged })
	n.corrupt()
	if err := n.SnapshotNow(); err != nil {
		t.Fatal(err)
	}
	n.crash()
	joining(followers[1])(&n.conf)
	if got := n.start().ready().sm.ledger().Counts; !maps.Equal(got, map[string]int{"k": 1}) {
		t.Errorf("the node serves %v", got)
	}
}
