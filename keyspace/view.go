package keyspace

import (
	"errors"
	"sync/atomic"
)

var errViewSpent = errors.New("keyspace view was released or already read")

// View is the keyspace as it was at one moment. It can be read once, by any goroutine and with no
// lock, while writes go on.
//
// It is a list of the segments of that moment, with a hold on each. A writer that meets a held
// segment leaves it to the view and carries on with a clone, which shares each page and each large
// value until that changes. The view drops a hold as soon as it has passed the segment, and from
// then on the segment is written in place again.
type View struct {
	memory         *memory
	keys, volatile [Databases]int
	// claimed is set by the first call of Each or Release. That call alone touches segments.
	claimed  atomic.Bool
	released atomic.Bool
	// segments are those not yet passed.
	segments []frozen
}

type frozen struct {
	db      int
	segment *segment
	hold    *hold
}

// Freeze returns a view of the keyspace, in time proportional to the number of segments. It is a
// write. The caller must release the view.
func (k *Keyspace) Freeze() *View {
	v := &View{memory: &k.memory}
	n := 0
	for db := range k.dbs {
		for t := range k.dbs[db].eachTable {
			v.keys[db] += t.keys
			v.volatile[db] += t.volatile
			n += len(t.spans)
		}
	}
	v.segments = make([]frozen, 0, n)
	for db := range k.dbs {
		for t := range k.dbs[db].eachTable {
			for _, sp := range t.spans {
				v.segments = append(v.segments, frozen{db, sp.segment, sp.segment.hold})
			}
		}
	}
	// In a loop of their own, the atomic operations do not serialise the cache misses above.
	for _, f := range v.segments {
		f.hold.acquire()
	}
	k.memory.views.Add(1)
	return v
}

// Copied estimates the bytes that are kept alive only by open views. It leaves out chunks that an
// Object has copied for itself. It needs no lock.
func (k *Keyspace) Copied() int64 { return k.memory.copied.Load() }

// Len returns the number of keys that a database had.
func (v *View) Len(db int) int { return v.keys[db] }

// Volatile returns the number of keys with a Deadline that a database had.
func (v *View) Volatile(db int) int { return v.volatile[db] }

// Each visits every key in (database, hash, key) order, until fn returns an error, and releases the
// view. The key and the entry are valid only during the call of fn. Each fails if the view has been
// read before, or is released before the end.
func (v *View) Each(fn func(db int, key []byte, e Entry) error) error {
	if v.claimed.Swap(true) {
		return errViewSpent
	}
	defer v.close()
	for len(v.segments) > 0 {
		if v.released.Load() {
			return errViewSpent
		}
		db, s := v.segments[0].db, v.segments[0].segment
		for _, sl := range s.slots {
			if sl == 0 {
				continue
			}
			var e Entry
			key := s.read(s.at(sl.ref()), &e)
			if err := fn(db, key, e); err != nil {
				return err
			}
		}
		v.pass()
	}
	return nil
}

// Release gives up the view. It may be called at any time, from any goroutine, and more than once.
// A call of Each that is under way stops at the end of its segment.
func (v *View) Release() {
	v.released.Store(true)
	if !v.claimed.Swap(true) {
		v.close()
	}
}

func (v *View) pass() {
	v.memory.release(v.segments[0].hold)
	v.segments[0] = frozen{}
	v.segments = v.segments[1:]
}

func (v *View) close() {
	for len(v.segments) > 0 {
		v.pass()
	}
	v.segments = nil
	v.memory.views.Add(-1)
}
