package keys

import (
	"github.com/mayfly/mayfly/fsm/internal/data/arg"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/fsm/setting"
	"github.com/mayfly/mayfly/keyspace"
)

// defaultChannel is where EXPIRE.CUSTOM announces unless it is told otherwise.
const defaultChannel = "__expired__"

// condition holds EXPIRE's options.
type condition struct{ nx, xx, gt, lt bool }

func parseCondition(args [][]byte) (c condition, err error) {
	for _, word := range args {
		switch {
		case resp.Is(word, "nx"):
			c.nx = true
		case resp.Is(word, "xx"):
			c.xx = true
		case resp.Is(word, "gt"):
			c.gt = true
		case resp.Is(word, "lt"):
			c.lt = true
		default:
			return c, arg.Unknown("ERR Unsupported option", word)
		}
	}
	switch {
	case c.nx && (c.xx || c.gt || c.lt):
		err = resp.Error("ERR NX and XX, GT or LT options at the same time are not compatible")
	case c.gt && c.lt:
		err = resp.Error("ERR GT and LT options at the same time are not compatible")
	}
	return c, err
}

// allows treats no deadline as later than any.
func (c condition) allows(old keyspace.Deadline, next keyspace.Millis) bool {
	if old == 0 {
		return !c.xx && !c.gt
	}
	return !c.nx && (!c.gt || next > keyspace.Millis(old)) && (!c.lt || next < keyspace.Millis(old))
}

func expire(unit arg.Unit) engine.Handler {
	return func(c *engine.Call) error {
		cond, err := parseCondition(c.Args[3:])
		if err != nil {
			return err
		}
		at, err := unit.Time(c, c.Args[2])
		if err != nil {
			return err
		}
		e, found := c.Lookup(c.Args[1])
		allowed := found && cond.allows(e.Deadline, at)
		if allowed {
			ExpireAt(c, c.Args[1], e, at)
		}
		c.Out.Flag(allowed)
		return nil
	}
}

// ExpireAt gives a deadline to the entry just found under the key. As in Redis,
// one that is not in the future deletes the key, which is not an expiry.
func ExpireAt(c *engine.Call, key []byte, e keyspace.Entry, at keyspace.Millis) {
	if at <= c.Now {
		c.Delete(key)
		return
	}
	c.Store(key, engine.WithDeadline(e, keyspace.Deadline(at)))
	c.Notify(setting.EventGeneric, "expire", key)
}

// Persist removes the deadline of the entry just found under the key, and
// reports whether it had one.
func Persist(c *engine.Call, key []byte, e keyspace.Entry) bool {
	if e.Deadline == 0 {
		return false
	}
	c.Store(key, engine.WithDeadline(e, 0))
	c.Notify(setting.EventGeneric, "persist", key)
	return true
}

func persist(c *engine.Call) error {
	e, _ := c.Lookup(c.Args[1])
	c.Out.Flag(Persist(c, c.Args[1], e))
	return nil
}

func expireCustom(c *engine.Call) error {
	key, channel := c.Args[1], []byte(defaultChannel)
	if len(c.Args) == 5 && resp.Is(c.Args[3], "channel") {
		channel = append(channel[:0], c.Args[4]...) // not nil, even if empty
	} else if len(c.Args) != 3 {
		return resp.ErrSyntax
	}
	deadline, err := arg.EX.Deadline(c, c.Args[2])
	if err != nil {
		return err
	}
	e, found := c.Lookup(key)
	if !found {
		return engine.ErrNoKey
	}
	e.Deadline, e.Channel = deadline, channel
	c.Store(key, e)
	c.Notify(setting.EventGeneric, "expire", key)
	c.Out.OK()
	return nil
}

func ttl(unit arg.Unit) engine.Handler {
	return func(c *engine.Call) error {
		switch e, found := c.Inspect(c.Args[1]); {
		case !found:
			c.Out.Int(-2)
		case e.Deadline == 0:
			c.Out.Int(-1)
		default:
			c.Out.Int64(unit.Express(e.Deadline, c.Now))
		}
		return nil
	}
}
