package hashes

import (
	"github.com/mayfly/mayfly/fsm/internal/data/arg"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/hash"
)

// What the commands on deadlines reply for each field.
const (
	noField    = -2
	noDeadline = -1
	refused    = 0
	done       = 1
	deleted    = 2
)

// expireAt gives an existing field its deadline, or deletes it if that is not in the future.
func expireAt(c *engine.Call, h *hash.Editor, name []byte, at keyspace.Millis) (outcome int) {
	if at <= c.Now {
		h.Delete(name)
		return deleted
	}
	h.SetDeadline(name, keyspace.Deadline(at))
	return done
}

// expireEvent is the event that follows expireAt.
func expireEvent(c *engine.Call, at keyspace.Millis) string {
	if at <= c.Now {
		return "hdel"
	}
	return "hexpire"
}

func hexpire(unit arg.Unit) engine.Handler {
	return func(c *engine.Call) error {
		h, err := edit(c)
		if err != nil {
			return err
		}
		defer h.Release()
		at, err := moment(c, unit, c.Args[2])
		if err != nil {
			return err
		}
		rest, allowed := c.Args[3:], func(_, _ keyspace.Deadline) bool { return true }
		for _, condition := range conditions {
			if resp.Is(c.Args[3], condition.name) {
				rest, allowed = c.Args[4:], condition.holds
			}
		}
		names, err := fieldList(rest, errNumFields)
		if err != nil {
			return err
		}
		changeEach(c, h, names, expireEvent(c, at), func(f hash.Field, found bool) bool {
			outcome := refused
			if !found {
				outcome = noField
			} else if allowed(f.Deadline, keyspace.Deadline(at)) {
				outcome = expireAt(c, h, f.Name, at)
			}
			c.Out.Int(outcome)
			return outcome >= done
		})
		return nil
	}
}

func persist(h *hash.Editor, f hash.Field, found bool) (outcome int) {
	switch {
	case !found:
		return noField
	case f.Deadline == 0:
		return noDeadline
	}
	h.SetDeadline(f.Name, 0)
	return done
}

func hpersist(c *engine.Call) error {
	h, err := edit(c)
	if err != nil {
		return err
	}
	defer h.Release()
	names, err := fieldList(c.Args[2:], errFieldCount)
	if err != nil {
		return err
	}
	changeEach(c, h, names, "hpersist", func(f hash.Field, found bool) bool {
		outcome := persist(h, f, found)
		c.Out.Int(outcome)
		return outcome == done
	})
	return nil
}

func httl(unit arg.Unit) engine.Handler {
	return reading(func(c *engine.Call, e keyspace.Entry) error {
		names, err := fieldList(c.Args[2:], errFieldCount)
		if err != nil {
			return err
		}
		c.Out.Array(len(names))
		for _, name := range names {
			switch f, found := Get(c, e, name); {
			case !found:
				c.Out.Int(noField)
			case f.Deadline == 0:
				c.Out.Int(noDeadline)
			case unit == arg.EX || unit == arg.EXAT:
				// Redis rounds a field's seconds up, and a key's to the nearest, as Express does.
				c.Out.Int64(unit.Express(f.Deadline+499, c.Now))
			default:
				c.Out.Int64(unit.Express(f.Deadline, c.Now))
			}
		}
		return nil
	})
}

func hgetex(c *engine.Call) error {
	h, err := edit(c)
	if err != nil {
		return err
	}
	defer h.Release()
	var at keyspace.Millis
	rest, unit, persisting, event := c.Args[2:], arg.UnitNamed(c.Args[2]), resp.Is(c.Args[2], "persist"), "hpersist"
	if persisting {
		rest = rest[1:]
	} else if unit != 0 {
		at, err = moment(c, unit, rest[1])
		if err != nil {
			return err
		}
		rest, event = rest[2:], expireEvent(c, at)
		if len(rest) == 1 && resp.Is(rest[0], "fields") {
			return c.Spec.ArityError()
		}
	}
	names, err := fieldList(rest, errFieldCount)
	if err != nil {
		return err
	}
	changeEach(c, h, names, event, func(f hash.Field, found bool) bool {
		replyValue(c, f, found)
		if found && unit != 0 {
			expireAt(c, h, f.Name, at)
			return true
		}
		return persisting && persist(h, f, found) == done
	})
	return nil
}

func hsetex(c *engine.Call) error {
	o, err := parseSetOptions(c)
	if err != nil {
		return err
	}
	h, err := edit(c)
	if err != nil {
		return err
	}
	defer h.Release()
	for i := 0; (o.onlyNew || o.onlyExisting) && i < len(o.pairs); i += 2 {
		if _, found := h.Get(o.pairs[i]); found != o.onlyExisting {
			c.Out.Int(refused)
			return nil
		}
	}
	for i := 0; i < len(o.pairs); i += 2 {
		f := hash.Field{Name: o.pairs[i], Value: o.pairs[i+1], Deadline: keyspace.Deadline(o.at)}
		if o.keepTTL {
			old, _ := h.Get(f.Name)
			f.Deadline = old.Deadline
		}
		if o.timed && o.at <= c.Now {
			h.Delete(f.Name)
		} else {
			h.Set(f)
		}
	}
	if o.timed {
		save(c, c.Args[1], h, "hset", expireEvent(c, o.at))
	} else {
		save(c, c.Args[1], h, "hset")
	}
	c.Out.Int(done)
	return nil
}
