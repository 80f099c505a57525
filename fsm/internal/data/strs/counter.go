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

// lookupInteger returns the command's key with its number, which is 0 if it is missing.
func lookupInteger(c *engine.Call) (keyspace.Entry, int64, error) {
	e, found, err := c.Typed(c.Args[1], keyspace.String)
	n, ok := integer(e)
	if found && !ok {
		err = resp.ErrNotInteger
	}
	return e, n, err
}

// lookupFloat is lookupInteger for a decimal number.
func lookupFloat(c *engine.Call) (keyspace.Entry, *arg.LongDouble, error) {
	e, found, err := c.Typed(c.Args[1], keyspace.String)
	if !found {
		return e, new(arg.LongDouble), err
	}
	value, ok := arg.ParseLongDouble(c.Meter(), AppendRange(nil, e, 0, arg.LongDoubleTooLong))
	if !ok {
		err = resp.ErrNotFloat
	}
	return e, value, err
}

func add(c *engine.Call, delta int64) error {
	e, n, err := lookupInteger(c)
	if err != nil {
		return err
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
	e, value, err := lookupFloat(c)
	if err != nil {
		return err
	}
	delta, ok := arg.ParseLongDouble(c.Meter(), c.Args[2])
	if !ok {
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
