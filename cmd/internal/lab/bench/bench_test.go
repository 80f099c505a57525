package bench

import (
	"io"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestTrialsTakeTurns(t *testing.T) {
	var turn float64
	recordTurn := func(name string) trial {
		return trial{name, func(r *run) error {
			turn++
			r.record(name, turn)
			return nil
		}}
	}
	s := suite{trials: []trial{recordTurn("a"), recordTurn("b")}}
	got, err := s.measure(t.Context(), options{rounds: 3, progress: io.Discard})
	if diff := cmp.Diff(figures{"a": {1, 3, 5}, "b": {2, 4, 6}}, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestTableJudgesMedians(t *testing.T) {
	all := figures{"ours": {9000, 1000, 6001}, "theirs": {8000, 12000}}
	got, missed, err := table([]row{
		{"fast", "ops/s", "ours", "theirs", target{atLeast: 0.5}},
		{"slow", "ops/s", "ours", "theirs", target{atLeast: 0.7}},
		{"large", "B", "ours", "theirs", target{atMost: 150, absolute: true}},
		{"alone", "B", "ours", "", target{}},
	}, all)
	want := `| Work | Mayfly (range) | Against | Ratio | Target | Met |
| --- | ---: | --- | ---: | --- | --- |
| fast | 6,000 ops/s (1,000 to 9,000) | theirs: 10,000 | 0.60 | at least 0.5 x | yes |
| slow | 6,000 ops/s (1,000 to 9,000) | theirs: 10,000 | 0.60 | at least 0.7 x | **no** |
| large | 6,000 B (1,000 to 9,000) | theirs: 10,000 | 0.60 | at most 150 B | **no** |
| alone | 6,000 B (1,000 to 9,000) |  |  |  |  |
`
	if diff := cmp.Diff(want, got); err != nil || missed != 2 || diff != "" {
		t.Errorf("missed %d, %v\n%s", missed, err, diff)
	}
	if _, _, err := table([]row{{figure: "ours", reference: "absent"}}, all); err == nil {
		t.Error("a row without its figures was accepted")
	}
}

func TestCSVColumn(t *testing.T) {
	const output = "\"test\",\"rps\",\"p50_latency_ms\"\n\"SET\",\"81234.50\",\"0.415\"\n"
	if got, err := csvColumn(output, medianLatency); got != 0.415 || err != nil {
		t.Errorf("got %v, %v", got, err)
	}
	if _, err := csvColumn("\"test\",\"rps\"\n", perSecond); err == nil {
		t.Error("output without a result was accepted")
	}
}

func TestUnknownSuite(t *testing.T) {
	var stderr strings.Builder
	status := Main([]string{"sped"}, io.Discard, &stderr)
	if status != 1 || !strings.Contains(stderr.String(), "speed") {
		t.Errorf("status %d, stderr %q; want 1 and the list of suites", status, &stderr)
	}
}
