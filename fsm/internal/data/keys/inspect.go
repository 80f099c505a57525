package keys

import (
	"strings"

	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/fsm/setting"
	"github.com/mayfly/mayfly/keyspace"
)

func exists(c *engine.Call) error { return count(c, (*engine.Call).Inspect) }

func touch(c *engine.Call) error {
	// TOUCH is the one command that CLIENT NO-TOUCH does not silence.
	touching := *c
	touching.NoTouch = false
	return count(&touching, (*engine.Call).Lookup)
}

func count(c *engine.Call, find func(*engine.Call, []byte) (keyspace.Entry, bool)) error {
	n := 0
	for _, key := range c.Args[1:] {
		if _, found := find(c, key); found {
			n++
		}
	}
	c.Out.Int(n)
	return nil
}

// CountRead counts a hit or a miss for a write that also reads its key, such as
// GETDEL. The gate counts only for read-only commands.
func CountRead(c *engine.Call, key []byte, found bool) {
	switch {
	case c.Client == nil:
	case found:
		c.Stats.Hits.Add(1)
	default:
		c.Stats.Misses.Add(1)
		c.Notify(setting.EventMiss, "keymiss", key)
	}
}

func typeOf(c *engine.Call) error {
	e, _ := c.Inspect(c.Args[1])
	c.Out.Status(e.Type.String())
	return nil
}

// object makes a subcommand of OBJECT, all of which reply null for a missing key.
func object(describe func(*engine.Call, keyspace.Entry) error) engine.Handler {
	return func(c *engine.Call) error {
		if e, found := c.Peek(c.Args[2]); found {
			return describe(c, e)
		}
		c.Out.Null()
		return nil
	}
}

func encoding(c *engine.Call, e keyspace.Entry) error {
	c.Out.BulkString(c.Catalog.ValueType(e.Type).Encoding(e))
	return nil
}

func refCount(c *engine.Call, _ keyspace.Entry) error {
	c.Out.Int(1)
	return nil
}

const policyNote = " Please note that when switching between policies at runtime " +
	"LRU and LFU data will take some time to adjust."

func countsUses(c *engine.Call) bool {
	return c.Settings.Policy == setting.AllKeysLFU || c.Settings.Policy == setting.VolatileLFU
}

func frequency(c *engine.Call, _ keyspace.Entry) error {
	if !countsUses(c) {
		return resp.Error("ERR An LFU maxmemory policy is not selected, access frequency not tracked." + policyNote)
	}
	_, counter, err := usage(c)
	c.Out.Int(counter)
	return err
}

func idleTime(c *engine.Call, _ keyspace.Entry) error {
	if countsUses(c) {
		return resp.Error("ERR An LFU maxmemory policy is selected, idle time not tracked." + policyNote)
	}
	idle, _, err := usage(c)
	c.Out.Int64(idle)
	return err
}

// usage differs from node to node, so a script or a ONCE, which could store it, may not ask.
func usage(c *engine.Call) (idle int64, counter int, err error) {
	if c.InScript {
		return 0, 0, resp.Errorf("ERR OBJECT %s is not allowed from scripts: its answer differs between nodes",
			strings.ToUpper(string(c.Args[1])))
	}
	if c.ReplyIsReplicated() {
		return 0, 0, resp.Errorf("ERR OBJECT %s is not allowed under ONCE: its answer differs between nodes",
			strings.ToUpper(string(c.Args[1])))
	}
	idle, counter = c.Observer.Usage(c.Database(), c.Args[2])
	return idle, counter, nil
}

// memoryUsage checks SAMPLES and ignores it: every value knows its exact size.
func memoryUsage(c *engine.Call) error {
	for options := c.Args[3:]; len(options) > 0; options = options[2:] {
		if len(options) < 2 || !resp.Is(options[0], "samples") {
			return resp.ErrSyntax
		}
		if n, err := resp.Int(options[1]); err != nil {
			return err
		} else if n < 0 {
			return resp.ErrSyntax
		}
	}
	if e, found := c.Peek(c.Args[2]); found {
		c.Out.Int64(e.Size(c.Args[2]))
	} else {
		c.Out.Null()
	}
	return nil
}
