package keyspace

import (
	"errors"
	"iter"
	"slices"
	"testing"
)

// walk is a view that the model reads a few keys at a time between its writes. So writes fall
// behind the cursor, in the held stretch and ahead of it, in an order that the seed decides.
type walk struct {
	view *View
	want []fact
	// previews is the number of passes before the last, and read that of the keys seen in this one.
	previews, read int
	next           func() (fact, bool)
	err            error
}

// everything returns the facts of all databases, in the order of a view.
func (m *model) everything() (all []fact) {
	for db := range m.dbs {
		all = append(all, m.sorted(m.facts[db])...)
	}
	return all
}

func (m *model) openWalk() {
	w := &walk{view: m.k.Freeze(), want: m.everything(), previews: m.rng.IntN(3) / 2}
	w.startPass()
	m.walks = append(m.walks, w)
}

func (w *walk) startPass() {
	pass := w.view.Each
	if w.previews > 0 {
		pass = w.view.Preview
	}
	w.read = 0
	w.next, _ = iter.Pull(func(yield func(fact) bool) {
		w.err = pass(func(_ int, key []byte, e Entry) error {
			before := factOf(key, e)
			yield(before)
			if factOf(key, e) != before {
				return errors.New("an entry changed while it was being read")
			}
			return nil
		})
	})
}

// advanceWalk reads up to n keys of one walk, and stops at the end of a pass.
func (m *model) advanceWalk(n int) {
	if len(m.walks) == 0 {
		return
	}
	i := m.rng.IntN(len(m.walks))
	w := m.walks[i]
	for range n {
		got, more := w.next()
		if more && w.read < len(w.want) && got == w.want[w.read] {
			w.read++
			continue
		}
		if more || w.err != nil || w.read != len(w.want) {
			m.walks = nil
			m.t.Fatalf("key %d of a view's %d is %+v: %v", w.read, len(w.want), got, w.err)
		}
		w.previews--
		if w.previews >= 0 {
			w.startPass()
		} else {
			m.walks = slices.Delete(m.walks, i, i+1)
		}
		return
	}
}

// forked is a fork and what it must hold.
type forked struct {
	fork *Fork
	want []fact
}

func (m *model) openFork() { m.forks = append(m.forks, forked{m.k.Fork(), m.everything()}) }

func (m *model) closeFork() {
	if len(m.forks) == 0 {
		return
	}
	f := m.forks[0]
	m.forks = m.forks[1:]
	defer f.fork.Release()
	var got []fact
	for db := range m.dbs {
		f.fork.Keys.DB(db).Scan(0, len(f.want), func(key []byte, e Entry) { got = append(got, factOf(key, e)) })
	}
	if !slices.Equal(got, f.want) {
		m.t.Errorf("a fork has changed: it has %d keys, and had %d", len(got), len(f.want))
	}
}

func TestAViewFindsTheEmptyKeyInItsPlace(t *testing.T) {
	m := newModel(t, 1, 1<<20-1, 0) // all keys have one tag
	m.put(0, nil, Entry{Type: String})
	for i := range 100 {
		m.put(0, new(keyer).of(i), Entry{Type: String})
	}
	m.openWalk()
	m.closeViews()
}

func TestAViewKeepsRecordsAndNotPages(t *testing.T) {
	const n = 100_000
	before := liveHeap()
	k := filled(n, rising)
	atRest := liveHeap()
	v := k.Freeze()
	defer v.Release()
	var key keyer
	// Twice a twentieth of the keys, which lie in nearly every page.
	for i := 0; i < 2*n; i += 20 {
		k.DB(0).Put(key.of(i%n), Entry{Type: String, Packed: value32, Deadline: rising(i)})
	}
	if kept := liveHeap() - atRest; kept > (atRest-before)/8 {
		t.Errorf("the view keeps %d bytes beside %d of data", kept, atRest-before)
	}
	if got, want := k.Copied(), k.Used()/20; got != want {
		t.Errorf("Copied = %d, want %d", got, want)
	}
}

func TestAViewKeepsNothingThatItDoesNotNeed(t *testing.T) {
	const n = 20_000
	k := filled(n, rising)
	d, v := k.DB(0), k.Freeze()
	var key keyer
	for i := n; i < 2*n; i++ {
		d.Put(key.of(i), Entry{Type: String})
		d.Delete(key.of(i))
	}
	if k.Copied() != 0 {
		t.Errorf("%d bytes are kept for keys that came and went", k.Copied())
	}
	var most int64
	err := v.Each(func(_ int, key []byte, _ Entry) error {
		d.Delete(key)
		most = max(most, k.Copied())
		return nil
	})
	if err != nil || d.Len() != 0 || most > 4*maxLive {
		t.Errorf("%d keys left, and up to %d bytes kept for writes behind the cursor: %v", d.Len(), most, err)
	}
	d.Put(key.of(0), Entry{Type: String})
	if d.tables[k.Shard(key.of(0))].cursors != nil {
		t.Error("a table is still locked for a view that has ended")
	}
}
