package hash

import (
	"bytes"
	"cmp"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/keyspace"
)

type model map[string]content

// timers returns the fields with deadlines, in the order in which they must expire.
func (m model) timers() (timers []timer) {
	for name, c := range m {
		if c.deadline != 0 {
			timers = append(timers, timer{c.deadline, name})
		}
	}
	slices.SortFunc(timers, func(a, b timer) int {
		return cmp.Or(cmp.Compare(a.deadline, b.deadline), cmp.Compare(a.name, b.name))
	})
	return timers
}

func (m model) check(t *testing.T, e keyspace.Entry) {
	t.Helper()
	got, at := model{}, Ranks(e)
	for f := range All(e) {
		if again, _ := Get(e, f.Name); !reflect.DeepEqual(f, again) || !reflect.DeepEqual(f, at(len(got))) {
			t.Fatalf("Get or Ranks disagrees with All on %q", f.Name)
		}
		got[string(f.Name)] = content{string(f.Value), f.Deadline}
	}
	if !maps.Equal(got, m) || Len(e) != len(m) {
		t.Fatalf("got %d fields %v, want %v", Len(e), got, m)
	}
	timers := append(m.timers(), timer{})
	dead := slices.IndexFunc(timers, func(at timer) bool { return !at.deadline.Passed(50) })
	passed := func(d keyspace.Deadline) bool { return d.Passed(50) }
	if n := Dead(e, passed); n != dead || e.FieldDeadline != timers[0].deadline {
		t.Fatalf("%d dead and first deadline %d, want %d and %d", n, e.FieldDeadline, dead, timers[0].deadline)
	}
}

// reload passes a large hash through its encoding.
func reload(t *testing.T, e keyspace.Entry) keyspace.Entry {
	var stream bytes.Buffer
	encoder, size := keyspace.NewEncoder(&stream), e.Object.Size()
	e.Object.Encode(encoder)
	err := encoder.Flush()
	if err == nil {
		e.Object, err = Decode(keyspace.NewDecoder(&stream))
	}
	if err != nil || e.Object.Size() != size {
		t.Fatalf("a hash of size %d did not come back as it was: %v", size, err)
	}
	return e
}

func (m model) change(t *testing.T, h *Editor, random *rand.Rand, names int) {
	name, deadline := strconv.Itoa(random.IntN(names)), keyspace.Deadline(random.IntN(2)*random.IntN(300))
	old, had := m[name]
	switch choice := random.IntN(20); {
	case choice < 12:
		m[name] = content{strings.Repeat("v", 1+random.IntN(150)), deadline}
		if h.Set(m[name].field([]byte(name))) == had {
			t.Fatalf("Set was wrong about adding %q", name)
		}
	case choice < 15 && had:
		m[name] = content{old.value, deadline}
		h.SetDeadline([]byte(name), deadline)
	case choice < 19:
		delete(m, name)
		if h.Delete([]byte(name)) != had {
			t.Fatalf("Delete was wrong about finding %q", name)
		}
	default:
		var got, want []keyspace.Deadline
		now, limit := keyspace.Millis(random.IntN(400)), random.IntN(5)
		if random.IntN(50) == 0 {
			limit = random.IntN(2 * names) // may be most of the hash
		}
		for _, at := range m.timers() {
			if at.deadline.Passed(now) && len(want) < limit {
				want = append(want, at.deadline)
				delete(m, at.name)
			}
		}
		h.Expire(now, limit, func(d keyspace.Deadline) { got = append(got, d) })
		if !slices.Equal(got, want) {
			t.Fatalf("expired %v, want %v", got, want)
		}
	}
}

func TestAgainstModelWithClones(t *testing.T) {
	for _, size := range []struct{ names, packed int }{{3, 0}, {30, 30}, {1000, 30}} {
		random, m := rand.New(rand.NewPCG(1, 2)), model{}
		var e, frozen keyspace.Entry
		var frozenModel model
		for step := range 5000 {
			h := Edit(e, Limits{Entries: size.packed, Value: 200, Seed: 3})
			m.change(t, h, random, size.names)
			m.change(t, h, random, size.names)
			e = h.Entry()
			e.Packed = bytes.Clone(e.Packed)
			h.Release()
			if step%50 != 0 {
				continue
			}
			m.check(t, e)
			frozenModel.check(t, frozen)
			frozen, frozenModel = e, maps.Clone(m)
			if e.Object != nil {
				m.check(t, reload(t, e))
				e.Object = e.Object.Clone()
			}
		}
		if large := e.Object != nil; large != (size.names > size.packed) {
			t.Errorf("%+v ended as a %s", size, Encoding(e))
		}
	}
}

func TestMostFieldsExpireAtOnce(t *testing.T) {
	const fields, dead = 1000, 900
	for _, limit := range []int{dead - 1, dead, fields + 1} {
		h, m := Edit(keyspace.Entry{}, Limits{Seed: 3}), model{}
		for i := range fields {
			name := strconv.Itoa(i)
			m[name] = content{name, keyspace.Deadline((i + 1) % 950)} // one has none, and the last 50 are early
			h.Set(m[name].field([]byte(name)))
		}
		before, want := h.Entry(), maps.Clone(m)
		h.Release()
		after := before
		after.Object = before.Object.Clone()
		for _, at := range m.timers()[:min(limit, dead)] {
			delete(want, at.name)
		}
		h, removed := Edit(after, Limits{Seed: 3}), 0
		h.Expire(dead-50+1, limit, func(keyspace.Deadline) { removed++ })
		if removed != min(limit, dead) {
			t.Errorf("%d fields expired with a limit of %d", removed, limit)
		}
		want.check(t, reload(t, h.Entry()))
		m.check(t, before)
		h.Release()
	}
}
