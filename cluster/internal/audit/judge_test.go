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
	x, y, newer := fingerprint{"1", "x"}, fingerprint{"1", "y"}, fingerprint{"2", "z"}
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
		"too few answer":         {prints{"a": x}, verdicts{}, false},
		"another build is apart": {prints{"a": x, "b": x, "c": newer}, verdicts{"a": agreed, "b": agreed}, false},
	} {
		if got, split := judge(all, tc.prints); !maps.Equal(got, tc.want) || split != tc.split {
			t.Errorf("%s: got %v, split %v", name, got, split)
		}
	}
}
