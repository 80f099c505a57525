package zset

import (
	"errors"
	"math"

	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/internal/dict"
	"github.com/mayfly/mayfly/keyspace/internal/tree"
	"github.com/mayfly/mayfly/keyspace/meter"
	"github.com/mayfly/mayfly/keyspace/order"
)

// memberCharge is what Size adds for a member's places in the tree and the dictionary.
const memberCharge = 80

// large is the scalable form: a tree in order of score, and a dictionary from
// member to score. The two share each member's bytes, and both copy on write.
type large struct {
	ranked tree.Tree[struct{}]
	scores *dict.Dict[float64]
	bytes  int64
	// negativeZeros counts the scores of -0, which the tree cannot tell from 0.
	negativeZeros int
}

const signBit = 1 << 63

// orderOf maps scores to numbers that sort as they do. Both zeros map to signBit.
func orderOf(score float64) uint64 { return order.OfFloat(score) }

func isNegativeZero(score float64) bool { return math.Float64bits(score) == signBit }

func (l *large) scoreOf(it *tree.Item[struct{}]) float64 {
	switch {
	case it.Order < signBit:
		return math.Float64frombits(^it.Order)
	case it.Order == signBit && l.negativeZeros > 0:
		score, _ := l.scores.Get(dict.Bytes(it.Key))
		return score
	}
	return math.Float64frombits(it.Order &^ signBit)
}

func newLarge(seed uint64) *large {
	l := &large{scores: dict.New[float64](seed)}
	l.ranked.Init(false)
	return l
}

func (l *large) Size() int64 { return l.bytes + memberCharge*int64(l.scores.Len()) }

func (l *large) Clone() keyspace.Object {
	c := &large{scores: l.scores.Clone(), bytes: l.bytes, negativeZeros: l.negativeZeros}
	l.ranked.CloneTo(&c.ranked)
	return c
}

func (l *large) Encode(e *keyspace.Encoder) {
	n := l.scores.Len()
	e.Uint(l.scores.Seed())
	e.Uint(uint64(n))
	l.ranked.Walk(0, n, false, func(it *tree.Item[struct{}]) bool {
		e.String(it.Key)
		e.Float(l.scoreOf(it))
		return e.Err() == nil
	})
}

// Decode reads the scalable form from a snapshot: the hash seed, a count, then
// each member and its score, in order.
func Decode(d *keyspace.Decoder) (keyspace.Object, error) {
	l := newLarge(d.Uint())
	for n := d.Uint(); n > 0 && d.Err() == nil; n-- {
		member, score := d.Bytes(), d.Float()
		if math.IsNaN(score) || l.set(member, score) != Added {
			d.Fail(errors.New("sorted set has a repeated member or a score that is not a number"))
		}
	}
	if l.scores.Len() == 0 {
		d.Fail(errors.New("sorted set has no members"))
	}
	return l, d.Err()
}

// editPrice is the price of storing or removing a member, in the dictionary and in the tree.
func (l *large) editPrice(member []byte) meter.Work {
	return l.scores.PutPrice(member) + l.scores.FindPrice(member)
}

func (l *large) set(member []byte, score float64) Change {
	stored, place, added := l.scores.Put(member)
	change := Added
	switch {
	case added:
		l.bytes += int64(len(member))
	case *place == score:
		return Unchanged
	default:
		l.unlink(member, *place)
		change = Updated
	}
	*place = score
	it, _ := l.ranked.Put(orderOf(score), member)
	it.Key = stored
	if isNegativeZero(score) {
		l.negativeZeros++
	}
	return change
}

func (l *large) delete(member []byte) bool {
	score, found := l.scores.Delete(member)
	if found {
		l.bytes -= int64(len(member))
		l.unlink(member, score)
	}
	return found
}

func (l *large) unlink(member []byte, score float64) {
	l.ranked.Delete(orderOf(score), member)
	if isNegativeZero(score) {
		l.negativeZeros--
	}
}

func (l *large) walk(from, to int, backward bool, yield func([]byte, float64) bool) {
	l.ranked.Walk(from, to, backward, func(it *tree.Item[struct{}]) bool {
		return yield(dict.Bytes(it.Key), l.scoreOf(it))
	})
}

func (l *large) scoreRank(score float64, orEqual bool) int {
	key := orderOf(score)
	if orEqual {
		key++
	}
	rank, _ := l.ranked.Rank(key, nil)
	return rank
}

// lexRank returns false unless the set has members, all with one score.
func (l *large) lexRank(member []byte, orEqual bool) (rank int, ok bool) {
	n := l.ranked.Len()
	if n == 0 || l.ranked.At(0).Order != l.ranked.At(n-1).Order {
		return 0, false
	}
	rank, found := l.ranked.Rank(l.ranked.At(0).Order, member)
	if found && orEqual {
		rank++
	}
	return rank, true
}
