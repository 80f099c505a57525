package sets

import (
	"iter"
	"slices"

	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/fsm/setting"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/meter"
	"github.com/mayfly/mayfly/keyspace/set"
)

// operand is a set that a command names. A missing key is an empty set.
type operand struct {
	keyspace.Entry
	size int
}

// operation yields the members of its result, perhaps more than once. Its work is bounded by the
// total size of the operands.
type operation func(sets []operand) iter.Seq[[]byte]

// operands looks up the keys. Of those after the first it leaves out repeats, which change no
// result and would let a short command go through a large set many times.
func operands(c *engine.Call, keys [][]byte) ([]operand, error) {
	var sets []operand
	seen := map[string]bool{}
	for i, key := range keys {
		e, _, err := c.Typed(key, keyspace.Set)
		if err != nil {
			return nil, err
		}
		if !seen[string(key)] {
			sets = append(sets, operand{e, set.Len(e)})
		}
		seen[string(key)] = i > 0
	}
	return sets, nil
}

func union(sets []operand) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for _, s := range sets {
			for member := range set.All(s.Entry) {
				if !yield(member) {
					return
				}
			}
		}
	}
}

// intersection yields each member once.
func intersection(sets []operand) iter.Seq[[]byte] {
	slices.SortStableFunc(sets, func(a, b operand) int { return a.size - b.size })
	return filter(sets[0], func(member []byte) bool {
		return !slices.ContainsFunc(sets[1:], func(s operand) bool { return !set.Has(s.Entry, member) })
	})
}

// difference asks the sets larger than the first about each member, and reads the smaller ones whole.
func difference(sets []operand) iter.Seq[[]byte] {
	var larger []operand
	excluded := map[string]bool{}
	for _, s := range sets[1:] {
		if s.size >= sets[0].size {
			larger = append(larger, s)
			continue
		}
		for member := range set.All(s.Entry) {
			s.Meter.Charge(meter.Search(len(excluded))/2 + meter.Allocation)
			excluded[string(member)] = true
		}
	}
	return filter(sets[0], func(member []byte) bool {
		sets[0].Meter.Charge(meter.Search(len(excluded)) / 2)
		return !excluded[string(member)] &&
			!slices.ContainsFunc(larger, func(s operand) bool { return set.Has(s.Entry, member) })
	})
}

func filter(s operand, keep func(member []byte) bool) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for member := range set.All(s.Entry) {
			if keep(member) && !yield(member) {
				return
			}
		}
	}
}

// combine builds the result of an operation. The caller releases the editor.
func combine(c *engine.Call, op operation, keys [][]byte) (*set.Editor, error) {
	sets, err := operands(c, keys)
	if err != nil {
		return nil, err
	}
	result := set.Edit(c.Blank(), Limits(c))
	for member := range op(sets) {
		result.Add(member)
	}
	return result, nil
}

func replying(op operation) engine.Handler {
	return func(c *engine.Call) error {
		result, err := combine(c, op, c.Args[1:])
		if err != nil {
			return err
		}
		defer result.Release()
		replyMembers(c, result.Entry())
		return nil
	}
}

func storing(op operation) engine.Handler {
	return func(c *engine.Call) error {
		result, err := combine(c, op, c.Args[2:])
		if err != nil {
			return err
		}
		defer result.Release()
		key := c.Args[1]
		if _, exists := c.Peek(key); !result.Empty() {
			c.Store(key, result.Entry())
			c.Notify(setting.EventSet, c.Spec.Name, key)
		} else if exists {
			c.Delete(key)
		}
		c.Out.Int(set.Len(result.Entry()))
		return nil
	}
}

func sintercard(c *engine.Call) error {
	n, ok := resp.ParseInt(c.Args[1])
	if !ok || n < 1 {
		return resp.Error("ERR numkeys should be greater than 0")
	}
	if n > int64(len(c.Args)-2) {
		return resp.Error("ERR Number of keys can't be greater than number of args")
	}
	var limit, count int64
	for options := c.Args[2+n:]; len(options) > 0; options = options[2:] {
		if len(options) < 2 || !resp.Is(options[0], "limit") {
			return resp.ErrSyntax
		}
		limit, ok = resp.ParseInt(options[1])
		if !ok || limit < 0 {
			return resp.Error("ERR LIMIT can't be negative")
		}
	}
	sets, err := operands(c, c.Args[2:2+n])
	if err != nil {
		return err
	}
	for range intersection(sets) {
		count++
		if count == limit {
			break
		}
	}
	c.Out.Int64(count)
	return nil
}
