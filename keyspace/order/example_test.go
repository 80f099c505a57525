package order_test

import (
	"fmt"

	"github.com/mayfly/mayfly/keyspace/order"
)

// Members are sorted by score and then by name, as in a sorted set. A nil meter counts nothing.
func ExampleSort() {
	names, scores := []string{"eve", "bob", "ada"}, []float64{2, -1.5, 2}
	var items []order.Item
	for i, score := range scores {
		items = append(items, order.Item{Key: order.OfFloat(score), Index: i})
	}

	order.Sort(nil, items, func(i int) []byte { return []byte(names[i]) })
	for _, item := range items {
		fmt.Println(names[item.Index], scores[item.Index])
	}
	// Output:
	// bob -1.5
	// ada 2
	// eve 2
}
