package hll

import (
	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/internal/data/keys"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/setting"
	"github.com/mayfly/mayfly/keyspace"
)

// edit opens the key's value, or an empty one if it has none.
func edit(c *engine.Call, key []byte) (ed editor, found bool, err error) {
	e, found, err := c.Edit(key, keyspace.String)
	if err != nil {
		return ed, false, err
	}
	if !found {
		e = emptyValue(c.Meter())
	}
	ed, err = newEditor(e, c.Settings.HLLSparseBytes)
	return ed, found, err
}

func store(c *engine.Call, key []byte, ed *editor) error {
	e, err := ed.finish()
	if err == nil {
		c.Store(key, e)
		c.Notify(setting.EventString, "pfadd", key)
	}
	return err
}

func pfadd(c *engine.Call) error {
	ed, found, err := edit(c, c.Args[1])
	if err != nil {
		return err
	}
	changed, err := ed.add(c.Args[2:])
	c.Out.Flag(changed || !found)
	if err != nil || found && !changed {
		return err
	}
	return store(c, c.Args[1], &ed)
}

// lookup returns a key's value and header. A missing key gives the zero entry.
func lookup(c *engine.Call, key []byte) (e keyspace.Entry, h header, err error) {
	e, found, err := c.Typed(key, keyspace.String)
	if c.Spec.Is(command.Write) {
		keys.CountRead(c, key, found || err != nil)
	}
	if found {
		h, err = readHeader(e)
	}
	return e, h, err
}

// union merges the values of all the command's keys into r.
func union(c *engine.Call, r *registers) (anyDense bool, err error) {
	// A key named many times is read once, so the work is bounded by the data.
	merged := map[string]bool{}
	for _, key := range c.Args[1:] {
		e, h, err := lookup(c, key)
		if err != nil {
			return false, err
		}
		if e.Type == keyspace.None || merged[string(key)] {
			continue
		}
		merged[string(key)], anyDense = true, anyDense || h.dense()
		if err := r.merge(h, e); err != nil {
			return false, err
		}
	}
	return anyDense, nil
}

// pfcount uses a cached count but, being a read, never stores one.
func pfcount(c *engine.Call) error {
	var r registers
	if len(c.Args) > 2 {
		_, err := union(c, &r)
		c.Meter().Charge(registersPrice)
		c.Out.Int64(r.estimate())
		return err
	}
	e, h, err := lookup(c, c.Args[1])
	count, valid := h.cached() // the zero header of a missing key says 0
	if err == nil && !valid {
		err = r.merge(h, e)
		c.Meter().Charge(registersPrice)
		count = r.estimate()
	}
	c.Out.Int64(count)
	return err
}

func pfmerge(c *engine.Call) error {
	var r registers
	anyDense, err := union(c, &r)
	if err != nil {
		return err
	}
	ed, _, err := edit(c, c.Args[1])
	if err != nil {
		return err
	}
	c.Meter().Charge(registersPrice)
	for index := 0; index < numRegisters && !anyDense; index++ {
		if r[index] > 0 {
			if _, err := ed.raise(index, r[index]); err != nil {
				return err
			}
			anyDense = ed.header.dense()
		}
	}
	if anyDense {
		ed.replace(&r) // the union includes the target's own registers
	}
	c.Out.OK()
	return store(c, c.Args[1], &ed)
}
