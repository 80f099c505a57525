package tx

import (
	"cmp"
	"errors"
	"slices"

	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/meter"
)

// The table holds at most maxBytes, counting each key as its name and keyCost.
// Both are part of the log's meaning.
const (
	maxBytes = 128 << 20
	keyCost  = 128
)

type watchID struct {
	origin engine.Origin
	name   string
}

type watchedKey struct {
	db   int
	name string
}

func (k watchedKey) cost() int { return len(k.name) + keyCost }

type watch struct {
	// keys are in the order that they were watched, and known has the same ones.
	keys   []watchedKey
	known  map[watchedKey]struct{}
	bytes  int
	broken bool
}

// table holds every connection's watch, on every node, so that the verdict is
// the same wherever and whenever the EXEC is applied.
type table struct {
	watches map[watchID]*watch
	// unchanged has the watches of each key that have yet to see it change, so
	// that a key's writers pay for each watch once.
	unchanged [keyspace.MaxDatabases]map[string]map[*watch]struct{}
	bytes     int
}

func newTable() *table {
	t := &table{watches: map[watchID]*watch{}}
	for db := range t.unchanged {
		t.unchanged[db] = map[string]map[*watch]struct{}{}
	}
	return t
}

func (t *table) open(id watchID) *watch {
	if t.watches[id] == nil {
		t.watches[id] = &watch{known: map[watchedKey]struct{}{}}
	}
	return t.watches[id]
}

// admits reports whether the watch may take another key. No watch may grow larger
// than the room that is left, so the first greedy client gets half of the table,
// the second a quarter, and those that watch a few keys still find room.
func (t *table) admits(w *watch, key watchedKey) bool {
	return w.bytes+key.cost() <= maxBytes-t.bytes-key.cost()
}

func (t *table) add(w *watch, key watchedKey) {
	watchers := t.unchanged[key.db][key.name]
	if watchers == nil {
		watchers = map[*watch]struct{}{}
		t.unchanged[key.db][key.name] = watchers
	}
	watchers[w] = struct{}{}
	w.keys = append(w.keys, key)
	w.known[key] = struct{}{}
	w.bytes += key.cost()
	t.bytes += key.cost()
}

// empty takes a watch's keys out of the table.
func (t *table) empty(w *watch) {
	for _, key := range w.keys {
		watchers := t.unchanged[key.db][key.name]
		delete(watchers, w)
		if len(watchers) == 0 {
			delete(t.unchanged[key.db], key.name)
		}
	}
	t.bytes -= w.bytes
	w.keys, w.known, w.bytes = nil, map[watchedKey]struct{}{}, 0
}

func (t *table) remove(id watchID) {
	if w := t.watches[id]; w != nil {
		t.empty(w)
		delete(t.watches, id)
	}
}

func (t *table) KeyChanged(db int, key []byte) {
	if len(t.watches) == 0 {
		return
	}
	for w := range t.unchanged[db][string(key)] {
		w.broken = true
	}
	delete(t.unchanged[db], string(key))
}

func (t *table) Replacing(db int, old, next *keyspace.DB) meter.Work {
	for name := range t.unchanged[db] {
		key := []byte(name)
		_, changes := old.Get(key)
		if !changes && next != nil {
			_, changes = next.Get(key)
		}
		if changes {
			t.KeyChanged(db, key)
		}
	}
	// A key counts for about as many bytes as its lookup takes units.
	return meter.Work(t.bytes)
}

func (t *table) Forget(o engine.Origin) {
	for id := range t.watches {
		if id.origin == o {
			t.remove(id)
		}
	}
}

func (t *table) Fork() engine.Section { return nil }

func (t *table) Freeze() func(*keyspace.Encoder) {
	type row struct {
		watchID
		watch
	}
	rows := make([]row, 0, len(t.watches))
	for id, w := range t.watches {
		rows = append(rows, row{id, *w}) // keys is only appended to or dropped, so the slice can be shared
	}
	return func(e *keyspace.Encoder) {
		slices.SortFunc(rows, func(a, b row) int {
			return cmp.Or(cmp.Compare(a.origin.ID, b.origin.ID), cmp.Compare(a.origin.Boot, b.origin.Boot),
				cmp.Compare(a.name, b.name))
		})
		e.Uint(uint64(len(rows)))
		for _, r := range rows {
			e.String(r.origin.ID)
			e.Uint(r.origin.Boot)
			e.String(r.name)
			engine.EncodeBool(e, r.broken)
			e.Uint(uint64(len(r.keys)))
			for _, key := range r.keys {
				e.Uint(uint64(key.db))
				e.String(key.name)
			}
		}
	}
}

func (t *table) Load(d *keyspace.Decoder) {
	for n := d.Uint(); n > 0 && d.Err() == nil; n-- {
		id := watchID{engine.Origin{ID: d.String(), Boot: d.Uint()}, d.String()}
		w := t.open(id)
		w.broken = d.Uint() != 0
		for keys := d.Uint(); keys > 0 && d.Err() == nil; keys-- {
			if db, name := d.Uint(), d.String(); db < keyspace.MaxDatabases {
				t.add(w, watchedKey{int(db), name})
			} else {
				d.Fail(errors.New("a watched key is in no database"))
			}
		}
	}
}
