package keys

import (
	"bytes"
	"math"

	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/fsm/setting"
	"github.com/mayfly/mayfly/keyspace/meter"
)

const errSamePlace resp.Error = "ERR source and destination objects are the same"

// place is a key in a given database.
type place struct {
	db  int
	key []byte
}

func (p place) equal(other place) bool { return p.db == other.db && bytes.Equal(p.key, other.key) }

// in returns the call as it would be with the place's database selected.
func (p place) in(c *engine.Call) *engine.Call {
	if p.db == c.DB {
		return c
	}
	there := *c
	there.DB = p.db
	return &there
}

// vacate reports whether the place is free, after making it so if asked to.
func (p place) vacate(c *engine.Call, replace bool) bool {
	c = p.in(c)
	_, taken := c.Lookup(p.key)
	if taken && replace {
		c.Remove(p.key)
	}
	return !taken || replace
}

// transfer moves a live key to a free place, with its deadline, any request to
// announce that, and its record of use.
func transfer(c *engine.Call, key []byte, to place, leaving, arriving string) {
	there := to.in(c)
	e, _ := c.Database().Mutable(key)
	hint, _ := c.Database().Hint(key)
	there.Share(to.key, e)
	there.Database().UpdateHint(to.key, func(uint32) uint32 { return hint })
	c.Remove(key)
	c.Notify(setting.EventGeneric, leaving, key)
	there.Notify(setting.EventGeneric, arriving, to.key)
}

func del(c *engine.Call) error {
	deleted := 0
	for _, key := range c.Args[1:] {
		if _, found := c.Peek(key); found {
			c.Delete(key)
			deleted++
		}
	}
	c.Out.Int(deleted)
	return nil
}

func rename(c *engine.Call) error {
	_, err := tryRename(c, true)
	c.Out.OK()
	return err
}

func renamenx(c *engine.Call) error {
	renamed, err := tryRename(c, false)
	c.Out.Flag(renamed)
	return err
}

func tryRename(c *engine.Call, replace bool) (bool, error) {
	key, to := c.Args[1], place{c.DB, c.Args[2]}
	if _, found := c.Lookup(key); !found {
		return false, engine.ErrNoKey
	}
	if bytes.Equal(key, to.key) || !to.vacate(c, replace) {
		return false, nil
	}
	transfer(c, key, to, "rename_from", "rename_to")
	return true, nil
}

func parseDB(c *engine.Call, text []byte) (int, error) {
	n, err := resp.IntBetween(text, math.MinInt32, math.MaxInt32)
	if err == nil && (n < 0 || n >= int64(c.Settings.Databases)) {
		err = resp.ErrBadDB
	}
	return int(n), err
}

func move(c *engine.Call) error {
	db, err := parseDB(c, c.Args[2])
	if err != nil {
		return err
	}
	if db == c.DB {
		return errSamePlace
	}
	to := place{db, c.Args[1]}
	if !c.Reaches(to.db, to.key) {
		return engine.ErrOtherKind
	}
	_, found := c.Lookup(to.key)
	moves := found && to.vacate(c, false)
	if moves {
		transfer(c, to.key, to, "move_from", "move_to")
	}
	c.Out.Flag(moves)
	return nil
}

func copyKey(c *engine.Call) (err error) {
	from, to, replace := place{c.DB, c.Args[1]}, place{c.DB, c.Args[2]}, false
	for i := 3; i < len(c.Args); i++ {
		switch {
		case resp.Is(c.Args[i], "replace"):
			replace = true
		case resp.Is(c.Args[i], "db") && i+1 < len(c.Args):
			i++
			to.db, err = parseDB(c, c.Args[i])
			if err != nil {
				return err
			}
		default:
			return resp.ErrSyntax
		}
	}
	if from.equal(to) {
		return errSamePlace
	}
	if !c.Reaches(to.db, to.key) {
		return engine.ErrOtherKind
	}
	_, found := c.Lookup(from.key)
	CountRead(c, from.key, found)
	if !found || !to.vacate(c, replace) {
		c.Out.Int(0)
		return nil
	}
	// Making room was a write, so the entry is read only now.
	e, _ := c.Database().Get(from.key)
	if e.Object != nil {
		// The clone shares its parts, and this pays for copying them when either side is edited.
		c.Meter().Charge(20*meter.Allocation + meter.Work(e.Object.Size()/8))
		e.Object = e.Object.Clone()
	}
	// One request to announce an expiry gives one message, so the copy has none.
	there := to.in(c)
	there.Share(to.key, engine.WithDeadline(e, e.Deadline))
	there.Notify(setting.EventGeneric, "copy_to", to.key)
	c.Out.Int(1)
	return nil
}
