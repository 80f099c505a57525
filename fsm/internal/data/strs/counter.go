package strs

import (
	"math"
	"strconv"

	"github.com/mayfly/mayfly/fsm/internal/data/arg"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/fsm/setting"
	"github.com/mayfly/mayfly/keyspace"
)

func incr(c *engine.Call) error { return add(c, 1) }
func decr(c *engine.Call) error { return add(c, -1) }

func incrby(c *engine.Call) error {
	n, err := resp.Int(c.Args[2])
	if err != nil {
		return err
	}
	return add(c, n)
}

func decrby(c *engine.Call) error {
	n, err := resp.Int(c.Args[2])
	if err != nil {
		return err
	}
	if n == math.MinInt64 {
		return resp.Error("ERR decrement would overflow")
	}
	return add(c, -n)
}

func add(c *engine.Call, delta int64) error {
	e, found, err := c.Typed(c.Args[1], keyspace.String)
	if err != nil {
		return err
	}
	n, ok := integer(e)
	if found && !ok {
		return resp.ErrNotInteger
	}
	n, err = arg.AddInts(n, delta)
	if err != nil {
		return err
	}
	storeNumber(c, e, strconv.AppendInt(nil, n, 10), "incrby")
	c.Out.Int64(n)
	return nil
}

func incrbyfloat(c *engine.Call) error {
	e, found, err := c.Typed(c.Args[1], keyspace.String)
	if err != nil {
		return err
	}
	value, valid := new(arg.LongDouble), true
	if found {
		value, valid = arg.ParseLongDouble(c.Meter(), AppendRange(nil, e, 0, arg.LongDoubleTooLong))
	}
	delta, ok := arg.ParseLongDouble(c.Meter(), c.Args[2])
	if !valid || !ok {
		return resp.ErrNotFloat
	}
	sum, err := value.Sum(c.Meter(), delta)
	if err != nil {
		return err
	}
	storeNumber(c, e, sum, "incrbyfloat")
	c.Out.Bulk(sum)
	return nil
}

// storeNumber replaces the entry's value and keeps its deadline.
func storeNumber(c *engine.Call, e keyspace.Entry, text []byte, event string) {
	e.Type, e.Packed, e.Object = keyspace.String, text, nil
	c.Store(c.Args[1], e)
	c.Notify(setting.EventString, event, c.Args[1])
}
