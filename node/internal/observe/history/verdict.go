package history

import (
	"fmt"
	"slices"

	"github.com/mayfly/mayfly/cluster"
)

// The limits past which a cluster is degraded.
const (
	maxSkewMs      = 1000
	maxExpiryLagMs = 1000
	// behindPoints is the age of the point whose entries every node should have applied.
	behindPoints = 4
	fullShare    = 0.95
	overShare    = 1.1
)

// verdicts are in order, from the best.
var verdicts = []string{"healthy", "degraded", "no-quorum"}

// judge takes the overview of one shard.
func (o *Overview) judge() (verdict string, reasons []string) {
	reasons = []string{}
	var committed uint64
	if len(o.Points) >= behindPoints {
		committed = o.Points[len(o.Points)-behindPoints].CommitIndex
	}
	voters, answering := 0, 0
	for _, n := range o.Nodes {
		if n.voter {
			voters++
			if !n.Stale {
				answering++
			}
		}
		if trouble := n.trouble(committed); trouble != "" {
			reasons = append(reasons, n.Name+" "+trouble)
		}
	}
	quorum := voters/2 + 1
	switch {
	case answering < quorum:
		return "no-quorum", append(reasons,
			fmt.Sprintf("%d of %d voters answering, %d needed", answering, voters, quorum))
	case o.Leader == "":
		return "no-quorum", append(reasons, "no leader has been elected")
	case answering == quorum && answering < voters:
		reasons = append(reasons, "one more failure would cost the quorum")
	}
	// Lag is measured at removal, so it cannot show a cycle that has stopped.
	keepingUp := func(p Point) bool { return p.Overdue == 0 || p.LagP99 > 0 }
	if len(o.Points) >= behindPoints && !slices.ContainsFunc(last(o.Points, behindPoints), keepingUp) {
		reasons = append(reasons, "overdue keys are not being removed")
	}
	for _, p := range last(o.Points, 1) {
		if p.LagP99 > maxExpiryLagMs {
			reasons = append(reasons, fmt.Sprintf("keys are being removed %.1f s late", p.LagP99/1000))
		}
		// A cache that evicts is meant to be full.
		share := p.Memory / float64(max(o.MaxMemory, 1))
		if o.MaxMemory > 0 && (share > overShare || (share > fullShare && o.Policy == "noeviction")) {
			reasons = append(reasons, fmt.Sprintf("memory is at %.0f%% of maxmemory", share*100))
		}
	}
	if len(reasons) > 0 {
		return "degraded", reasons
	}
	return "healthy", reasons
}

func (n *Node) trouble(committed uint64) string {
	switch f := n.Figures; {
	case n.Stale:
		return "does not answer"
	case f.Digest == cluster.Differs:
		return "holds data that differs from the majority's"
	case !f.Serving:
		return "is not serving"
	case f.AppliedIndex < committed:
		return "is falling behind the leader"
	case f.SnapshotFailing:
		return "cannot write a snapshot"
	case max(f.SkewMs, -f.SkewMs) > maxSkewMs:
		return fmt.Sprintf("has a clock that is off by %.1f s", float64(f.SkewMs)/1000)
	}
	return ""
}
