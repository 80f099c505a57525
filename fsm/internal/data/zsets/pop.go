package zsets

import (
	"github.com/mayfly/mayfly/fsm/internal/data/arg"
	"github.com/mayfly/mayfly/fsm/internal/data/lists"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/zset"
)

// end is one end of a sorted set.
type end bool

const lowest, highest end = false, true

// take pops up to count members, after passing them to reply as a range of ranks.
func (at end) take(c *engine.Call, key []byte, count int, reply func(z zset.Set, from, to int)) error {
	z, err := edit(c, key)
	if err != nil {
		return err
	}
	defer z.Close()
	from, to, event := 0, min(count, z.Len()), "zpopmin"
	if at == highest {
		from, to, event = z.Len()-to, z.Len(), "zpopmax"
	}
	reply(z.Set, from, to)
	if from < to {
		z.Cut(from, to)
		save(c, key, z, event)
	}
	return nil
}

func (at end) takeArray(c *engine.Call, key []byte, count int, l layout) error {
	return at.take(c, key, count, func(z zset.Set, from, to int) {
		replyMembers(c.Out, to-from, z.Range(from, to, at == highest), l)
	})
}

func (at end) pop(c *engine.Call) error {
	if len(c.Args) == 2 {
		return at.takeArray(c, c.Args[1], 1, flat)
	}
	if len(c.Args) > 3 {
		return resp.ErrSyntax
	}
	count, err := arg.PopCount(c.Args[2])
	if err != nil {
		return err
	}
	return at.takeArray(c, c.Args[1], count, withScores)
}

func (at end) blockingPop(c *engine.Call) error {
	last := len(c.Args) - 1
	key, found, err := lists.Await(c, keyspace.ZSet, c.Args[1:last], last, 1, (*resp.Writer).NullArray)
	if !found {
		return err
	}
	return at.take(c, key, 1, func(z zset.Set, rank, _ int) {
		member, score := z.At(rank)
		c.Out.Array(3)
		c.Out.Bulk(key)
		c.Out.Bulk(member)
		c.Out.Double(score)
	})
}

func zmpop(c *engine.Call) error {
	p, err := lists.MultiPop(c, "min", "max")
	if err != nil {
		return err
	}
	key, found, err := lists.Await(c, keyspace.ZSet, p.Keys, 1, p.Count, (*resp.Writer).NullArray)
	if !found {
		return err
	}
	c.Out.Array(2)
	c.Out.Bulk(key)
	return end(p.Last).takeArray(c, key, p.Count, pairs)
}
