package shards

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/shard"
	"github.com/mayfly/mayfly/keyspace"
)

// section saves the state's Standing and Parked with its own fields.
type section struct {
	state *engine.State
	progress
	// partial holds the chunks so far of a large value. It is only appended to, so a snapshot can share it.
	partial []byte
	// suspended has the deadlines of the parked keys that have fallen due.
	suspended map[parkedKey]deadlines
}

// progress is the part that is saved as JSON.
type progress struct {
	// Chunks, Arrived and ArrivedBytes measure the incoming move. Arrived counts keys by database.
	Chunks       int         `json:"chunks"`
	Arrived      map[int]int `json:"arrived"`
	ArrivedBytes int64       `json:"arrived_bytes"`
	// The sweep is at SweepCursor of SweepDB, and ends when it has passed the last key SweepLaps more times.
	SweepDB     int    `json:"sweep_db"`
	SweepCursor uint64 `json:"sweep_cursor"`
	SweepLaps   int    `json:"sweep_laps"`
	// Senders has the last batch that was applied from each node of another shard.
	Senders map[string]sender `json:"senders"`
}

type saved struct {
	Standing *shard.Standing `json:"standing"`
	Parked   map[int]int     `json:"parked"`
	progress
}

func newSection() *section {
	return &section{
		progress:  progress{Arrived: map[int]int{}, Senders: map[string]sender{}},
		suspended: map[parkedKey]deadlines{},
	}
}

func sectionOf(s *engine.State) *section { return engine.SectionOf[*section](s) }

func (s *section) Bind(state *engine.State) { s.state = state }

func (s *section) Fork() engine.Section { return nil }

func (s *section) Freeze() func(*keyspace.Encoder) {
	frozen := saved{Standing: s.state.Standing, Parked: map[int]int{}, progress: s.progress}
	frozen.Arrived, frozen.Senders = maps.Clone(s.Arrived), maps.Clone(s.Senders)
	for db, n := range s.state.Parked {
		if n != 0 {
			frozen.Parked[db] = n
		}
	}
	partial, suspended := s.partial, maps.Clone(s.suspended)
	return func(e *keyspace.Encoder) {
		text, _ := json.Marshal(frozen) // strings and numbers cannot fail, and maps are written in order
		e.Bytes(text)
		e.Bytes(partial)
		e.Uint(uint64(len(suspended)))
		for _, key := range slices.SortedFunc(maps.Keys(suspended), func(a, b parkedKey) int {
			return cmp.Or(cmp.Compare(a.db, b.db), cmp.Compare(a.name, b.name))
		}) {
			e.Uint(uint64(key.db))
			e.String(key.name)
			e.Int(int64(suspended[key].key))
			e.Int(int64(suspended[key].field))
		}
	}
}

func (s *section) Load(d *keyspace.Decoder) {
	loaded := saved{Standing: new(shard.Standing), progress: s.progress}
	d.Fail(json.Unmarshal(d.Bytes(), &loaded))
	s.progress = loaded.progress
	s.state.Stand(loaded.Standing)
	for db, n := range loaded.Parked {
		s.state.Parked[uint8(db)] = n
	}
	s.partial = d.Bytes()
	for n := d.Uint(); n > 0 && d.Err() == nil; n-- {
		key := parkedKey{int(uint8(d.Uint())), d.String()}
		s.suspended[key] = deadlines{keyspace.Deadline(d.Int()), keyspace.Deadline(d.Int())}
	}
}
