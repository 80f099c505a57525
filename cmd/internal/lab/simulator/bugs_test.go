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

// TestBugsAreFound runs seeds until one fails, and then sees how often that one fails again.
func TestBugsAreFound(t *testing.T) {
	const reruns = 10
	for _, bug := range bugs {
		t.Run(strings.TrimPrefix(bug, "BUG="), func(t *testing.T) {
			for r := range results(*firstSeed, longRun, 1, "MAYFLY_FAULT_"+bug) {
				if r.Failure == "" {
					continue
				}
				if sound := runSeed(r.seed); sound.Failure != "" {
					report(t, sound)
					continue
				}
				again := 0
				for rerun := range results(r.seed, 1, reruns, "MAYFLY_FAULT_"+bug) {
					if rerun.Failure != "" {
						again++
					}
				}
				t.Logf("seed %d found it, and in %d of %d reruns: %s", r.seed, again, reruns, r.Failure)
				return
			}
			t.Errorf("%d seeds did not find it", longRun)
		})
	}
}
