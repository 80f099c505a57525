package bitmaps

import (
	"github.com/mayfly/mayfly/fsm/internal/data/strs"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/fsm/setting"
	"github.com/mayfly/mayfly/keyspace"
)

func getbit(c *engine.Call) error {
	offset, err := parseOffset(c.Args[2], 1)
	if err != nil {
		return err
	}
	e, _, err := c.Typed(c.Args[1], keyspace.String)
	c.Out.Int64(field{offset: offset, width: 1}.get(e))
	return err
}

func setbit(c *engine.Call) error {
	offset, err := parseOffset(c.Args[2], 1)
	if err != nil {
		return err
	}
	bit, ok := resp.ParseInt(c.Args[3])
	if !ok || bit&^1 != 0 {
		return resp.Error("ERR bit is not an integer or out of range")
	}
	key, f := c.Args[1], field{offset: offset, width: 1}
	e, _, err := c.Edit(key, keyspace.String)
	if err != nil {
		return err
	}
	old := f.get(e)
	if old != bit || f.end() > strs.Len(e) {
		if err := f.flip(&e, old^bit); err != nil {
			return err
		}
		c.Store(key, e)
		c.Notify(setting.EventString, "setbit", key)
	}
	c.Out.Int64(old)
	return nil
}
