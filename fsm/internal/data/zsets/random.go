package zsets

import (
	"math"

	"github.com/mayfly/mayfly/fsm/internal/data/sample"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace/zset"
)

func zrandmember(c *engine.Call) error {
	if len(c.Args) > 2 {
		return randomMembers(c)
	}
	z, err := View(c, c.Args[1])
	if z.Len() == 0 {
		c.Out.Null()
		return err
	}
	member, _ := z.At(c.Rand().IntN(z.Len()))
	c.Out.Bulk(member)
	return nil
}

func randomMembers(c *engine.Call) error {
	count, err := resp.IntBetween(c.Args[2], -math.MaxInt64, math.MaxInt64)
	l := membersOnly
	switch {
	case err != nil:
		return err
	case len(c.Args) == 3:
	case len(c.Args) > 4 || !resp.Is(c.Args[3], "withscores"):
		return resp.ErrSyntax
	case max(count, -count) > math.MaxInt64/2:
		return resp.Error("ERR value is out of range")
	default:
		l = withScores
	}
	z, err := View(c, c.Args[1])
	if err != nil {
		return err
	}
	wanted, err := sample.Size(count, z.Len())
	if err != nil {
		return err
	}
	at := z.At
	if wanted >= z.Len() {
		// One walk is cheaper than finding each rank.
		all := make([]zset.Member, 0, z.Len())
		for member, score := range z.All() {
			all = append(all, zset.Member{Name: member, Score: score})
		}
		at = func(rank int) ([]byte, float64) { return all[rank].Name, all[rank].Score }
	}
	drawn := func(yield func([]byte, float64) bool) {
		left := wanted
		for rank := range sample.Ranks(c.Rand(), count, z.Len()) {
			if left == 0 || !yield(at(rank)) {
				return
			}
			left--
		}
	}
	replyMembers(c.Out, wanted, drawn, l)
	return nil
}
