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
		"healthy: ": func(o *Overview, p *Point) {
			o.Policy, p.Memory = "allkeys-lru", 100
		},
		"degraded: memory is at 99% of maxmemory": func(_ *Overview, p *Point) {
			p.Memory = 99
		},
		"degraded: keys are being removed 2.0 s late": func(_ *Overview, p *Point) {
			p.LagP99 = 2000
		},
		"degraded: b does not answer; one more failure would cost the quorum": func(o *Overview, _ *Point) {
			o.Nodes[1].Stale = true
		},
		"degraded: b holds data that differs from the majority's": func(o *Overview, _ *Point) {
			o.Nodes[1].Figures.Digest = cluster.Differs
		},
		"degraded: b cannot write a snapshot": func(o *Overview, _ *Point) {
			o.Nodes[1].Figures.SnapshotFailing = true
		},
		"degraded: b is falling behind the leader": func(o *Overview, _ *Point) {
			o.Nodes[1].Figures.AppliedIndex = 4
		},
		"degraded: b has a clock that is off by -1.5 s": func(o *Overview, _ *Point) {
			o.Nodes[1].Figures.SkewMs = -1500
		},
		"degraded: overdue keys are not being removed": func(o *Overview, _ *Point) {
			o.Points = slices.Repeat([]Point{{Overdue: 1}}, behindPoints)
		},
		"no-quorum: no leader has been elected": func(o *Overview, _ *Point) {
			o.Leader = ""
		},
		"no-quorum: b does not answer; c does not answer; 1 of 3 voters answering, 2 needed": func(o *Overview,
			_ *Point) {
			o.Nodes[1].Stale, o.Nodes[2].Stale = true, true
		},
	} {
		o := Overview{Leader: "a", MaxMemory: 100, Policy: "noeviction",
			Points: []Point{{CommitIndex: 5}, {}, {}, {CommitIndex: 9}}}
		for _, name := range []string{"a", "b", "c"} {
			o.Nodes = append(o.Nodes, Node{Name: name, voter: true, Figures: &Figures{Serving: true, AppliedIndex: 5}})
		}
		spoil(&o, &o.Points[3])
		verdict, reasons := o.judge()
		if got := verdict + ": " + strings.Join(reasons, "; "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestMergeCountsAnExpiryOnce(t *testing.T) {
	group := [][]Point{{{AtMs: 2000, Ops: 1, Expired: 7}, {AtMs: 4000, Ops: 9}}, {{AtMs: 2000, Ops: 2, Expired: 7}}}
	got := merge([][][]Point{group}, 0, 3000, stepMs)
	if diff := cmp.Diff([]Point{{AtMs: 2000, Ops: 3, Expired: 7}}, got); diff != "" {
		t.Error(diff)
	}
	got = merge([][][]Point{group, {{{AtMs: 2000, Ops: 5, Expired: 1}}}}, 0, 3000, stepMs)
	if diff := cmp.Diff([]Point{{AtMs: 2000, Ops: 8, Expired: 8}}, got); diff != "" {
		t.Error(diff)
	}
}
