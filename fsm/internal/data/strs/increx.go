package strs

import (
	"math"
	"slices"
	"strconv"

	"github.com/mayfly/mayfly/fsm/internal/data/arg"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/fsm/setting"
	"github.com/mayfly/mayfly/keyspace"
)

const (
	errCrossedBounds resp.Error = "ERR LBOUND can't be greater than UBOUND"
	errAppliedStep   resp.Error = "ERR applied increment would overflow"
)

// The numbers that INCREX takes, as indexes of increment.numbers.
const (
	stepAt = iota
	lowerAt
	upperAt
)

var numberNames = [...]string{stepAt: "Increment", lowerAt: "LBOUND", upperAt: "UBOUND"}

// increment is the options of INCREX.
type increment struct {
	// numbers stay text until it is known whether they are integers. One that was not given is nil.
	numbers         [len(numberNames)][]byte
	float, saturate bool
	// ttl holds a deadline or PERSIST. With onlyIfNone, a key that has a deadline keeps it.
	ttl        options
	onlyIfNone bool
}

func parseIncrement(args [][]byte) (in increment, err error) {
	for i := 0; i < len(args); i++ {
		word, more := args[i], i+1 < len(args)
		ttlGiven := in.ttl.unit != 0 || in.ttl.has(persist)
		number := -1
		switch unit := arg.UnitNamed(word); {
		case resp.Is(word, "byint") || resp.Is(word, "byfloat"):
			number, in.float = stepAt, resp.Is(word, "byfloat")
		case resp.Is(word, "lbound"):
			number = lowerAt
		case resp.Is(word, "ubound"):
			number = upperAt
		case resp.Is(word, "saturate") && !in.saturate:
			in.saturate = true
		case resp.Is(word, "enx") && !in.onlyIfNone && !in.ttl.has(persist):
			in.onlyIfNone = true
		case resp.Is(word, "persist") && !ttlGiven && !in.onlyIfNone:
			in.ttl.given = persist
		case unit != 0 && more && !ttlGiven:
			i++
			in.ttl.unit, in.ttl.time = unit, args[i]
		default:
			return in, resp.ErrSyntax
		}
		if number < 0 {
			continue
		}
		if !more || in.numbers[number] != nil {
			return in, resp.ErrSyntax
		}
		i++
		in.numbers[number] = append([]byte{}, args[i]...) // not nil, even if empty
	}
	if in.onlyIfNone && in.ttl.unit == 0 {
		return in, resp.Error("ERR ENX flag requires an expiration")
	}
	return in, nil
}

func increx(c *engine.Call) error {
	in, err := parseIncrement(c.Args[2:])
	if err != nil {
		return err
	}
	deadline, err := in.ttl.deadline(c)
	if err != nil {
		return err
	}
	step, event := in.stepInteger, "incrby"
	if in.float {
		step, event = in.stepFloat, "incrbyfloat"
	}
	e, value, err := step(c)
	if err != nil || value == nil {
		return err
	}
	key := c.Args[1]
	switch {
	case in.ttl.has(persist) && e.Deadline != 0:
		storeNumber(c, engine.WithDeadline(e, 0), value, event)
		c.Notify(setting.EventGeneric, "persist", key)
	case deadline == 0 || in.onlyIfNone && e.Deadline != 0:
		storeNumber(c, e, value, event)
	case keyspace.Millis(deadline) > c.Now:
		storeNumber(c, engine.WithDeadline(e, deadline), value, event)
		c.Notify(setting.EventGeneric, "expire", key)
	case e.Type == keyspace.String:
		c.Delete(key)
	}
	return nil
}

// stepInteger writes the reply. It returns the key's entry and the value to store, which is nil if the
// step is refused.
func (in *increment) stepInteger(c *engine.Call) (e keyspace.Entry, value []byte, err error) {
	numbers := [...]int64{stepAt: 1, lowerAt: math.MinInt64, upperAt: math.MaxInt64}
	for i, text := range in.numbers {
		if n, ok := resp.ParseInt(text); ok {
			numbers[i] = n
		} else if text != nil {
			return e, nil, resp.Errorf("ERR %s is not an integer or out of range", numberNames[i])
		}
	}
	step, lower, upper := numbers[stepAt], numbers[lowerAt], numbers[upperAt]
	if lower > upper {
		return e, nil, errCrossedBounds
	}
	e, old, err := lookupInteger(c)
	if err != nil {
		return e, nil, err
	}
	sum, overflow := arg.AddInts(old, step)
	next := min(max(sum, lower), upper)
	if overflow != nil && step > 0 {
		next = upper
	} else if overflow != nil {
		next = lower
	}
	if in.saturate || overflow == nil && next == sum {
		value = strconv.AppendInt(nil, next, 10)
	} else {
		next = old
	}
	applied := next - old
	if (applied < 0) != (next < old) {
		return e, nil, errAppliedStep
	}
	c.Out.Array(2)
	c.Out.Int64(next)
	c.Out.Int64(applied)
	return e, value, nil
}

// stepFloat is stepInteger for BYFLOAT.
func (in *increment) stepFloat(c *engine.Call) (e keyspace.Entry, value []byte, err error) {
	least, most := arg.LongDoubleRange()
	numbers := [...]*arg.LongDouble{lowerAt: least, upperAt: most}
	for i, text := range in.numbers {
		if text == nil {
			continue
		}
		n, ok := arg.ParseLongDouble(c.Meter(), text)
		if !ok {
			return e, nil, resp.Errorf("ERR %s is not a valid float", numberNames[i])
		}
		numbers[i] = n
	}
	step, lower, upper := numbers[stepAt], numbers[lowerAt], numbers[upperAt]
	if step.IsInf() {
		return e, nil, resp.Error("ERR BYFLOAT increment cannot be Infinity")
	}
	if lower.Compare(upper) > 0 {
		return e, nil, errCrossedBounds
	}
	e, old, err := lookupFloat(c)
	if err != nil {
		return e, nil, err
	}
	if old.IsInf() {
		return e, nil, resp.Error("ERR value cannot be Infinity")
	}
	sum := old.Plus(step)
	// A bound may be an infinity, which cannot be stored.
	next := sum.Clamp(lower, upper).Clamp(least, most)
	accepted := in.saturate || next.Compare(sum) == 0
	if !accepted {
		next = old
	}
	applied := next.Minus(old)
	if applied.IsInf() {
		return e, nil, errAppliedStep
	}
	text := next.Text(c.Meter())
	c.Out.Array(2)
	replyDecimal(c.Out, text)
	replyDecimal(c.Out, applied.Text(c.Meter()))
	if !accepted {
		return e, nil, nil
	}
	return e, text, nil
}

// replyDecimal writes a double with all its digits, of which a float64 would lose some.
func replyDecimal(out *resp.Writer, text []byte) {
	if out.RESP3 {
		out.Raw(slices.Concat([]byte(","), text, []byte("\r\n")))
	} else {
		out.Bulk(text)
	}
}
