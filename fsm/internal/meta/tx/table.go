package tx

import (
	"cmp"
	"errors"
	"slices"

	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/keyspace"
)

// The table holds at most maxBytes, counting each key as its name and keyCost.
// Both are part of the log's meaning.
const (
	maxBytes = 64 << 20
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

type watch struct {
	keys   []watchedKey
	broken bool
}

// table holds every connection's watch, on every node, so that the verdict is
// the same wherever and whenever the EXEC is applied.
type table struct {
	watches map[watchID]*watch
	byKey   [keyspace.Databases]map[string]map[*watch]struct{}
	bytes   int
}

func newTable() *table {
	t := &table{watches: map[watchID]*watch{}}
	for db := range t.byKey {
		t.byKey[db] = map[string]map[*watch]struct{}{}
	}
	return t
}

func (t *table) open(id watchID) *watch {
	if t.watches[id] == nil {
		t.watches[id] = &watch{}
	}
	return t.watches[id]
}

// add returns false, and breaks the watch, if the table is full.
func (t *table) add(id watchID, key watchedKey) bool {
	w, watchers := t.open(id), t.byKey[key.db][key.name]
	if _, known := watchers[w]; known {
		return true
	}
	if t.bytes+len(key.name)+keyCost > maxBytes {
		w.broken = true
		return false
	}
	if watchers == nil {
		watchers = map[*watch]struct{}{}
		t.byKey[key.db][key.name] = watchers
	}
	watchers[w] = struct{}{}
	w.keys = append(w.keys, key)
	t.bytes += len(key.name) + keyCost
	return true
}

func (t *table) remove(id watchID) {
	w := t.watches[id]
	if w == nil {
		return
	}
	for _, key := range w.keys {
		watchers := t.byKey[key.db][key.name]
		delete(watchers, w)
		if len(watchers) == 0 {
			delete(t.byKey[key.db], key.name)
		}
		t.bytes -= len(key.name) + keyCost
	}
	delete(t.watches, id)
}

func (t *table) KeyChanged(db int, key []byte) {
	if len(t.watches) > 0 {
		for w := range t.byKey[db][string(key)] {
			w.broken = true
		}
	}
}

func (t *table) Replacing(db int, old, next *keyspace.DB) {
	for name := range t.byKey[db] {
		key := []byte(name)
		_, changes := old.Get(key)
		if !changes && next != nil {
			_, changes = next.Get(key)
		}
		if changes {
			t.KeyChanged(db, key)
		}
	}
}

func (t *table) Forget(o engine.Origin) {
	for id := range t.watches {
		if id.origin == o {
			t.remove(id)
		}
	}
}

func (t *table) Freeze() func(*keyspace.Encoder) {
	type row struct {
		watchID
		watch
	}
	rows := make([]row, 0, len(t.watches))
	for id, w := range t.watches {
		rows = append(rows, row{id, *w}) // keys only grows, so the slice can be shared
	}
	return func(e *keyspace.Encoder) {
		slices.SortFunc(rows, func(a, b row) int {
			return cmp.Or(cmp.Compare(a.origin.ID, b.origin.ID), cmp.Compare(a.origin.Boot, b.origin.Boot), cmp.Compare(a.name, b.name))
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
		t.open(id).broken = d.Uint() != 0
		for keys := d.Uint(); keys > 0 && d.Err() == nil; keys-- {
			if db, name := d.Uint(), d.String(); db < keyspace.Databases {
				t.add(id, watchedKey{int(db), name})
			} else {
				d.Fail(errors.New("a watched key is in no database"))
			}
		}
	}
}
