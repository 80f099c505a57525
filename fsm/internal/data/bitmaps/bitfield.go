package bitmaps

import (
	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/internal/data/keys"
	"github.com/mayfly/mayfly/fsm/internal/data/strs"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/fsm/setting"
	"github.com/mayfly/mayfly/keyspace"
)

type verb uint8

const (
	get verb = iota
	set
	incrby
)

// overflow is what happens to a value that does not fit its field.
type overflow uint8

const (
	wrap overflow = iota
	saturate
	fail
)

// operation is one GET, SET or INCRBY of a BITFIELD command.
type operation struct {
	field
	verb     verb
	overflow overflow
	operand  int64
}

func parseOverflow(arg []byte) (overflow, error) {
	switch {
	case resp.Is(arg, "wrap"):
		return wrap, nil
	case resp.Is(arg, "sat"):
		return saturate, nil
	case resp.Is(arg, "fail"):
		return fail, nil
	}
	return 0, resp.Error("ERR Invalid OVERFLOW type specified")
}

// parseOperations also returns the length of string that the writes need,
// which is zero if there are none.
func parseOperations(args [][]byte) (ops []operation, length int, err error) {
	var op operation // the overflow mode carries over from one to the next
	for len(args) > 0 {
		switch {
		case resp.Is(args[0], "get") && len(args) >= 3:
			op.verb = get
		case resp.Is(args[0], "set") && len(args) >= 4:
			op.verb = set
		case resp.Is(args[0], "incrby") && len(args) >= 4:
			op.verb = incrby
		case resp.Is(args[0], "overflow") && len(args) >= 2:
			op.overflow, err = parseOverflow(args[1])
			if err != nil {
				return nil, 0, err
			}
			args = args[2:]
			continue
		default:
			return nil, 0, resp.ErrSyntax
		}
		op.field, err = parseField(args[1], args[2])
		if err != nil {
			return nil, 0, err
		}
		args = args[3:]
		if op.verb != get {
			op.operand, err = resp.Int(args[0])
			if err != nil {
				return nil, 0, err
			}
			args, length = args[1:], max(length, op.end())
		}
		ops = append(ops, op)
	}
	return ops, length, nil
}

// result returns what a SET or INCRBY makes of the old value, unless it fails.
func (op operation) result(old int64) (value int64, ok bool) {
	least, most := op.limits()
	var above, below bool
	if op.verb == set {
		// Redis takes a negative operand for a large one if the field is unsigned,
		// or if its distance from the highest value does not fit an int64.
		value = op.operand
		above = value > most || value < 0 && (!op.signed || op.width < 64 && most-value < 0)
		below = value < least
	} else {
		// The distances to the limits are exact as unsigned numbers.
		value = old + op.operand
		above = op.operand > 0 && uint64(op.operand) > uint64(most-old)
		below = op.operand < 0 && uint64(-op.operand) > uint64(old-least)
	}
	switch {
	case op.overflow == wrap || !above && !below:
		return op.fromTop(op.toTop(value)), true
	case op.overflow == fail:
		return 0, false
	case above:
		return most, true
	}
	return least, true
}

func bitfield(c *engine.Call) error {
	ops, length, err := parseOperations(c.Args[2:])
	switch {
	case err != nil:
		return err
	case length == 0:
		return readFields(c, ops)
	case c.Spec.Is(command.Read):
		return resp.Error("ERR BITFIELD_RO only supports the GET subcommand")
	}
	return writeFields(c, ops, length)
}

func readFields(c *engine.Call, ops []operation) error {
	e, found, err := c.Typed(c.Args[1], keyspace.String)
	if c.Spec.Is(command.Write) {
		keys.CountRead(c, c.Args[1], found || err != nil)
	}
	c.Out.Array(len(ops))
	for _, op := range ops {
		c.Out.Int64(op.get(e))
	}
	return err
}

func writeFields(c *engine.Call, ops []operation, length int) error {
	key := c.Args[1]
	e, _, err := c.Edit(key, keyspace.String)
	if err != nil {
		return err
	}
	// The string grows first, even for writes that then fail. So if it would
	// be too long, nothing has changed.
	grown, written := length > strs.Len(e), false
	if grown {
		if err := strs.WriteAt(&e, []byte{0}, length-1); err != nil {
			return err
		}
	}
	c.Out.Array(len(ops))
	for _, op := range ops {
		old := op.get(e)
		if op.verb == get {
			c.Out.Int64(old)
			continue
		}
		value, ok := op.result(old)
		switch {
		case !ok:
			c.Out.Null()
			continue
		case op.verb == set:
			c.Out.Int64(old)
		default:
			c.Out.Int64(value)
		}
		if value != old || grown {
			written = true
			if err := op.flip(&e, old^value); err != nil {
				return err
			}
		}
	}
	if grown || written {
		c.Store(key, e)
	}
	if written {
		c.Notify(setting.EventString, "setbit", key)
	}
	return nil
}
