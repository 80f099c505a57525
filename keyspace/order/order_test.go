package order_test

import (
	"bytes"
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/mayfly/mayfly/keyspace/order"
)

func TestSortAgreesWithAStableComparisonSort(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	numbers := []float64{0, math.Copysign(0, -1), 1, -1, 0.5, -1e300, math.Inf(1), math.Inf(-1)}
	for round := range 300 {
		n, shared, kinds := random.IntN(600), random.IntN(90), 1+random.IntN(len(numbers))
		text := func() []byte {
			text := bytes.Repeat([]byte{'p'}, shared)
			for range random.IntN(1 + round%12) {
				text = append(text, "\x00a\xff"[random.IntN(3)])
			}
			return text
		}
		scores, first, second := make([]float64, n), make([][]byte, n), make([][]byte, n)
		items, want := make([]order.Item, n), make([]int, n)
		for i := range n {
			scores[i], first[i], second[i] = numbers[random.IntN(kinds)], text(), text()
			if round%5 == 0 {
				scores[i] = random.NormFloat64()
			}
			items[i], want[i] = order.Item{Key: order.OfFloat(scores[i]), Index: i}, i
		}
		slices.SortStableFunc(want, func(a, b int) int {
			return cmp.Or(cmp.Compare(scores[a], scores[b]),
				bytes.Compare(first[a], first[b]), bytes.Compare(second[a], second[b]))
		})
		order.Sort(nil, items, func(i int) []byte { return first[i] }, func(i int) []byte { return second[i] })
		if !slices.EqualFunc(items, want, func(it order.Item, index int) bool { return it.Index == index }) {
			t.Fatalf("round %d: got %v, want %v", round, items, want)
		}
	}
}
