package audit

import (
	"maps"
	"testing"

	"github.com/mayfly/mayfly/cluster/internal/consensus"
	"github.com/mayfly/mayfly/cluster/internal/health"
)

func TestOnlyAMajorityOfVotersCondemns(t *testing.T) {
	all := []consensus.Member{{ID: "a", Voter: true}, {ID: "b", Voter: true}, {ID: "c", Voter: true}, {ID: "replica"}}
	const agreed, differs, unknown = health.Agreed, health.Differs, health.Unknown
	x, y := fingerprint{"0.1.0/0", "x"}, fingerprint{"0.1.0/0", "y"}
	newX, newY := fingerprint{"0.2.0/2", "x"}, fingerprint{"0.2.0/2", "y"}
	type (
		prints   = map[string]fingerprint
		verdicts = map[string]health.Verdict
	)
	for name, tc := range map[string]struct {
		prints prints
		want   verdicts
		split  bool
	}{
		"one differs": {
			prints{"a": x, "b": x, "c": y}, verdicts{"a": agreed, "b": agreed, "c": differs}, false,
		},
		"a replica has no vote": {
			prints{"a": x, "replica": x, "c": y}, verdicts{"a": unknown, "replica": unknown, "c": unknown}, true,
		},
		"too few answer":             {prints{"a": x}, verdicts{}, false},
		"two builds make a majority": {prints{"a": x, "c": newX}, verdicts{"a": agreed, "c": agreed}, false},
		"two builds are split":       {prints{"a": x, "c": newY}, verdicts{"a": unknown, "c": unknown}, true},
		"a newer build is repaired": {
			prints{"a": x, "b": x, "c": newY}, verdicts{"a": agreed, "b": agreed, "c": differs}, false,
		},
		"newer builds do not overrule an older": {
			prints{"a": x, "b": newY, "c": newY}, verdicts{"a": unknown, "b": agreed, "c": agreed}, false,
		},
		"an older build is repaired if its like is in the majority": {
			prints{"a": x, "b": y, "c": newY}, verdicts{"a": differs, "b": agreed, "c": agreed}, false,
		},
	} {
		if got, split := judge(all, tc.prints); !maps.Equal(got, tc.want) || split != tc.split {
			t.Errorf("%s: got %v, split %v", name, got, split)
		}
	}
}
