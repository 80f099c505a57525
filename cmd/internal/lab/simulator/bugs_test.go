//go:build faults

package simulator

import (
	"os"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/fsm"
)

// The state machine cannot read the variable for itself.
func init() { fsm.PutBugBack(os.Getenv("MAYFLY_FAULT_BUG")) }

// bugs are those that a build with the tag "faults" can put back, by the variable that does so.
var bugs = []string{
	"BUG=stale-voters", "BUG=late-snapshot", "BUG=half-bootstrap", "BUG=torn-vote", "BUG=cold-clock",
	"BUG=unsynced-folder", "BUG=unsynced-leader", "BUG=long-lease", "NO_DEDUP=1",
}

var shardingBugs = []string{"BUG=routed-twice", "BUG=no-last-round", "BUG=parked-expiry", "BUG=tokens-stay"}

func TestBugsAreFound(t *testing.T) { oneShard.find(t, bugs) }

func TestShardingBugsAreFound(t *testing.T) { severalShards.find(t, shardingBugs) }

// find runs seeds until one fails that passes without the bug, and then sees how often it fails again.
func (s suite) find(t *testing.T, bugs []string) {
	for _, bug := range bugs {
		t.Run(strings.TrimPrefix(bug, "BUG="), func(t *testing.T) {
			for r := range s.results(*firstSeed, longRun, 1, "MAYFLY_FAULT_"+bug) {
				if r.Failure == "" {
					continue
				}
				if unrelated := s.failedReruns(r.seed); len(unrelated) > 0 {
					s.report(t, unrelated[0])
					continue
				}
				again := len(s.failedReruns(r.seed, "MAYFLY_FAULT_"+bug))
				t.Logf("seed %d found it, and in %d of %d reruns: %s", r.seed, again, reruns, r.Failure)
				return
			}
			t.Errorf("%d seeds did not find it", longRun)
		})
	}
}

const reruns = 10

func (s suite) failedReruns(seed uint64, env ...string) (failed []result) {
	for r := range s.results(seed, 1, reruns, env...) {
		if r.Failure != "" {
			failed = append(failed, r)
		}
	}
	return failed
}
