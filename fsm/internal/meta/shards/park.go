package shards

import (
	"bytes"
	"maps"

	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/shard"
	"github.com/mayfly/mayfly/keyspace"
)

// Parked keys stay in the keyspace, so that taking or giving up a slot visits no key. One that falls due would sit at
// the top of the deadline index and spin the expiry cycle. So when the cycle names it, its deadlines are suspended:
// taken off the key and kept here, until the move is decided.

type parkedKey struct {
	db   int
	name string
}

type deadlines struct{ key, field keyspace.Deadline }

// Park implements engine.Parking.
func (s *section) Park(c *engine.Call, key []byte) {
	db := c.Database()
	e, found := db.Get(key)
	switch {
	case !found || e.Due() == 0:
	case c.Standing.Leftover.Has(shard.Slot(key)):
		s.drop(c.DB, key)
	default:
		s.suspended[parkedKey{c.DB, string(key)}] = deadlines{e.Deadline, e.FieldDeadline}
		e.Deadline, e.FieldDeadline = 0, 0
		db.Put(key, e)
	}
}

// resume gives the keys of the slots their deadlines back.
func (s *section) resume(slots *shard.Set) {
	for key, d := range s.suspended {
		name := []byte(key.name)
		if !slots.Has(shard.Slot(name)) {
			continue
		}
		delete(s.suspended, key)
		if e, found := s.state.Keys.DB(key.db).Get(name); found {
			e.Deadline, e.FieldDeadline = d.key, d.field
			s.state.Keys.DB(key.db).Put(name, e)
		}
	}
}

// WithDeadlines returns the entry of a key with any deadlines that are suspended.
func WithDeadlines(state *engine.State, db int, key []byte, e keyspace.Entry) keyspace.Entry {
	return withDeadlines(sectionOf(state).suspended, db, key, e)
}

func withDeadlines(suspended map[parkedKey]deadlines, db int, key []byte, e keyspace.Entry) keyspace.Entry {
	if d, found := suspended[parkedKey{db, string(key)}]; found {
		e.Deadline, e.FieldDeadline = d.key, d.field
	}
	return e
}

// Held returns a filter for a view of the keys as they are now. It passes those of which this shard has the only
// whole copy, with their deadlines.
func Held(state *engine.State) func(db int, key []byte, e keyspace.Entry) (keyspace.Entry, bool) {
	standing, suspended := state.Standing, maps.Clone(sectionOf(state).suspended)
	return func(db int, key []byte, e keyspace.Entry) (keyspace.Entry, bool) {
		return withDeadlines(suspended, db, key, e), standing.Holds(db, key)
	}
}

// Flushed implements engine.Parking. A flush visits no key, so it takes the incoming ones too, and ends their move.
func (s *section) Flushed(c *engine.Call, db int) {
	c.Parked[db] = 0
	maps.DeleteFunc(s.suspended, func(key parkedKey, _ deadlines) bool { return key.db == db })
	if s.Arrived[db] > 0 {
		step := &step{Call: c, section: s, next: *c.Standing}
		step.turnAway("")
		step.stand()
	}
}

// drop removes a leftover key, with no event: it lives on in another shard.
func (s *section) drop(db int, key []byte) {
	s.state.Keys.DB(db).Delete(key)
	s.state.Parked[db] = max(s.state.Parked[db]-1, s.Arrived[db])
}

// leave makes slots leftover. The sweep must then pass every key once more.
func (s *step) leave(slots shard.Set) {
	s.resume(&slots)
	s.next.Leftover = s.next.Leftover.With(slots)
	s.SweepLaps = 1
	if s.SweepDB != 0 || s.SweepCursor != 0 {
		s.SweepLaps = 2
	}
}

// sweepKeys is how many keys one Sweep looks at, which takes a few milliseconds. It is part of the log's meaning.
const sweepKeys = 16384

func (s *step) sweep() error {
	if s.next.Leftover.Empty() {
		return nil
	}
	for budget := sweepKeys; budget > 0 && s.SweepDB < keyspace.MaxDatabases; {
		var leftover [][]byte
		if s.next.BySlot(s.SweepDB) {
			s.SweepCursor = s.Keys.DB(s.SweepDB).Scan(s.SweepCursor, budget, func(key []byte, _ keyspace.Entry) {
				budget--
				if s.next.Leftover.Has(shard.Slot(key)) {
					leftover = append(leftover, bytes.Clone(key))
				}
			})
		}
		for _, key := range leftover {
			s.drop(s.SweepDB, key)
		}
		if s.SweepCursor == 0 {
			s.SweepDB++
		}
	}
	if s.SweepDB < keyspace.MaxDatabases {
		return nil
	}
	s.SweepDB = 0
	s.SweepLaps--
	if s.SweepLaps <= 0 {
		s.next.Leftover = shard.Set{}
		for db := range s.Parked {
			s.Parked[db] = s.Arrived[db]
		}
		s.stand()
	}
	return nil
}
