package strs

import (
	"github.com/mayfly/mayfly/fsm/internal/data/arg"
	"github.com/mayfly/mayfly/fsm/internal/data/keys"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/fsm/setting"
	"github.com/mayfly/mayfly/keyspace"
)

// option is a set of the options of SET and GETEX.
type option uint16

const (
	ifMissing option = 1 << iota
	ifPresent
	ifEqual
	ifNotEqual
	ifDigestEqual
	ifDigestNotEqual
	returnOld
	keepTTL
	persist

	comparisons = ifEqual | ifNotEqual | ifDigestEqual | ifDigestNotEqual
	conditions  = ifMissing | ifPresent | comparisons
)

type options struct {
	given option
	unit  arg.Unit
	// time is read only after the rest, since a syntax error comes first.
	time     []byte
	expected []byte
}

func (o *options) has(some option) bool { return o.given&some != 0 }

// deadline returns the deadline that was given, or zero.
func (o *options) deadline(c *engine.Call) (keyspace.Deadline, error) {
	if o.unit == 0 {
		return 0, nil
	}
	return o.unit.Deadline(c, o.time)
}

// parseOptions reads a deadline and the allowed options. As in Redis, an option
// may be repeated, and then the last holds.
func parseOptions(args [][]byte, allowed option) (o options, err error) {
	for i := 0; i < len(args); i++ {
		word, more := args[i], i+1 < len(args)
		switch unit := arg.UnitNamed(word); {
		case unit != 0 && more && (o.unit == 0 || o.unit == unit):
			i++
			o.unit, o.time = unit, args[i]
		case resp.Is(word, "nx"):
			o.given |= ifMissing
		case resp.Is(word, "xx"):
			o.given |= ifPresent
		case resp.Is(word, "get"):
			o.given |= returnOld
		case resp.Is(word, "keepttl"):
			o.given |= keepTTL
		case resp.Is(word, "persist"):
			o.given |= persist
		case more && comparisonNamed(word) != 0:
			i++
			o.given, o.expected = o.given|comparisonNamed(word), args[i]
		default:
			return o, resp.ErrSyntax
		}
	}
	condition := o.given & conditions
	if o.has(^allowed) || condition&(condition-1) != 0 || (o.unit != 0 && o.has(keepTTL|persist)) {
		return o, resp.ErrSyntax
	}
	return o, nil
}

func set(c *engine.Call) error {
	allowed := conditions | returnOld | keepTTL
	if c.AtLevelOne() {
		allowed = setOptionsAtLevelOne
	}
	o, err := parseOptions(c.Args[3:], allowed)
	if err != nil {
		return err
	}
	return setWith(c, c.Args[2], &o)
}

func setExpiring(unit arg.Unit) engine.Handler {
	return func(c *engine.Call) error { return setWith(c, c.Args[3], &options{unit: unit, time: c.Args[2]}) }
}

func getset(c *engine.Call) error { return setWith(c, c.Args[2], &options{given: returnOld}) }

func setWith(c *engine.Call, value []byte, o *options) (err error) {
	key, e := c.Args[1], keyspace.Entry{Type: keyspace.String, Packed: value}
	if o.unit != 0 {
		e.Deadline, err = o.unit.Deadline(c, o.time)
		if err != nil {
			return err
		}
	}
	old, found := c.Lookup(key)
	if o.has(returnOld) {
		keys.CountRead(c, key, found)
	}
	if found && old.Type != keyspace.String && o.has(returnOld|comparisons) {
		return engine.ErrWrongType
	}
	refused := o.has(ifMissing) && found || o.has(ifPresent|ifEqual|ifDigestEqual) && !found
	if found && o.has(comparisons) {
		met, err := holds(o.given&comparisons, old, o.expected)
		if err != nil {
			return err
		}
		refused = !met
	}
	switch {
	case o.has(returnOld):
		reply(c.Out, old)
	case refused:
		c.Out.Null()
	default:
		c.Out.OK()
	}
	if refused {
		return nil
	}
	if o.has(keepTTL) {
		e.Deadline, e.Channel = old.Deadline, old.Channel
	}
	c.Store(key, e)
	c.Notify(setting.EventString, "set", key)
	if o.unit != 0 {
		c.Notify(setting.EventGeneric, "expire", key)
	}
	return nil
}

func mset(c *engine.Call) error {
	if len(c.Args)%2 == 0 {
		return c.Spec.ArityError()
	}
	for i := 1; i < len(c.Args); i += 2 {
		c.Lookup(c.Args[i])
		storePlain(c, c.Args[i], c.Args[i+1])
	}
	c.Out.OK()
	return nil
}

func msetnx(c *engine.Call) error {
	if len(c.Args)%2 == 0 {
		return c.Spec.ArityError()
	}
	for i := 1; i < len(c.Args); i += 2 {
		if _, found := c.Lookup(c.Args[i]); found {
			c.Out.Int(0)
			return nil
		}
	}
	for i := 1; i < len(c.Args); i += 2 {
		storePlain(c, c.Args[i], c.Args[i+1])
	}
	c.Out.Int(1)
	return nil
}

func storePlain(c *engine.Call, key, value []byte) {
	c.Store(key, keyspace.Entry{Type: keyspace.String, Packed: value})
	c.Notify(setting.EventString, "set", key)
}
