package strs

import (
	"github.com/mayfly/mayfly/fsm/internal/data/keys"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/keyspace"
)

func get(c *engine.Call) error {
	e, _, err := c.Typed(c.Args[1], keyspace.String)
	reply(c.Out, e)
	return err
}

func mget(c *engine.Call) error {
	c.Out.Array(len(c.Args) - 1)
	for _, key := range c.Args[1:] {
		e, _ := c.Lookup(key)
		reply(c.Out, e)
	}
	return nil
}

func getex(c *engine.Call) error {
	o, err := parseOptions(c.Args[2:], persist)
	if err != nil {
		return err
	}
	key := c.Args[1]
	e, found, err := c.Typed(key, keyspace.String)
	keys.CountRead(c, key, found || err != nil)
	reply(c.Out, e)
	switch {
	case !found:
		return err
	case o.unit != 0:
		deadline, err := o.unit.Deadline(c, o.time)
		if err != nil {
			return err
		}
		keys.ExpireAt(c, key, e, keyspace.Millis(deadline))
	case o.has(persist):
		keys.Persist(c, key, e)
	}
	return nil
}

func getdel(c *engine.Call) error {
	e, found, err := c.Typed(c.Args[1], keyspace.String)
	keys.CountRead(c, c.Args[1], found || err != nil)
	reply(c.Out, e)
	if found {
		c.Delete(c.Args[1])
	}
	return err
}
