package audit

import (
	"slices"
	"strconv"
	"strings"

	"github.com/mayfly/mayfly/cluster/internal/consensus"
	"github.com/mayfly/mayfly/cluster/internal/health"
)

// A fingerprint stands for a node's whole state. The layout of the state follows the cluster's level, so the sums of
// different builds can be compared.
type fingerprint struct {
	// Build is "version/level". A leader of the first release compares only the sums of equal builds.
	Build string `json:"build"`
	Sum   string `json:"sum"`
}

// level is that of the node's build. The member's record in the configuration would lag behind a restart.
func (f fingerprint) level() int {
	level, _ := strconv.Atoi(f.Build[strings.LastIndexByte(f.Build, '/')+1:]) // with none, it is the oldest
	return level
}

// judge gives each member that has a fingerprint its verdict, by the sum that a majority of the voters share.
//
// The oldest build defines what the entries mean. So a member that differs only from newer builds is not found wrong:
// its repair would overwrite what may be the only right copy. Its verdict is Unknown. So is everyone's if they differ
// and there is no majority, which split reports. If too few answer and they agree, there are no verdicts.
func judge(all []consensus.Member, prints map[string]fingerprint) (verdicts map[string]health.Verdict, split bool) {
	majority := findMajority(all, prints)
	sums := map[string]bool{}
	for _, got := range prints {
		sums[got.Sum] = true
	}
	split = majority == nil && len(sums) > 1

	verdicts = map[string]health.Verdict{}
	for id, got := range prints {
		switch {
		case split:
			verdicts[id] = health.Unknown
		case majority == nil:
		case got.Sum == majority[0].Sum:
			verdicts[id] = health.Agreed
		case slices.ContainsFunc(majority, func(other fingerprint) bool { return other.level() <= got.level() }):
			verdicts[id] = health.Differs
		default:
			verdicts[id] = health.Unknown
		}
	}
	return verdicts, split
}

// findMajority returns the fingerprints of more than half of the voters, all with one sum, or nil.
func findMajority(all []consensus.Member, prints map[string]fingerprint) []fingerprint {
	bySum, voters := map[string][]fingerprint{}, 0
	for _, m := range all {
		if !m.Voter {
			continue
		}
		voters++
		if got, answered := prints[m.ID]; answered {
			bySum[got.Sum] = append(bySum[got.Sum], got)
		}
	}
	for _, holders := range bySum {
		if len(holders) > voters/2 {
			return holders
		}
	}
	return nil
}
