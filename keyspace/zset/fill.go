package zset

import (
	"github.com/mayfly/mayfly/keyspace/internal/tree"
	"github.com/mayfly/mayfly/keyspace/meter"
	"github.com/mayfly/mayfly/keyspace/order"
)

// Member is a member with its score.
type Member struct {
	Name  []byte
	Score float64
}

// Sorted returns the indexes of the members in a sorted set's order.
func Sorted(m *meter.Meter, members []Member) []order.Item {
	items := make([]order.Item, len(members))
	for i := range members {
		items[i] = order.Item{Key: orderOf(members[i].Score), Index: i}
	}
	order.Sort(m, items, func(i int) []byte { return members[i].Name })
	return items
}

// Fill gives an empty set its members, whose names all differ. For many members it is several times
// faster than Put.
func (ed *Editor) Fill(members []Member) {
	longest := 0
	for i := range members {
		ed.meter.Charge(meter.Copy(len(members[i].Name)))
		longest = max(longest, len(members[i].Name))
	}
	ed.Expect(len(members), longest)
	sorted := Sorted(ed.meter, members)
	if ed.large == nil {
		for _, it := range sorted {
			ed.Put(members[it.Index].Name, members[it.Index].Score)
		}
		return
	}
	ed.meter.ChargeEach(len(members), meter.Allocation+2*meter.Visit)
	l, names := ed.large, make([]string, len(members))
	for i, m := range members {
		names[i] = string(m.Name)
		l.bytes += int64(len(m.Name))
		if isNegativeZero(m.Score) {
			l.negativeZeros++
		}
	}
	l.scores.Load(ed.meter, names, func(i int) float64 { return members[i].Score })
	l.ranked.Load(len(sorted), func(rank int) tree.Item[struct{}] {
		i := sorted[rank].Index
		return tree.Item[struct{}]{Order: orderOf(members[i].Score), Key: names[i]}
	})
}
