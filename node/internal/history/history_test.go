package history

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/mayfly/mayfly/cluster"
)

func TestVerdict(t *testing.T) {
	for want, spoil := range map[string]func(o *Overview, latest *Point){
		"healthy: ":                            func(o *Overview, p *Point) { o.Policy, p.Memory = "allkeys-lru", 100 },
		"degraded: memory is at 99%":           func(_ *Overview, p *Point) { p.Memory = 99 },
		"degraded: keys are being removed 2.0": func(_ *Overview, p *Point) { p.LagP99 = 2000 },
		"degraded: b does not answer; one":     func(o *Overview, _ *Point) { o.Nodes[1].Stale = true },
		"degraded: b holds data that differs":  func(o *Overview, _ *Point) { o.Nodes[1].Figures.Digest = cluster.Differs },
		"degraded: b is falling behind":        func(o *Overview, _ *Point) { o.Nodes[1].Figures.AppliedIndex = 4 },
		"degraded: b has a clock":              func(o *Overview, _ *Point) { o.Nodes[1].Figures.SkewMs = -1500 },
		"degraded: overdue keys":               func(o *Overview, _ *Point) { o.Points = slices.Repeat([]Point{{Overdue: 1}}, behindPoints) },
		"no-quorum: no leader":                 func(o *Overview, _ *Point) { o.Leader = "" },
		"no-quorum: b does not answer; c":      func(o *Overview, _ *Point) { o.Nodes[1].Stale, o.Nodes[2].Stale = true, true },
	} {
		o := Overview{Leader: "a", MaxMemory: 100, Policy: "noeviction", Points: []Point{{CommitIndex: 5}, {}, {}, {CommitIndex: 9}}}
		for _, name := range []string{"a", "b", "c"} {
			o.Nodes = append(o.Nodes, Node{Name: name, voter: true, Figures: &Figures{Serving: true, AppliedIndex: 5}})
		}
		spoil(&o, &o.Points[3])
		verdict, reasons := o.judge()
		if got := verdict + ": " + strings.Join(reasons, "; "); !strings.HasPrefix(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestMergeCountsAnExpiryOnce(t *testing.T) {
	got := merge([]Point{{AtMs: 2000, Ops: 1, Expired: 7}, {AtMs: 4000, Ops: 9}, {AtMs: 2000, Ops: 2, Expired: 7}}, 3000)
	if diff := cmp.Diff([]Point{{AtMs: 2000, Ops: 3, Expired: 7}}, got); diff != "" {
		t.Error(diff)
	}
}
