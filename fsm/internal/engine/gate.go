package engine

import (
	"bytes"
	"math"

	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/setting"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/meter"
)

// This file is the one gate that decides whether a key is alive. A replicated
// command removes the dead keys that it meets, on every node alike. A read
// hides them and reports them.
//
// An entry's Packed and Channel point into storage. They are valid until the
// next write, and looking up a key that the command's Keys do not declare may
// be a write.
//
// The gate also puts the command's meter in each entry, so that whatever reads
// or edits the value charges it.

// Database returns the selected database, with no gate in front of it. A
// handler may change c.DB to reach another.
func (c *Call) Database() *keyspace.DB { return c.Keys.DB(c.DB) }

// Passed reports whether a key or field with the deadline is dead.
func (s *Step) Passed(d keyspace.Deadline) bool {
	if !d.Passed(s.Now) {
		return false
	}
	// The log has not reached this deadline, so a write in flight or a new
	// leader with a slower clock could still keep the key.
	s.Uncertain = s.Uncertain || (s.Strict && !d.Passed(s.Time))
	return true
}

// Visible is the gate for an entry met in a scan, during which nothing may be
// written. Even in a replicated command it only hides.
func (c *Call) Visible(key []byte, e keyspace.Entry) bool {
	if !c.Serves(c.DB, key) {
		return false
	}
	if !c.Passed(e.Due()) {
		return true
	}
	c.meter.Charge(meter.Key)
	e.Meter = &c.meter
	switch {
	case !c.Uncertain:
		c.Observer.Hidden(c.DB, key)
	case c.Doubtful == nil:
		c.Doubtful, c.DoubtfulDB = append([]byte{}, key...), c.DB
	}
	if !c.Passed(e.Deadline) && c.Catalog.ValueType(e.Type).Fields.AnyAlive(c, e) {
		return true
	}
	c.Stats.HiddenKeys.Add(1)
	return false
}

// Scan is the database's Scan, metered. It passes dead keys too, for Visible to judge.
func (c *Call) Scan(cursor uint64, count int, fn func(key []byte, e keyspace.Entry)) (next uint64) {
	c.meter.Charge(meter.Key)
	return c.Database().Scan(cursor, count, func(key []byte, e keyspace.Entry) {
		c.meter.Charge(2*meter.Visit + meter.Read(len(key)))
		fn(key, e)
	})
}

// Blank returns an entry with no value, on which to build a new one.
func (c *Call) Blank() keyspace.Entry { return keyspace.Entry{Meter: &c.meter} }

// Mutable returns the entry of a key that the command has found alive, as Edit does.
func (c *Call) Mutable(key []byte) keyspace.Entry {
	e, _ := c.Database().Mutable(key)
	e.Meter = &c.meter
	return e
}

// Peek returns a live key without counting it as used. In a read, a value may
// still hold dead fields, which its handlers leave out by Passed.
func (c *Call) Peek(key []byte) (e keyspace.Entry, found bool) {
	c.meter.Charge(meter.Key + meter.Read(len(key)))
	e, found = c.Database().Get(key)
	switch {
	case !found || !e.Due().Passed(c.Now):
	case !c.reading:
		c.reapAll(key, e)
		e, found = c.Database().Get(key)
	case !c.Visible(key, e):
		e, found = keyspace.Entry{}, false
	}
	e.Meter = &c.meter
	return e, found
}

// reapPrice is the price of removing one dead key or field.
const reapPrice = 5 * meter.Key

// reapAll removes all that is dead in the entry, or else stops the command. Clients could not see
// what was dead, so removing it is not the command's first change, and the next command that meets
// the key has that much less to remove.
func (c *Call) reapAll(key []byte, e keyspace.Entry) {
	committed := c.meter.Committed()
	limit := int(min(c.meter.Spare()/reapPrice+1, math.MaxInt))
	c.meter.Commit()
	removed := c.Reap(key, e, limit)
	if !committed {
		c.meter.Reopen()
	}
	c.meter.ChargeEach(removed, reapPrice) // passes the budget if the limit was reached
}

// Inspect is Peek that, in a read-only command, counts a hit or a miss.
func (c *Call) Inspect(key []byte) (keyspace.Entry, bool) {
	e, found := c.Peek(key)
	switch {
	case !c.Spec.Is(command.Read) || c.Client == nil:
	case found:
		c.hits++
	default:
		c.misses++
		c.Notify(setting.EventMiss, "keymiss", key)
	}
	return e, found
}

// Lookup is Inspect that also marks the key as used. The value is read-only.
func (c *Call) Lookup(key []byte) (keyspace.Entry, bool) {
	e, found := c.Inspect(key)
	if found && !c.NoTouch {
		c.Observer.Accessed(c.Database(), c.DB, key, !c.reading)
	}
	return e, found
}

// Typed is Lookup for a value of one type. A missing key gives the zero entry.
func (c *Call) Typed(key []byte, t keyspace.Type) (e keyspace.Entry, found bool, err error) {
	e, found = c.Lookup(key)
	if found && e.Type != t {
		return c.Blank(), false, ErrWrongType
	}
	return e, found, nil
}

// Edit is Typed for a value whose Object may be changed in place. After a
// change the handler calls Store or Delete. A missing key gives an entry with
// only its Type set.
func (c *Call) Edit(key []byte, t keyspace.Type) (e keyspace.Entry, found bool, err error) {
	e, found, err = c.Typed(key, t)
	if e.Object != nil {
		e = c.Mutable(key)
		c.affordEdits(e)
	}
	e.Type = t
	return e, found, err
}

// affordEdits refuses a command whose arguments name more elements than it could edit, since the
// first edit of an Object commits.
func (c *Call) affordEdits(e keyspace.Entry) {
	price := 2 * meter.Visit
	if e.Type != keyspace.List && e.Type != keyspace.String {
		price += meter.Search(len(c.Args) + int(e.Object.Size()/128))
	}
	c.meter.Afford(meter.Work(len(c.Args)) * price)
}

// Store sets a key, which the command has looked up so that a dead one is gone.
// The key must not point into storage.
func (c *Call) Store(key []byte, e keyspace.Entry) { c.store(key, e, false) }

// Share is Store for the unchanged value of another key, which is then not copied.
func (c *Call) Share(key []byte, e keyspace.Entry) { c.store(key, e, true) }

func (c *Call) store(key []byte, e keyspace.Entry, shared bool) {
	c.meter.Commit()
	// A longer value has been paid for as an argument or when it was built, or else is not copied.
	c.meter.Charge(meter.Key + meter.Read(len(key)+min(len(e.Packed), 256<<10)))
	db := c.Database()
	announce := false
	if c.Settings.Events&setting.EventNew != 0 {
		_, exists := db.Get(key)
		announce = !exists
	}
	if shared {
		db.Share(key, e)
	} else {
		db.Put(key, e)
	}
	c.Changed(key)
	if announce {
		c.Notify(setting.EventNew, "new", key)
	}
}

// Delete removes a key that the command has found alive, and announces "del".
func (c *Call) Delete(key []byte) {
	c.Remove(key)
	c.Notify(setting.EventGeneric, "del", key)
}

// Remove is Delete with no keyspace event.
func (c *Call) Remove(key []byte) {
	c.meter.Commit()
	c.meter.Charge(meter.Key)
	c.Database().Delete(key)
	c.Changed(key)
}

// Reap removes what is dead in the entry: the key, or up to limit of its fields.
// It returns how many of either it removed.
func (c *Call) Reap(key []byte, e keyspace.Entry, limit int) int {
	switch {
	case e.Deadline.Passed(c.Now):
		e = c.Detach(e)
		e.Meter = &c.meter
		c.Database().Delete(key)
		c.Expired(key, e)
		return 1
	case e.FieldDeadline.Passed(c.Now):
		if c.Tap != nil {
			defer c.Tap.Done(c, c.Tap.Purging(c, key, limit), true)
		}
		return c.Catalog.ValueType(e.Type).Fields.Purge(c, key, limit)
	}
	return 0
}

// Detach returns what Expired and Evicted need of an entry that is about to be
// deleted, pointing into storage no longer. It changes nothing.
func (c *Call) Detach(e keyspace.Entry) keyspace.Entry {
	e.Channel = bytes.Clone(e.Channel)
	for _, w := range c.expiryWatchers {
		if w.WantsValues(c.DB) {
			e.Packed = bytes.Clone(e.Packed)
			return e
		}
	}
	e.Packed, e.Object = nil, nil
	return e
}

// WithDeadline returns the entry with another deadline, or none for zero. A
// request to announce the expiry ends with the deadline that it was made for.
func WithDeadline(e keyspace.Entry, d keyspace.Deadline) keyspace.Entry {
	e.Deadline, e.Channel = d, nil
	return e
}
