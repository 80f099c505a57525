package keyspace

import (
	"errors"
	"sync"
)

var errViewSpent = errors.New("keyspace view was released or already read")

// View is the keyspace as it was at one moment. Any one goroutine at a time can read it, with no
// lock, while writes go on.
//
// It copies nothing in advance. It walks the live tables in order, with a cursor in each. The first
// write to a key that a cursor has yet to reach sets the key's old record aside, and the walk takes
// that record in place of the live one. So a write costs the view one record at most, and a write
// behind the cursor costs it nothing.
//
//	                     cursor
//	live table   a  b  c   |  d  e' f  g      e was overwritten, g created and h deleted
//	old records            |     e     -  h
//	the view     a  b  c   |  d  e  f     h
type View struct {
	memory         *memory
	keys, volatile [MaxDatabases]int
	// cursors has one for each table of that moment, in order.
	cursors []*cursor

	// mu guards the fields below. A view counts as open until it is spent and nobody is reading it.
	mu      sync.Mutex
	reading bool
	spent   bool
}

// Freeze returns a view of the keyspace, in time that does not depend on the number of keys. It is
// a write. The caller must release the view.
func (k *Keyspace) Freeze() *View {
	v := &View{memory: &k.memory}
	// The old records have a keyspace of their own, so that they count towards nothing in this one.
	aside := New(k.seed)
	aside.hashMask = k.hashMask
	aside.memory.views.Add(1)
	for db := range k.Extent() {
		for t := range k.dbs[db].eachTable {
			v.keys[db] += t.keys
			v.volatile[db] += t.volatile
			v.cursors = append(v.cursors, t.openCursor(db, aside))
		}
	}
	k.memory.views.Add(1)
	return v
}

// Copied estimates the bytes that are kept alive only by open views and forks. It leaves out chunks
// that an Object has copied for itself. It needs no lock.
func (k *Keyspace) Copied() int64 { return k.memory.copied.Load() }

// Len returns the number of keys that a database had.
func (v *View) Len(db int) int { return v.keys[db] }

// Volatile returns the number of keys with a Deadline that a database had.
func (v *View) Volatile(db int) int { return v.volatile[db] }

// Each visits every key in (database, hash, key) order, until fn returns an error, and releases the
// view. The key and the entry are valid only during the call of fn. Each fails if it has been called
// before, or if the view is released before the end.
func (v *View) Each(fn func(db int, key []byte, e Entry) error) error { return v.read(true, fn) }

// Preview is Each for a reader that needs another pass: it leaves the view as it was. Until that
// last pass, the view keeps the old record of every key that is written.
func (v *View) Preview(fn func(db int, key []byte, e Entry) error) error { return v.read(false, fn) }

func (v *View) read(lastPass bool, fn func(db int, key []byte, e Entry) error) error {
	if !v.startReading() {
		return errViewSpent
	}
	defer v.stopReading()
	if lastPass {
		defer v.Release()
	}
	for _, c := range v.cursors {
		if err := c.walk(lastPass, fn); err != nil {
			return err
		}
	}
	return nil
}

func (v *View) startReading() bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.spent || v.reading {
		return false
	}
	v.reading = true
	return true
}

func (v *View) stopReading() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.reading = false
	if v.spent {
		v.memory.views.Add(-1)
	}
}

// Release gives up the view. It may be called at any time, from any goroutine, and more than once.
// A pass that is under way stops at the end of its segment.
func (v *View) Release() {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.spent {
		return
	}
	v.spent = true
	for _, c := range v.cursors {
		c.close()
	}
	if !v.reading {
		v.memory.views.Add(-1)
	}
}
