//go:build faults

package simulator

import (
	"strings"
	"testing"
)

// bugs are those that a build with the tag "faults" can put back, by the variable that does so.
var bugs = []string{
	"BUG=stale-voters", "BUG=late-snapshot", "BUG=half-bootstrap", "BUG=torn-vote", "BUG=cold-clock",
	"BUG=unsynced-folder", "BUG=unsynced-leader", "BUG=long-lease", "NO_DEDUP=1",
}

// TestBugsAreFound runs seeds until one fails that passes without the bug, and then sees how often it fails again.
func TestBugsAreFound(t *testing.T) {
	for _, bug := range bugs {
		t.Run(strings.TrimPrefix(bug, "BUG="), func(t *testing.T) {
			for r := range results(*firstSeed, longRun, 1, "MAYFLY_FAULT_"+bug) {
				if r.Failure == "" {
					continue
				}
				if unrelated := failedReruns(r.seed); len(unrelated) > 0 {
					report(t, unrelated[0])
					continue
				}
				again := len(failedReruns(r.seed, "MAYFLY_FAULT_"+bug))
				t.Logf("seed %d found it, and in %d of %d reruns: %s", r.seed, again, reruns, r.Failure)
				return
			}
			t.Errorf("%d seeds did not find it", longRun)
		})
	}
}

const reruns = 10

func failedReruns(seed uint64, env ...string) (failed []result) {
	for r := range results(seed, 1, reruns, env...) {
		if r.Failure != "" {
			failed = append(failed, r)
		}
	}
	return failed
}
