package zsets

import (
	"math"
	"strconv"

	"github.com/mayfly/mayfly/fsm/internal/data/arg"
	"github.com/mayfly/mayfly/fsm/internal/data/keys"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/meter"
	"github.com/mayfly/mayfly/keyspace/zset"
)

func zcard(c *engine.Call) error {
	z, err := View(c, c.Args[1])
	c.Out.Int(z.Len())
	return err
}

func zmscore(c *engine.Call) error {
	c.Out.Array(len(c.Args) - 2)
	return zscore(c)
}

func zscore(c *engine.Call) error {
	z, err := View(c, c.Args[1])
	for _, member := range c.Args[2:] {
		if score, found := z.Score(member); found {
			c.Out.Double(score)
		} else {
			c.Out.Null()
		}
	}
	return err
}

func (at end) rank(c *engine.Call) error {
	withScore := len(c.Args) == 4
	if len(c.Args) > 4 {
		return c.Spec.ArityError()
	} else if withScore && !resp.Is(c.Args[3], "withscore") {
		return resp.ErrSyntax
	}
	z, err := View(c, c.Args[1])
	score, found := z.Score(c.Args[2])
	if !found {
		if withScore {
			c.Out.NullArray()
		} else {
			c.Out.Null()
		}
		return err
	}
	rank := z.Rank(c.Args[2], score)
	if at == highest {
		rank = z.Len() - 1 - rank
	}
	if !withScore {
		c.Out.Int(rank)
		return nil
	}
	c.Out.Array(2)
	c.Out.Int(rank)
	c.Out.Double(score)
	return nil
}

func zscan(c *engine.Call) error {
	e, cursor, options, err := keys.BeginScan(c, keyspace.ZSet)
	if err != nil {
		return err
	}
	start, n := c.Out.Len(), 0
	var text []byte
	cursor = keys.ScanStep(c, cursor, options.Count, zset.Of(e).Scan, func(member []byte, score float64) {
		if !options.Pattern.Match(member) {
			return
		}
		c.Meter().Charge(meter.Float)
		if e.Object != nil && !math.IsInf(score, 0) {
			text = strconv.AppendFloat(text[:0], score, 'g', 17, 64) // Redis's spelling, here alone
		} else {
			text = resp.AppendFloat(text[:0], score)
		}
		c.Out.Bulk(member)
		c.Out.Bulk(text)
		n += 2
	}, func([]byte, float64) {})
	arg.ScanReply(c.Out, start, cursor, n)
	return options.Pattern.Err()
}
