package blooms

import (
	"fmt"
	"slices"

	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/bloom"
	"github.com/mayfly/mayfly/keyspace/meter"
)

// find returns the filter under the command's key, or an error.
func find(c *engine.Call) (*bloom.Filter, error) {
	e, found, err := c.Typed(c.Args[1], keyspace.Bloom)
	if err != nil {
		return nil, err
	}
	if !found {
		return nil, errNotFound
	}
	return e.Object.(*bloom.Filter), nil
}

// exists answers for each item. A key of another type has none of them.
func exists(c *engine.Call) error {
	f, _ := find(c)
	for _, item := range c.Args[2:] {
		c.Out.Bool(f != nil && f.Has(c.Meter(), hash(c.Meter(), item)))
	}
	return nil
}

func mexists(c *engine.Call) error {
	c.Out.Array(len(c.Args) - 2)
	return exists(c)
}

func card(c *engine.Call) error {
	switch f, err := find(c); err {
	case nil:
		c.Out.Int64(f.Total().Items)
	case errNotFound:
		c.Out.Int(0)
	default:
		return err
	}
	return nil
}

type fact struct {
	option, name string
	// value is negative for null.
	value int64
}

func info(c *engine.Call) error {
	if len(c.Args) > 3 {
		return c.Spec.ArityError()
	}
	f, err := find(c)
	if err != nil {
		return err
	}
	expansion := f.Expansion
	if expansion == 0 {
		expansion = -1
	}
	facts := []fact{
		{"capacity", "Capacity", f.Total().Capacity},
		{"size", "Size", f.Size()},
		{"filters", "Number of filters", int64(len(f.Layers))},
		{"items", "Number of items inserted", f.Total().Items},
		{"expansion", "Expansion rate", expansion},
	}
	named := len(c.Args) == 2 || c.RESP3
	if len(c.Args) == 3 {
		facts = slices.DeleteFunc(facts, func(f fact) bool { return !resp.Is(c.Args[2], f.option) })
	}
	switch {
	case len(facts) == 0:
		return resp.Error("Invalid information value")
	case named:
		c.Out.Map(len(facts))
	default:
		c.Out.Array(1)
	}
	for _, fact := range facts {
		if named {
			c.Out.Status(fact.name)
		}
		if fact.value < 0 {
			c.Out.Null()
		} else {
			c.Out.Int64(fact.value)
		}
	}
	return nil
}

func debug(c *engine.Call) error {
	f, err := find(c)
	if err != nil {
		return err
	}
	c.Meter().ChargeEach(1+len(f.Layers), 10*meter.Float)
	c.Out.Array(1 + len(f.Layers))
	c.Out.BulkString(fmt.Sprint("size:", f.Total().Items))
	for _, l := range f.Layers {
		c.Out.BulkString(fmt.Sprintf("bytes:%d bits:%d hashes:%d hashwidth:64 capacity:%d size:%d ratio:%g",
			l.Bytes, 8*l.Bytes, l.Probes, l.Capacity, l.Items, l.Rate))
	}
	return nil
}
