package audit

import (
	"github.com/mayfly/mayfly/cluster/internal/consensus"
	"github.com/mayfly/mayfly/cluster/internal/health"
)

// A fingerprint stands for a node's whole state. Builds may lay the same state
// out differently, so those of different builds are not compared.
type fingerprint struct {
	Build string `json:"build"`
	Sum   string `json:"sum"`
}

// judge finds the fingerprint that a majority of the voters share. With none,
// it reports whether there is a disagreement, and otherwise has no verdicts.
func judge(all []consensus.Member, prints map[string]fingerprint) (verdicts map[string]health.Verdict, split bool) {
	votes, voters := map[fingerprint]int{}, 0
	for _, m := range all {
		if m.Voter {
			voters++
			votes[prints[m.ID]]++
		}
	}
	delete(votes, fingerprint{})
	var majority fingerprint
	for got, count := range votes {
		if count > voters/2 {
			majority = got
		}
	}
	verdicts = map[string]health.Verdict{}
	for id, got := range prints {
		switch {
		case got == majority:
			verdicts[id] = health.Agreed
		case got.Build == majority.Build:
			verdicts[id] = health.Differs
		case majority == fingerprint{}:
			for _, other := range prints {
				if other.Build == got.Build && other != got {
					verdicts[id], split = health.Unknown, true
				}
			}
		}
	}
	return verdicts, split
}
