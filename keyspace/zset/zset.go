// Package zset stores a sorted set in a keyspace.Entry.
//
// A small set is packed: the number of members, then the members in order. A
// large one is an Object that copies on write. Every function takes either form,
// and an entry with no value as the empty set. No score may be NaN.
package zset

import (
	"bytes"
	"encoding/binary"
	"iter"
	"sort"

	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/internal/dict"
	"github.com/mayfly/mayfly/keyspace/internal/flat"
	"github.com/mayfly/mayfly/keyspace/meter"
)

// Set reads a sorted set. It, and the read-only members that it gives, are valid
// until the next write. Members are in order of score, then of bytes. Ranks start
// at 0 and must lie within the set.
type Set struct {
	packed packed
	count  int // of packed
	large  *large
	meter  *meter.Meter
}

// Of returns the sorted set in an entry.
func Of(e keyspace.Entry) Set {
	if e.Object != nil {
		return Set{large: e.Object.(*large), meter: e.Meter}
	}
	count, width := binary.Uvarint(e.Packed)
	return Set{packed: e.Packed[width:], count: int(count), meter: e.Meter}
}

// Len returns the number of members.
func (s Set) Len() int {
	if s.large != nil {
		return s.large.scores.Len()
	}
	return s.count
}

// findPrice is the price of finding one member, by its name, its score or its rank.
func (s Set) findPrice(member []byte) meter.Work {
	if s.large != nil {
		return s.large.scores.FindPrice(member)
	}
	return flat.Price(s.count, len(s.packed))
}

// Score returns a member's score.
func (s Set) Score(member []byte) (score float64, found bool) {
	s.meter.Charge(s.findPrice(member))
	if s.large != nil {
		return s.large.scores.Get(member)
	}
	score, _, _, found = s.packed.find(member)
	return score, found
}

// Rank counts the members that come before one with this score.
func (s Set) Rank(member []byte, score float64) (rank int) {
	s.meter.Charge(s.findPrice(member))
	if s.large != nil {
		rank, _ = s.large.ranked.Rank(orderOf(score), member)
	} else {
		rank, _ = s.packed.search(notBefore(member, score))
	}
	return rank
}

func notBefore(member []byte, score float64) func([]byte, float64) bool {
	return func(m []byte, s float64) bool { return s > score || s == score && bytes.Compare(m, member) >= 0 }
}

// At returns the member with the rank.
func (s Set) At(rank int) (member []byte, score float64) {
	s.walk(rank, rank+1, false, func(m []byte, f float64) bool {
		member, score = m, f
		return false
	})
	return member, score
}

// All yields every member and its score, in order.
func (s Set) All() iter.Seq2[[]byte, float64] { return s.Range(0, s.Len(), false) }

// Range yields the members of ranks from up to to, or the same ones last first.
func (s Set) Range(from, to int, backward bool) iter.Seq2[[]byte, float64] {
	return func(yield func([]byte, float64) bool) { s.walk(from, to, backward, yield) }
}

func (s Set) walk(from, to int, backward bool, yield func([]byte, float64) bool) {
	if from >= to {
		return
	}
	s.meter.Charge(s.findPrice(nil) / 2)
	price := meter.Walk(s.Len())
	visit := func(member []byte, score float64) bool {
		s.meter.Charge(price + meter.Read(len(member)))
		return yield(member, score)
	}
	if s.large != nil {
		s.large.walk(from, to, backward, visit)
	} else {
		s.packed.walk(from, to, backward, visit)
	}
}

// ScoreRank counts the members whose score is below this one, or with orEqual,
// not above it. Two such ranks give Range the members in a range of scores.
func (s Set) ScoreRank(score float64, orEqual bool) int {
	s.meter.Charge(s.findPrice(nil))
	if s.large != nil {
		return s.large.scoreRank(score, orEqual)
	}
	rank, _ := s.packed.search(func(_ []byte, f float64) bool { return f > score || f == score && !orEqual })
	return rank
}

// LexRank is ScoreRank by the members' bytes, for a set whose scores are all
// equal. For any other the result means little, but depends only on the content.
func (s Set) LexRank(member []byte, orEqual bool) int {
	s.meter.Charge(s.findPrice(member))
	reached := func(m []byte, _ float64) bool {
		order := bytes.Compare(m, member)
		return order > 0 || order == 0 && !orEqual
	}
	if s.large == nil {
		rank, _ := s.packed.search(reached)
		return rank
	}
	if rank, ok := s.large.lexRank(member, orEqual); ok {
		return rank
	}
	// With members out of order, a descent would follow the tree's shape.
	return sort.Search(s.Len(), func(rank int) bool { return reached(s.At(rank)) })
}

// Scan visits about count members from a cursor, which is zero at the start, and
// returns the next cursor, or zero at the end. A packed set is visited whole.
func (s Set) Scan(cursor uint64, count int, fn func(member []byte, score float64)) uint64 {
	if s.large != nil {
		return s.large.scores.Scan(cursor, count, func(member string, score float64) {
			s.meter.Charge(s.large.scores.VisitPrice(len(member)))
			fn(dict.Bytes(member), score)
		})
	}
	for member, score := range s.All() {
		fn(member, score)
	}
	return 0
}
