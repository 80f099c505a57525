package engine

import (
	"bytes"
	"math"

	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/setting"
	"github.com/mayfly/mayfly/keyspace"
)

// This file is the one gate that decides whether a key is alive. A replicated
// command removes the dead keys that it meets, on every node alike. A read
// hides them and reports them.
//
// An entry's Packed and Channel point into storage. They are valid until the
// next write, and looking up a key that the command's Keys do not declare may
// be a write.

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
	if !c.Passed(e.Due()) {
		return true
	}
	c.Observer.Hidden(c.DB, key)
	if !c.Passed(e.Deadline) && c.Catalog.ValueType(e.Type).Fields.AnyAlive(c, e) {
		return true
	}
	c.Stats.HiddenKeys.Add(1)
	return false
}

// Peek returns a live key without counting it as used. In a read, a value may
// still hold dead fields, which its handlers leave out by Passed.
func (c *Call) Peek(key []byte) (keyspace.Entry, bool) {
	e, found := c.Database().Get(key)
	switch {
	case !found || !e.Due().Passed(c.Now):
		return e, found
	case !c.reading:
		c.Reap(key, e, math.MaxInt)
		return c.Database().Get(key)
	case c.Visible(key, e):
		return e, true
	}
	return keyspace.Entry{}, false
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
		return keyspace.Entry{}, false, ErrWrongType
	}
	return e, found, nil
}

// Edit is Typed for a value whose Object may be changed in place. After a
// change the handler calls Store or Delete. A missing key gives an entry with
// only its Type set.
func (c *Call) Edit(key []byte, t keyspace.Type) (e keyspace.Entry, found bool, err error) {
	e, found, err = c.Typed(key, t)
	if e.Object != nil {
		e, _ = c.Database().Mutable(key)
	}
	e.Type = t
	return e, found, err
}

// Store sets a key, which the command has looked up so that a dead one is gone.
// The key must not point into storage.
func (c *Call) Store(key []byte, e keyspace.Entry) { c.store(key, e, false) }

// Share is Store for the unchanged value of another key, which is then not copied.
func (c *Call) Share(key []byte, e keyspace.Entry) { c.store(key, e, true) }

func (c *Call) store(key []byte, e keyspace.Entry, shared bool) {
	c.meter.Commit()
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
	c.Database().Delete(key)
	c.Changed(key)
}

// Reap removes what is dead in the entry: the key, or up to limit of its fields.
// It returns how many of either it removed.
func (c *Call) Reap(key []byte, e keyspace.Entry, limit int) int {
	switch {
	case e.Deadline.Passed(c.Now):
		e = c.Detach(e)
		c.Database().Delete(key)
		c.Expired(key, e)
		return 1
	case e.FieldDeadline.Passed(c.Now):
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
