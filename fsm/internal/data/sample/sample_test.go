package sample

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestShuffleIsFair(t *testing.T) {
	random, seen := rand.New(rand.NewPCG(1, 2)), map[[4]int]int{}
	for range 24_000 {
		seen[[4]int(slices.Collect(Ranks(random, 1, 4)))]++
	}
	for order, n := range seen {
		if !slices.Equal(slices.Sorted(slices.Values(order[:])), []int{0, 1, 2, 3}) || n < 850 || n > 1150 {
			t.Errorf("%v came %d times, want each of the 24 orders about 1000 times", order, n)
		}
	}
}
