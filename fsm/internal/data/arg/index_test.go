package arg

import (
	"math"
	"testing"
)

func TestRangeOverTenElements(t *testing.T) {
	for r, want := range map[Range][2]int{
		{0, -1}: {0, 10}, {2, 4}: {2, 5}, {-3, 100}: {7, 10}, {5, 2}: {}, {10, 12}: {}, {0, -11}: {},
		{math.MinInt64, math.MaxInt64}: {0, 10},
	} {
		if from, to := r.Elements(10); [2]int{from, to} != want {
			t.Errorf("%v: got %d to %d, want %v", r, from, to, want)
		}
	}
}
