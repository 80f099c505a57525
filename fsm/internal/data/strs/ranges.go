package strs

import (
	"github.com/mayfly/mayfly/fsm/internal/data/arg"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/fsm/setting"
	"github.com/mayfly/mayfly/keyspace"
)

func strlen(c *engine.Call) error {
	e, _, err := c.Typed(c.Args[1], keyspace.String)
	c.Out.Int(Len(e))
	return err
}

func getrange(c *engine.Call) error {
	r, err := arg.ParseRange(c.Args[2], c.Args[3])
	if err != nil {
		return err
	}
	e, _, err := c.Typed(c.Args[1], keyspace.String)
	from, to := r.Bytes(Len(e))
	replyRange(c.Out, e, from, to)
	return err
}

func appendTo(c *engine.Call) error {
	e, _, err := c.Edit(c.Args[1], keyspace.String)
	if err != nil {
		return err
	}
	return edit(c, e, c.Args[2], Len(e))
}

func setrange(c *engine.Call) error {
	offset, err := resp.Int(c.Args[2])
	if err != nil {
		return err
	}
	if offset < 0 {
		return resp.Error("ERR offset is out of range")
	}
	e, _, err := c.Edit(c.Args[1], keyspace.String)
	if err != nil || len(c.Args[3]) == 0 {
		c.Out.Int(Len(e))
		return err
	}
	return edit(c, e, c.Args[3], int(offset))
}

func edit(c *engine.Call, e keyspace.Entry, p []byte, offset int) error {
	if err := WriteAt(&e, p, offset); err != nil {
		return err
	}
	c.Out.Int(Len(e))
	c.Store(c.Args[1], e)
	c.Notify(setting.EventString, c.Spec.Name, c.Args[1])
	return nil
}
