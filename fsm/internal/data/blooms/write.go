package blooms

import (
	"math/bits"

	"github.com/mayfly/mayfly/fsm/internal/data/murmur"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/fsm/setting"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/bloom"
	"github.com/mayfly/mayfly/keyspace/meter"
)

const errNotFound resp.Error = "ERR not found"

func hash(m *meter.Meter, item []byte) bloom.Hash {
	const seed = 0xc6a4a7935bd1e995
	m.Charge(meter.Visit + 2*meter.Copy(len(item)))
	first := murmur.Sum(item, seed)
	return bloom.Hash{First: first, Step: murmur.Sum(item, first)}
}

// store ends a change to the command's key, and announces it by the command's name.
func store(c *engine.Call, e keyspace.Entry, f *bloom.Filter) {
	e.Type, e.Object = keyspace.Bloom, f
	c.Store(c.Args[1], e)
	c.Notify(setting.EventModule, c.Spec.Name, c.Args[1])
}

func reserve(c *engine.Call) error {
	o, err := parseReserve(c)
	if err != nil {
		return err
	}
	e, found, err := c.Typed(c.Args[1], keyspace.Bloom)
	if err != nil {
		return err
	}
	if found {
		return resp.Error("ERR item exists")
	}
	f, err := create(c, o)
	if err != nil {
		return err
	}
	store(c, e, f)
	c.Out.OK()
	return nil
}

// adder adds items to the filter under the command's key.
type adder struct {
	entry  keyspace.Entry
	filter *bloom.Filter
	// stored is the Size with which the filter was counted at the start.
	stored int64
	// mutable is set once no view can share the filter.
	mutable, changed bool
}

func newAdder(c *engine.Call, o options) (a adder, err error) {
	a.entry, _, err = c.Typed(c.Args[1], keyspace.Bloom)
	switch {
	case err != nil:
	case a.entry.Object != nil:
		a.filter = a.entry.Object.(*bloom.Filter)
		a.stored = a.filter.Size()
	case o.noCreate:
		err = errNotFound
	default:
		a.filter, err = create(c, o)
		a.mutable = true
	}
	return a, err
}

func (a *adder) add(c *engine.Call, item []byte) (isNew bool, err error) {
	h := hash(c.Meter(), item)
	if a.filter.Has(c.Meter(), h) {
		return false, nil
	}
	if !a.mutable {
		a.entry = c.Mutable(c.Args[1])
		a.filter, a.mutable = a.entry.Object.(*bloom.Filter), true
	}
	if last := a.filter.Last(); last.Items >= last.Capacity {
		if err := grow(c, a.filter, a.stored); err != nil {
			return false, err
		}
	}
	a.filter.Add(c.Meter(), h)
	a.changed = true
	return true, nil
}

// afford stops a command that might not be able to add so many items, since the first of them commits.
func (a *adder) afford(m *meter.Meter, items int) {
	f := a.filter
	newLayers := int64(items) / f.Last().Capacity
	if f.Expansion != 1 {
		newLayers = int64(bits.Len64(uint64(newLayers)))
	}
	newLayers = min(newLayers, bloom.MaxLayers)
	// A layer that lacks an item shows it in about two probes, but a loaded one may have any bits.
	probes := f.Total().Probes + 2*f.Last().Probes + 4*newLayers
	m.Afford(meter.Work(items) * (meter.Visit + meter.Work(probes)*f.ProbePrice()))
}

func add(c *engine.Call) error {
	a, err := newAdder(c, defaults(c))
	if err != nil {
		return err
	}
	isNew, err := a.add(c, c.Args[2])
	if isNew {
		store(c, a.entry, a.filter)
	}
	c.Out.Bool(isNew)
	return err
}

func madd(c *engine.Call) error { return addAll(c, defaults(c), c.Args[2:]) }

func insert(c *engine.Call) error {
	o, items, err := parseInsert(c)
	if err != nil {
		return err
	}
	return addAll(c, o, items)
}

// addAll ends its reply with the error for an item that finds no room, and leaves out those after it.
func addAll(c *engine.Call, o options, items [][]byte) error {
	a, err := newAdder(c, o)
	if err != nil {
		return err
	}
	a.afford(c.Meter(), len(items))
	start, answered := c.Out.Len(), 0
	for ; answered < len(items) && err == nil; answered++ {
		var isNew bool
		isNew, err = a.add(c, items[answered])
		if err != nil {
			c.Out.Error(err.Error())
		} else {
			c.Out.Bool(isNew)
		}
	}
	c.Out.InsertArray(start, answered)
	if a.changed {
		store(c, a.entry, a.filter)
	}
	return nil
}
