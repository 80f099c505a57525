package zsets

import (
	"math"
	"slices"
	"unsafe"

	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/keyspace/meter"
	"github.com/mayfly/mayfly/keyspace/zset"
)

// operation is a way to combine sets.
type operation uint8

const (
	union operation = iota
	intersection
	difference
)

// weigh rounds the product, so that no processor fuses it with a later sum.
func (s *source) weigh(score float64) float64 { return float64(s.weight * score) }

// orZero is how Redis settles infinity times zero, and the sum of opposite infinities.
func orZero(score float64) float64 {
	if math.IsNaN(score) {
		return 0
	}
	return score
}

func sum(a, b float64) float64 { return orZero(a + b) }

// Unlike min and max, these two keep a when b is NaN or the other zero.
func least(a, b float64) float64 {
	if b < a {
		return b
	}
	return a
}

func greatest(a, b float64) float64 {
	if b > a {
		return b
	}
	return a
}

// memberIndex finds members by name. Its keys point into storage, which does not change meanwhile.
type memberIndex struct {
	places map[string]int
	meter  *meter.Meter
}

func (x memberIndex) find(member []byte) (place int, found bool) {
	x.meter.Charge(meter.Search(len(x.places)) / 4)
	place, found = x.places[string(member)]
	return place, found
}

func (x memberIndex) add(member []byte, place int) {
	x.meter.Charge(meter.Allocation)
	x.places[unsafe.String(unsafe.SliceData(member), len(member))] = place
}

// unite indexes the members of all sources but the last, which is the largest.
func (in *inputs) unite() []zset.Member {
	last := len(in.sources) - 1
	indexed := in.sources[max(last-1, 0)].Len() * min(last, 1)
	in.meter.ChargeEach(indexed+in.sources[last].Len(), meter.Visit)
	index := memberIndex{make(map[string]int, indexed), in.meter}
	result := make([]zset.Member, 0, indexed+in.sources[last].Len())
	for n, s := range in.sources {
		for member, score := range s.All() {
			score = orZero(s.weigh(score))
			if i, found := index.find(member); found {
				result[i].Score = in.aggregate(result[i].Score, score)
				continue
			}
			if n < last {
				index.add(member, len(result))
			}
			result = append(result, zset.Member{Name: member, Score: score})
		}
	}
	return result
}

func (in *inputs) intersect(yield func(zset.Member) bool) {
members:
	for member, score := range in.sources[0].All() {
		score = orZero(in.sources[0].weigh(score))
		for _, s := range in.sources[1:] {
			other, found := s.Score(member)
			if !found {
				continue members
			}
			score = in.aggregate(score, s.weigh(other))
		}
		if !yield(zset.Member{Name: member, Score: score}) {
			return
		}
	}
}

// subtract walks each of the other sets that is smaller than the first, and only
// looks members up in the rest, so no set costs more than the first one's size.
func (in *inputs) subtract() (result []zset.Member) {
	first, excluded := in.sources[0], memberIndex{map[string]int{}, in.meter}
	var larger []source
	for _, s := range in.sources[1:] {
		if s.Len() >= first.Len() {
			larger = append(larger, s)
			continue
		}
		for member := range s.All() {
			excluded.add(member, 0)
		}
	}
	for member, score := range first.All() {
		holds := func(s source) bool {
			_, found := s.Score(member)
			return found
		}
		if _, found := excluded.find(member); !found && !slices.ContainsFunc(larger, holds) {
			result = append(result, zset.Member{Name: member, Score: score})
		}
	}
	return result
}

// run returns the result's members, which point into storage, in no order.
func (op operation) run(in *inputs) []zset.Member {
	switch op {
	case union:
		return in.unite()
	case intersection:
		return slices.Collect(in.intersect)
	}
	return in.subtract()
}

func (op operation) reply(c *engine.Call) error {
	in, err := op.parse(c, c.Args[1:], replying)
	if err != nil {
		return err
	}
	result := op.run(in)
	sorted := func(yield func([]byte, float64) bool) {
		for _, it := range zset.Sorted(c.Meter(), result) {
			if !yield(result[it.Index].Name, result[it.Index].Score) {
				return
			}
		}
	}
	replyMembers(c.Out, len(result), sorted, in.layout)
	return nil
}

func (op operation) store(c *engine.Call) error {
	in, err := op.parse(c, c.Args[2:], storing)
	if err != nil {
		return err
	}
	result := op.run(in)
	z := zset.Edit(c.Blank(), Options(c))
	defer z.Close()
	z.Fill(result)
	replace(c, c.Args[1], z, c.Spec.Name)
	return nil
}

func zintercard(c *engine.Call) error {
	in, err := intersection.parse(c, c.Args[1:], counting)
	if err != nil {
		return err
	}
	n := 0
	for range in.intersect {
		n++
		if n == in.limit {
			break
		}
	}
	c.Out.Int(n)
	return nil
}
