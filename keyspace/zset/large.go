package zset

import (
	"errors"
	"math"

	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/internal/dict"
)

// memberCharge is what Size adds for a member's places in the tree and the dictionary.
const memberCharge = 80

// large is the scalable form: a tree in order of score, and a dictionary from
// member to score. The two share each member's bytes, and both copy on write.
type large struct {
	owner  *owner
	root   *node
	scores *dict.Dict[float64]
	bytes  int64
}

func newLarge(seed uint64) *large {
	return &large{owner: new(owner), root: new(node), scores: dict.New[float64](seed)}
}

func (l *large) Size() int64 { return l.bytes + memberCharge*int64(l.scores.Len()) }

func (l *large) Clone() keyspace.Object {
	l.owner = new(owner) // readers never look at it
	return &large{owner: new(owner), root: l.root, scores: l.scores.Clone(), bytes: l.bytes}
}

func (l *large) Encode(e *keyspace.Encoder) {
	n := l.scores.Len()
	e.Uint(l.scores.Seed())
	e.Uint(uint64(n))
	l.root.walk(0, n, n, false, func(it item) bool {
		e.String(it.member)
		e.Float(it.score)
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

func (l *large) set(member []byte, score float64) Change {
	stored, place, added := l.scores.Put(member)
	change := Added
	switch {
	case added:
		l.bytes += int64(len(member))
	case *place == score:
		return Unchanged
	default:
		l.unlink(item{*place, stored})
		change = Updated
	}
	*place = score
	l.root = l.root.own(l.owner)
	if len(l.root.items) >= maxWidth {
		l.root = &node{owner: l.owner, items: []item{l.root.last()}, children: []child{{l.root, l.scores.Len() - 1}}}
		l.root.split(0)
	}
	l.root.insert(item{score, stored})
	return change
}

func (l *large) delete(member []byte) bool {
	score, found := l.scores.Delete(member)
	if found {
		l.bytes -= int64(len(member))
		l.unlink(item{score, string(member)})
	}
	return found
}

func (l *large) unlink(it item) {
	l.root = l.root.own(l.owner)
	l.root.remove(it)
	if len(l.root.children) == 1 {
		l.root = l.root.children[0].node
	}
}
