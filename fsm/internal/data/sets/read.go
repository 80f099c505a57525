package sets

import (
	"math"

	"github.com/mayfly/mayfly/fsm/internal/data/arg"
	"github.com/mayfly/mayfly/fsm/internal/data/keys"
	"github.com/mayfly/mayfly/fsm/internal/data/sample"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/set"
)

var (
	scard     = reading(func(c *engine.Call, e keyspace.Entry) { c.Out.Int(set.Len(e)) })
	sismember = reading(func(c *engine.Call, e keyspace.Entry) { c.Out.Flag(set.Has(e, c.Args[2])) })
	smembers  = reading(replyMembers)

	smismember = reading(func(c *engine.Call, e keyspace.Entry) {
		c.Out.Array(len(c.Args) - 2)
		for _, member := range c.Args[2:] {
			c.Out.Flag(set.Has(e, member))
		}
	})
)

// reading makes the handler of a command that only looks at the set under its first key.
func reading(reply func(c *engine.Call, e keyspace.Entry)) engine.Handler {
	return func(c *engine.Call) error {
		e, _, err := c.Typed(c.Args[1], keyspace.Set)
		if err == nil {
			reply(c, e)
		}
		return err
	}
}

func replyMembers(c *engine.Call, e keyspace.Entry) {
	c.Out.Set(set.Len(e))
	for member := range set.All(e) {
		c.Out.Bulk(member)
	}
}

func sscan(c *engine.Call) error {
	e, cursor, options, err := keys.BeginScan(c, keyspace.Set)
	if err != nil {
		return err
	}
	start, n := c.Out.Len(), 0
	scan := func(cursor uint64, count int, fn func([]byte)) uint64 { return set.Scan(e, cursor, count, fn) }
	cursor = keys.ScanStep(c, cursor, options.Count, scan, func(member []byte) {
		if options.Pattern.Match(member) {
			c.Out.Bulk(member)
			n++
		}
	}, func([]byte) {})
	arg.ScanReply(c.Out, start, cursor, n)
	return options.Pattern.Err()
}

func srandmember(c *engine.Call) (err error) {
	count, counted := int64(1), len(c.Args) > 2
	if len(c.Args) > 3 {
		return resp.ErrSyntax
	}
	if counted {
		count, err = resp.IntBetween(c.Args[2], -math.MaxInt64, math.MaxInt64)
		if err != nil {
			return err
		}
	}
	e, _, err := c.Typed(c.Args[1], keyspace.Set)
	if err != nil {
		return err
	}
	members, err := draw(c, e, count)
	if counted {
		c.Out.Array(len(members))
	} else if len(members) == 0 {
		c.Out.Null()
	}
	for _, member := range members {
		c.Out.Bulk(member)
	}
	return err
}

// draw picks members at random. A negative count allows repeats.
func draw(c *engine.Call, e keyspace.Entry, count int64) ([][]byte, error) {
	n := set.Len(e)
	wanted, err := sample.Size(count, n)
	if wanted == 0 {
		return nil, err
	}
	members, at := make([][]byte, 0, wanted), set.Ranks(e)
	for rank := range sample.Ranks(c.Rand(), count, n) {
		members = append(members, at(rank))
		if len(members) == wanted {
			break
		}
	}
	return members, nil
}
