package zsets

import (
	"math"

	"github.com/mayfly/mayfly/fsm/internal/data/sample"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/resp"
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
		all := make([]scored, 0, z.Len())
		for member, score := range z.All() {
			all = append(all, scored{member, score})
		}
		at = func(rank int) ([]byte, float64) { return all[rank].member, all[rank].score }
	}
	// Drawing comes first, so that the generator moves alike where the reply is discarded.
	drawn := make([]scored, 0, wanted)
	for rank := range sample.Ranks(c.Rand(), count, z.Len()) {
		if len(drawn) == wanted {
			break
		}
		member, score := at(rank)
		drawn = append(drawn, scored{member, score})
	}
	replyMembers(c.Out, wanted, each(drawn), l)
	return nil
}
