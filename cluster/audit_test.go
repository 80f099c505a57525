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
	eventually(t, "the node stops serving", func() bool { return !n.Sound() && n.folder.Identity().Diverged })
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
	n.accept(Audit{Index: 1 << 60, Verdict: Differs})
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

func TestOnlyAMajorityOfVotersCondemns(t *testing.T) {
	seats := []seat{{ID: "a", voter: true}, {ID: "b", voter: true}, {ID: "c", voter: true}, {ID: "replica"}}
	x, y, newer := fingerprint{"1", "x"}, fingerprint{"1", "y"}, fingerprint{"2", "z"}
	type (
		prints   = map[string]fingerprint
		verdicts = map[string]Verdict
	)
	for name, tc := range map[string]struct {
		prints prints
		want   verdicts
		split  bool
	}{
		"one differs":            {prints{"a": x, "b": x, "c": y}, verdicts{"a": Agreed, "b": Agreed, "c": Differs}, false},
		"a replica has no vote":  {prints{"a": x, "replica": x, "c": y}, verdicts{"a": Unknown, "replica": Unknown, "c": Unknown}, true},
		"too few answer":         {prints{"a": x}, verdicts{}, false},
		"another build is apart": {prints{"a": x, "b": x, "c": newer}, verdicts{"a": Agreed, "b": Agreed}, false},
	} {
		if got, split := judge(seats, tc.prints); !maps.Equal(got, tc.want) || split != tc.split {
			t.Errorf("%s: got %v, split %v", name, got, split)
		}
	}
}
