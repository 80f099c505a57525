package blooms

import (
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace/bloom"
	"github.com/mayfly/mayfly/keyspace/meter"
)

// highestRate replaces any error rate above it.
const highestRate = 0.25

// options say how to make a filter.
type options struct {
	rate                float64
	capacity, expansion int64
	noCreate            bool

	nonScaling, expansionGiven bool
}

func defaults(c *engine.Call) options {
	s := c.Settings
	return options{rate: s.BloomErrorRate, capacity: int64(s.BloomCapacity), expansion: int64(s.BloomExpansion)}
}

func (o *options) parseRate(m *meter.Meter, arg []byte) error {
	m.Charge(meter.ParseFloat(arg))
	rate, ok := resp.ParseFloat(arg)
	if !ok {
		return resp.Error("ERR bad error rate")
	}
	if rate <= 0 || rate >= 1 {
		return resp.Error("ERR error rate must be in the range (0.000000, 1.000000)")
	}
	o.rate = rate
	return nil
}

func parseBetween(arg []byte, name string, least, most int64) (int64, error) {
	n, ok := resp.ParseInt(arg)
	if !ok {
		return 0, resp.Error("ERR bad " + name)
	}
	if n < least || n > most {
		return 0, resp.Errorf("ERR %s must be in the range [%d, %d]", name, least, most)
	}
	return n, nil
}

func (o *options) parseCapacity(arg []byte) (err error) {
	o.capacity, err = parseBetween(arg, "capacity", 1, bloom.MaxFirstCapacity)
	return err
}

// parseScaling reads an option that both commands have, and returns the arguments after it.
func (o *options) parseScaling(args [][]byte) (rest [][]byte, err error) {
	switch {
	case resp.Is(args[0], "nonscaling"):
		o.nonScaling, rest = true, args[1:]
	case resp.Is(args[0], "expansion") && len(args) > 1:
		o.expansion, err = parseBetween(args[1], "expansion", 0, bloom.MaxExpansion)
		o.expansionGiven, rest = true, args[2:]
	default:
		err = resp.ErrSyntax
	}
	return rest, err
}

func parseReserve(c *engine.Call) (options, error) {
	o := defaults(c)
	err := o.parseRate(c.Meter(), c.Args[2])
	if err == nil {
		err = o.parseCapacity(c.Args[3])
	}
	for args := c.Args[4:]; len(args) > 0 && err == nil; {
		args, err = o.parseScaling(args)
	}
	if err == nil && o.nonScaling && o.expansionGiven && o.expansion > 0 {
		err = resp.Error("Nonscaling filters cannot expand")
	}
	if o.nonScaling {
		o.expansion = 0
	}
	return o, err
}

func parseInsert(c *engine.Call) (o options, items [][]byte, err error) {
	o, args := defaults(c), c.Args[2:]
	for len(args) > 0 && !resp.Is(args[0], "items") && err == nil {
		switch {
		case resp.Is(args[0], "nocreate"):
			o.noCreate, args = true, args[1:]
		case resp.Is(args[0], "capacity") && len(args) > 1:
			err, args = o.parseCapacity(args[1]), args[2:]
		case resp.Is(args[0], "error") && len(args) > 1:
			err, args = o.parseRate(c.Meter(), args[1]), args[2:]
		default:
			args, err = o.parseScaling(args)
		}
	}
	if err != nil {
		return o, nil, err
	}
	if len(args) < 2 {
		return o, nil, c.Spec.ArityError()
	}
	if o.nonScaling {
		o.expansion = 0
	}
	return o, args[1:], nil
}
