package hashes

import (
	"math"

	"github.com/mayfly/mayfly/fsm/internal/data/arg"
	"github.com/mayfly/mayfly/fsm/internal/data/keys"
	"github.com/mayfly/mayfly/fsm/internal/data/sample"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/hash"
)

var (
	hget = reading(func(c *engine.Call, e keyspace.Entry) error {
		f, found := Get(c, e, c.Args[2])
		replyValue(c, f, found)
		return nil
	})
	hmget = reading(func(c *engine.Call, e keyspace.Entry) error {
		c.Out.Array(len(c.Args) - 2)
		for _, name := range c.Args[2:] {
			f, found := Get(c, e, name)
			replyValue(c, f, found)
		}
		return nil
	})
	hexists = reading(func(c *engine.Call, e keyspace.Entry) error {
		_, found := Get(c, e, c.Args[2])
		c.Out.Flag(found)
		return nil
	})
	hstrlen = reading(func(c *engine.Call, e keyspace.Entry) error {
		f, _ := Get(c, e, c.Args[2])
		c.Out.Int(len(f.Value))
		return nil
	})
	hlen = reading(func(c *engine.Call, e keyspace.Entry) error {
		c.Out.Int(countLive(c, e))
		return nil
	})
	hgetall = listing((*resp.Writer).Map, parts{names: true, values: true})
	hkeys   = listing((*resp.Writer).Array, parts{names: true})
	hvals   = listing((*resp.Writer).Array, parts{values: true})
)

// parts says what a reply shows of each field.
type parts struct{ names, values bool }

// write returns how many strings it wrote.
func (p parts) write(out *resp.Writer, f hash.Field) (n int) {
	if p.names {
		out.Bulk(f.Name)
		n++
	}
	if p.values {
		out.Bulk(f.Value)
		n++
	}
	return n
}

func listing(header func(*resp.Writer, int), show parts) engine.Handler {
	return reading(func(c *engine.Call, e keyspace.Entry) error {
		header(c.Out, countLive(c, e))
		for f := range hash.All(e) {
			if !c.Passed(f.Deadline) {
				show.write(c.Out, f)
			}
		}
		return nil
	})
}

func hscan(c *engine.Call) error {
	e, cursor, options, err := keys.BeginScan(c, keyspace.Hash)
	if err != nil {
		return err
	}
	start, n, show := c.Out.Len(), 0, parts{names: true, values: !options.NoValues}
	scan := func(cursor uint64, count int, fn func(hash.Field)) uint64 { return hash.Scan(e, cursor, count, fn) }
	cursor = keys.ScanStep(c, cursor, options.Count, scan, func(f hash.Field) {
		if !c.Passed(f.Deadline) && options.Pattern.Match(f.Name) {
			n += show.write(c.Out, f)
		}
	}, func(hash.Field) {})
	arg.ScanReply(c.Out, start, cursor, n)
	return options.Pattern.Err()
}

func hrandfield(c *engine.Call) (err error) {
	count, counted, show := int64(1), len(c.Args) > 2, parts{names: true, values: len(c.Args) > 3}
	if counted {
		count, err = resp.IntBetween(c.Args[2], -math.MaxInt64, math.MaxInt64)
		if err != nil {
			return err
		}
	}
	switch {
	case !show.values:
	case len(c.Args) > 4 || !resp.Is(c.Args[3], "withvalues"):
		return resp.ErrSyntax
	case max(count, -count) > math.MaxInt64/2:
		return resp.Error("ERR value is out of range")
	}
	e, _, err := c.Typed(c.Args[1], keyspace.Hash)
	if err != nil {
		return err
	}
	live := countLive(c, e)
	wanted, err := sample.Size(count, live)
	switch {
	case err != nil:
		return err
	case counted && show.values && !c.Out.RESP3:
		c.Out.Array(2 * wanted)
	case counted:
		c.Out.Array(wanted)
	case wanted == 0:
		c.Out.Null()
	}
	n, at := candidates(c, e, live)
	for rank := range sample.Ranks(c.Rand(), count, n) {
		if wanted == 0 {
			break
		}
		if f := at(rank); !c.Passed(f.Deadline) {
			if show.values && c.Out.RESP3 {
				c.Out.Array(2)
			}
			show.write(c.Out, f)
			wanted--
		}
	}
	return nil
}

// candidates returns n fields to draw from, by rank: all the live ones, and no more dead than live.
func candidates(c *engine.Call, e keyspace.Entry, live int) (n int, at func(rank int) hash.Field) {
	n = hash.Len(e)
	if n <= 2*live {
		return n, hash.Ranks(e)
	}
	fields := make([]hash.Field, 0, live)
	for f := range hash.All(e) {
		if !c.Passed(f.Deadline) {
			fields = append(fields, f)
		}
	}
	return live, func(rank int) hash.Field { return fields[rank] }
}
