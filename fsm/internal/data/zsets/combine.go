package zsets

import (
	"bytes"
	"cmp"
	"iter"
	"math"
	"slices"

	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/zset"
)

// operation is a way to combine sets.
type operation uint8

const (
	union operation = iota
	intersection
	difference
)

// scored is a member of a result. It points into storage.
type scored struct {
	member []byte
	score  float64
}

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

func (in *inputs) unite() (result []scored) {
	index := make(map[string]int, in.sources[len(in.sources)-1].Len())
	for _, s := range in.sources {
		for member, score := range s.All() {
			score = orZero(s.weigh(score))
			if i, found := index[string(member)]; found {
				result[i].score = in.aggregate(result[i].score, score)
			} else {
				index[string(member)], result = len(result), append(result, scored{member, score})
			}
		}
	}
	return result
}

func (in *inputs) intersect(yield func(scored) bool) {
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
		if !yield(scored{member, score}) {
			return
		}
	}
}

// subtract walks each of the other sets that is smaller than the first, and only
// looks members up in the rest, so no set costs more than the first one's size.
func (in *inputs) subtract() (result []scored) {
	first, excluded := in.sources[0], map[string]bool{}
	var larger []source
	for _, s := range in.sources[1:] {
		if s.Len() >= first.Len() {
			larger = append(larger, s)
			continue
		}
		for member := range s.All() {
			excluded[string(member)] = true
		}
	}
	for member, score := range first.All() {
		holds := func(s source) bool {
			_, found := s.Score(member)
			return found
		}
		if !excluded[string(member)] && !slices.ContainsFunc(larger, holds) {
			result = append(result, scored{member, score})
		}
	}
	return result
}

// run returns the result in a sorted set's order.
func (op operation) run(in *inputs) (result []scored) {
	switch op {
	case union:
		result = in.unite()
	case intersection:
		result = slices.Collect(in.intersect)
	case difference:
		result = in.subtract()
	}
	slices.SortFunc(result, func(a, b scored) int {
		if a.score != b.score {
			return cmp.Compare(a.score, b.score)
		}
		return bytes.Compare(a.member, b.member)
	})
	return result
}

func each(members []scored) iter.Seq2[[]byte, float64] {
	return func(yield func([]byte, float64) bool) {
		for _, m := range members {
			if !yield(m.member, m.score) {
				return
			}
		}
	}
}

func (op operation) reply(c *engine.Call) error {
	in, err := op.parse(c, c.Args[1:], replying)
	if err != nil {
		return err
	}
	result := op.run(in)
	replyMembers(c.Out, len(result), each(result), in.layout)
	return nil
}

func (op operation) store(c *engine.Call) error {
	in, err := op.parse(c, c.Args[2:], storing)
	if err != nil {
		return err
	}
	result := op.run(in)
	z := zset.Edit(keyspace.Entry{}, Options(c))
	defer z.Close()
	for _, m := range result {
		z.Expect(len(result), len(m.member))
	}
	for _, m := range result {
		z.Put(m.member, m.score)
	}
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
