package stream

import (
	"bytes"
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/keyspace"
)

type plainEntry struct {
	id   ID
	text string
}

// pair is a stream and the plain model that it must match.
type pair struct {
	*Stream
	entries []plainEntry
	groups  map[string]map[ID]Pending
}

func (p *pair) clone() *pair {
	c := &pair{p.Clone().(*Stream), slices.Clone(p.entries), map[string]map[ID]Pending{}}
	for name, pending := range p.groups {
		c.groups[name] = maps.Clone(pending)
	}
	return c
}

func encode(t testing.TB, s *Stream) []byte {
	var b bytes.Buffer
	e := keyspace.NewEncoder(&b)
	s.Encode(e)
	if err := e.Flush(); err != nil {
		t.Error(err)
	}
	return b.Bytes()
}

func decode(encoded []byte) (*Stream, error) {
	return Decode(keyspace.NewDecoder(bytes.NewReader(encoded)))
}

func flatten(entries iter.Seq[Entry]) (plain []plainEntry) {
	for e := range entries {
		var pairs [][]byte
		for field, value := range e.Fields {
			pairs = append(pairs, field, value)
		}
		plain = append(plain, plainEntry{e.ID, string(bytes.Join(pairs, []byte("|")))})
	}
	return plain
}

// someID is an entry's ID, or just after one.
func (p *pair) someID(r *rand.Rand) ID {
	id := p.LastID
	if len(p.entries) > 0 {
		id = p.entries[r.IntN(len(p.entries))].id
	}
	id.Seq += uint64(r.IntN(4) / 3)
	return id
}

func (p *pair) add(t *testing.T, r *rand.Rand) {
	id, _ := p.NextID(keyspace.Millis(p.LastID.Ms) + keyspace.Millis(r.IntN(2)*r.IntN(300)))
	text := []string{"a|1", "a|", "|", "a|1|b|2", "b|" + strings.Repeat("v", r.IntN(300))}[r.IntN(5)] +
		fmt.Sprint(r.IntN(1000))
	if !p.Append(id, bytes.Split([]byte(text), []byte("|")), Limits{Entries: 5, Bytes: 400}) {
		t.Fatalf("%v was refused after %v", id, p.LastID)
	}
	p.entries = append(p.entries, plainEntry{id, text})
}

func (p *pair) trim(t *testing.T, r *rand.Rand) {
	trim := Trim{ByID: r.IntN(2) == 0, MaxLen: max(0, len(p.entries)-r.IntN(12)), WholeBlocks: r.IntN(2) == 0}
	due := len(p.entries) - trim.MaxLen
	if trim.ByID {
		trim.MinID = p.LastID
		if due < len(p.entries) {
			trim.MinID = p.entries[due].id
		} else {
			trim.MinID.Seq++
		}
	}
	n := p.Trim(trim)
	if n > due || n < due && (!trim.WholeBlocks || due-n >= 5) {
		t.Fatalf("%+v removed %d of the %d due", trim, n, due)
	}
	p.entries = p.entries[n:]
}

func (p *pair) changeGroup(t *testing.T, r *rand.Rand) {
	name, consumer, id := fmt.Sprint(r.IntN(2)*r.IntN(40)), fmt.Sprint(r.IntN(4)), p.someID(r)
	g, found := p.EditGroup(name)
	if !found {
		g, _ = p.CreateGroup(name, id, Unknown)
		p.groups[name] = map[ID]Pending{}
	}
	switch _, pending := p.groups[name][id]; {
	case r.IntN(500) == 0:
		p.DeleteGroup(name)
		delete(p.groups, name)
	case r.IntN(200) == 0:
		g.DeleteConsumer(consumer)
		maps.DeleteFunc(p.groups[name], func(_ ID, held Pending) bool { return held.Consumer == consumer })
	case r.IntN(3) == 0:
		if g.Acknowledge(id) != pending {
			t.Fatalf("Acknowledge(%v) did not return %v", id, pending)
		}
		delete(p.groups[name], id)
	default:
		g.PutConsumer(consumer, 1, 2)
		p.groups[name][id] = Pending{id, consumer, keyspace.Millis(r.IntN(99)), r.Int64N(9), 0}
		g.Assign(p.groups[name][id])
	}
}

func (p *pair) change(t *testing.T, r *rand.Rand) {
	switch n := r.IntN(100); {
	case n < 40:
		p.add(t, r)
	case n < 52:
		id := p.someID(r)
		if last, found := p.Last(); found && n < 44 {
			id = last.ID
		}
		before := len(p.entries)
		p.entries = slices.DeleteFunc(p.entries, func(e plainEntry) bool { return e.id == id })
		if p.Delete(id) != (len(p.entries) < before) {
			t.Fatalf("Delete(%v) gave the wrong answer", id)
		}
	case n < 54:
		p.trim(t, r)
	default:
		p.changeGroup(t, r)
	}
}

func (p *pair) check(t *testing.T, r *rand.Rand) {
	from, to := p.someID(r), p.someID(r)
	want := slices.DeleteFunc(slices.Clone(p.entries),
		func(e plainEntry) bool { return e.id.Less(from) || to.Less(e.id) })
	backward := flatten(p.Backward(from, to))
	slices.Reverse(backward)
	if p.Len() != len(p.entries) || !slices.Equal(flatten(p.All()), p.entries) ||
		!slices.Equal(flatten(p.Range(from, to)), want) || !slices.Equal(backward, want) {
		t.Fatalf("the entries, or those from %v to %v, differ from the model's", from, to)
	}
	if p.GroupCount() != len(p.groups) {
		t.Fatalf("%d groups, want %d", p.GroupCount(), len(p.groups))
	}
	for g := range p.Groups {
		all := slices.SortedFunc(maps.Values(p.groups[g.Name]), func(a, b Pending) int { return a.ID.Compare(b.ID) })
		if !slices.Equal(slices.Collect(g.PendingFrom(ID{})), all) {
			t.Fatalf("group %s differs from the model's", g.Name)
		}
		for c := range g.Consumers {
			held := slices.DeleteFunc(slices.Clone(all), func(p Pending) bool { return p.Consumer != c.Name })
			if !slices.Equal(slices.Collect(g.HeldFrom(c.Name, ID{})), held) || c.Pending() != len(held) {
				t.Fatalf("consumer %s of group %s differs from the model's", c.Name, g.Name)
			}
		}
	}
	encoded := encode(t, p.Stream)
	loaded, err := decode(encoded)
	if err != nil || loaded.Size() != p.Size() || loaded.Len() != p.Len() || !bytes.Equal(encode(t, loaded), encoded) {
		t.Fatalf("a loaded copy differs: error %v, size %d for %d", err, loaded.Size(), p.Size())
	}
	if r.IntN(10) == 0 {
		p.Stream = loaded
	}
}

func TestClonesEachMatchTheirModel(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 0))
			pairs := []*pair{{Stream: new(Stream), groups: map[string]map[ID]Pending{}}}
			for range 12_000 {
				switch p := pairs[r.IntN(len(pairs))]; r.IntN(100) {
				case 0, 1:
					pairs = append(pairs[max(0, len(pairs)-2):], p.clone())
				case 2:
					p.check(t, r)
				default:
					p.change(t, r)
				}
			}
		})
	}
}

func sample(t *testing.T, changes int) (*pair, *rand.Rand) {
	p, r := &pair{Stream: new(Stream), groups: map[string]map[ID]Pending{}}, rand.New(rand.NewPCG(1, 0))
	for range changes {
		p.change(t, r)
	}
	return p, r
}

func TestAStreamIsEncodedWhileItsCloneChanges(t *testing.T) {
	frozen, r := sample(t, 3000)
	want, got := encode(t, frozen.Stream), make(chan []byte)
	go func() { got <- encode(t, frozen.Stream) }()
	clone := frozen.clone()
	for range 3000 {
		clone.change(t, r)
	}
	if !bytes.Equal(<-got, want) || !bytes.Equal(encode(t, frozen.Stream), want) {
		t.Fatal("changes to the clone show in the original")
	}
}

func TestAWriteToACloneCopiesLittle(t *testing.T) {
	const entries = 100_000
	s, pairs := new(Stream), [][]byte{[]byte("a"), []byte("1")}
	g, _ := s.CreateGroup("g", ID{}, 0)
	g.PutConsumer("c", 0, 0)
	for i := range uint64(entries) {
		s.Append(ID{Ms: i + 1}, pairs, Limits{Entries: 100})
		g.Assign(Pending{ID: s.LastID, Consumer: "c"})
	}
	allocations := testing.AllocsPerRun(5, func() {
		clone := s.Clone().(*Stream)
		g, _ := clone.EditGroup("g")
		if !clone.Delete(ID{Ms: entries / 2}) || !g.Acknowledge(ID{Ms: entries / 2}) {
			t.Fatal("an earlier clone's change shows")
		}
	})
	if allocations > 100 {
		t.Fatalf("%v allocations", allocations)
	}
}

func TestAppendAfterLastIDIsSetBackPastAnEmptiedBlock(t *testing.T) {
	s, pairs := new(Stream), [][]byte{[]byte("a"), []byte("1")}
	s.Append(ID{Ms: 5}, pairs, Limits{})
	s.Append(ID{Ms: 6}, pairs, Limits{})
	s.Delete(ID{Ms: 6})
	s.Trim(Trim{ByID: true, MinID: ID{Ms: 6}})
	s.Counters = Counters{}
	s.Append(ID{Ms: 1}, pairs, Limits{})
	if _, found := s.Get(ID{Ms: 1}); !found || s.Blocks() != 1 {
		t.Fatalf("found %v, in %d blocks", found, s.Blocks())
	}
}

func TestDamagedInputIsRefusedOrReadable(t *testing.T) {
	p, _ := sample(t, 40)
	encoded := encode(t, p.Stream)
	for i := range encoded {
		if _, err := decode(encoded[:i]); err == nil {
			t.Fatalf("the first %d of %d bytes were accepted", i, len(encoded))
		}
		for _, flip := range []byte{1, 0x80, 0xff} {
			damaged := bytes.Clone(encoded)
			damaged[i] ^= flip
			if s, err := decode(damaged); err == nil && len(flatten(s.All())) != s.Len() {
				t.Fatalf("with byte %d changed, the length is wrong", i)
			}
		}
	}
}
