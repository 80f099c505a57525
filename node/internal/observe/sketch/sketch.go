// Package sketch finds the heavy names in a stream, in bounded memory.
//
// A Table counts each name exactly until it is full. It then forgets its lighter half and goes on. A name that is
// heavy stays, and loses only what it had before it was last forgotten, which was at most the median then.
// So a figure may be too low, but never too high.
package sketch

import (
	"cmp"
	"maps"
	"slices"
)

// Table holds a V for each of a bounded number of names. It is not safe for concurrent use.
type Table[V any] struct {
	limit int
	weigh func(*V) float64
	rows  map[string]*V
}

// Row is a name and its figures.
type Row[V any] struct {
	Name  string
	Value *V
}

// New returns a table of at most limit names, which keeps those to which weigh gives most.
func New[V any](limit int, weigh func(*V) float64) *Table[V] {
	return &Table[V]{limit: limit, weigh: weigh, rows: map[string]*V{}}
}

// At returns the figures of a name, to be added to before the next call.
func (t *Table[V]) At(name []byte) *V {
	value := t.rows[string(name)]
	if value == nil {
		if len(t.rows) >= t.limit {
			t.forgetLighterHalf()
		}
		value = new(V)
		t.rows[string(name)] = value
	}
	return value
}

func (t *Table[V]) forgetLighterHalf() {
	weights := make([]float64, 0, len(t.rows))
	for _, value := range t.rows {
		weights = append(weights, t.weigh(value))
	}
	slices.Sort(weights)
	median := weights[len(weights)/2]
	maps.DeleteFunc(t.rows, func(_ string, value *V) bool { return t.weigh(value) <= median })
}

// Heaviest returns up to n rows, the heaviest first, and equal ones in order of name.
func (t *Table[V]) Heaviest(n int) []Row[V] { return t.HeaviestBy(n, t.weigh) }

// HeaviestBy is Heaviest by another measure than the table's own.
func (t *Table[V]) HeaviestBy(n int, weigh func(*V) float64) []Row[V] {
	rows := make([]Row[V], 0, len(t.rows))
	for name, value := range t.rows {
		rows = append(rows, Row[V]{name, value})
	}
	slices.SortFunc(rows, func(a, b Row[V]) int {
		if order := cmp.Compare(weigh(b.Value), weigh(a.Value)); order != 0 {
			return order
		}
		return cmp.Compare(a.Name, b.Name)
	})
	return rows[:min(n, len(rows))]
}
