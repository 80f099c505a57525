package keyspace

import (
	"bytes"
	"cmp"
	"flag"
	"fmt"
	"maps"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
)

var modelSeed = flag.Uint64("seed", 1, "seed of the model test")

// box is an Object whose every change the race detector sees.
type box struct{ data []byte }

func (b *box) Size() int64       { return int64(len(b.data)) }
func (b *box) Clone() Object     { return &box{bytes.Clone(b.data)} }
func (b *box) Encode(e *Encoder) { e.Bytes(b.data) }

func decodeBox(_ Type, d *Decoder) (Object, error) { return &box{d.Bytes()}, d.Err() }

// fact is a key and its entry in a form that shares no memory and can be compared.
type fact struct {
	key, value, channel string
	typ                 Type
	boxed, announced    bool
	deadline, field     Deadline
	size                int64
}

func factOf(key []byte, e Entry) fact {
	f := fact{
		key: string(key), value: string(e.Packed), channel: string(e.Channel), typ: e.Type,
		announced: e.Channel != nil, deadline: e.Deadline, field: e.FieldDeadline, size: e.Size(key),
	}
	if e.Object != nil {
		f.boxed, f.value = true, string(e.Object.(*box).data)
	}
	return f
}

func (f fact) due() Deadline { return Entry{Deadline: f.deadline, FieldDeadline: f.field}.Due() }

// model applies random operations to a keyspace and to plain maps.
type model struct {
	t     *testing.T
	rng   *rand.Rand
	k     *Keyspace
	facts [Databases]map[string]fact
	hints [Databases]map[string]uint32
	// universe is the number of distinct keys, and dbs that of the databases in use.
	universe, dbs int
	noise         []byte
	readers       sync.WaitGroup
	// gates holds back the readers of views.
	gates []chan struct{}
	// walks are the views that are read in step with the writes.
	walks []*walk
	forks []forked
}

func newModel(t *testing.T, seed, hashMask uint64, universe int) *model {
	m := &model{t: t, rng: rand.New(rand.NewPCG(seed, 0)), k: New(seed), universe: universe, dbs: 2}
	m.k.hashMask = hashMask
	for db := range Databases {
		m.facts[db], m.hints[db] = map[string]fact{}, map[string]uint32{}
	}
	for range 8192 {
		m.noise = append(m.noise, byte(m.rng.Uint32()))
	}
	return m
}

func (m *model) oneIn(n int) bool { return m.rng.IntN(n) == 0 }

func (m *model) bytes(n int) []byte { return m.noise[m.rng.IntN(len(m.noise)-n):][:n] }

func (m *model) key() []byte {
	switch n := m.rng.IntN(m.universe); {
	case n == 0:
		return nil
	case n%101 == 0:
		return fmt.Appendf(nil, "%0*d", 470+n%60, n)
	default:
		return fmt.Appendf(nil, "key:%d", n)
	}
}

func (m *model) deadline() Deadline {
	switch m.rng.IntN(20) {
	case 0:
		return []Deadline{1<<48 - 1, 1 << 48, math.MaxInt64}[m.rng.IntN(3)]
	case 1, 2, 3:
		return 500
	case 4, 5, 6, 7, 8:
		return 0
	}
	return Deadline(1 + m.rng.IntN(1000))
}

func (m *model) entry() Entry {
	e := Entry{Type: Type(1 + m.rng.IntN(6)), Deadline: m.deadline()}
	switch m.rng.IntN(20) {
	case 0:
		e.Object = &box{bytes.Clone(m.bytes(m.rng.IntN(50)))}
	case 1:
		e.Packed = m.bytes(450 + m.rng.IntN(300))
	default:
		e.Packed = m.bytes(m.rng.IntN(24))
	}
	if m.oneIn(10) {
		e.FieldDeadline = m.deadline()
	}
	if m.oneIn(20) {
		e.Channel = m.bytes([]int{0, 5, 9, 600}[m.rng.IntN(4)])
	}
	return e
}

func (m *model) put(db int, key []byte, e Entry) {
	f := factOf(key, e)
	if _, exists := m.facts[db][f.key]; !exists {
		m.hints[db][f.key] = m.rng.Uint32()
		m.k.SetFreshHint(m.hints[db][f.key])
	}
	m.facts[db][f.key] = f
	m.k.DB(db).Put(key, e)
}

func (m *model) delete(db int, key []byte) {
	_, want := m.facts[db][string(key)]
	delete(m.facts[db], string(key))
	if got := m.k.DB(db).Delete(key); got != want {
		m.t.Fatalf("Delete(%q) = %v, want %v", key, got, want)
	}
}

func (m *model) get(db int, key []byte) (Entry, bool) {
	e, found := m.k.DB(db).Get(key)
	want, exists := m.facts[db][string(key)]
	if found != exists || found && factOf(key, e) != want {
		m.t.Fatalf("Get(%q) = %+v, %v; want %+v, %v", key, factOf(key, e), found, want, exists)
	}
	if hint, ok := m.k.DB(db).Hint(key); ok != exists || ok && hint != m.hints[db][string(key)] {
		m.t.Fatalf("Hint(%q) = %d, %v; want %d", key, hint, ok, m.hints[db][string(key)])
	}
	return e, found
}

// step does one operation. Of every hundred, about puts store a fresh entry.
func (m *model) step(puts int) {
	m.k.Recycle()
	db, key := m.rng.IntN(m.dbs), m.key()
	e, found := m.get(db, key)
	switch n := m.rng.IntN(100); {
	case n < puts:
		m.put(db, key, m.entry())
	case n < 75 || !found:
		m.delete(db, key)
	case n < 80:
		e.Deadline = m.deadline()
		m.put(db, key, e)
	case n < 85:
		// Every argument aliases the storage that is being overwritten.
		if e.Object == nil && m.oneIn(2) {
			e.Packed, e.Channel = e.Channel, e.Packed
		}
		e.Packed = e.Packed[min(len(e.Packed), m.rng.IntN(3)):]
		m.put(db, key, e)
	case n < 89:
		m.k.DB(db).UpdateHint(key, func(old uint32) uint32 { return old + 7 })
		m.hints[db][string(key)] += 7
	case n < 91:
		m.move(db, key, e)
	default:
		m.editAndMove(db, key)
	}
}

func (m *model) editAndMove(db int, key []byte) {
	e, _ := m.k.DB(db).Mutable(key)
	if b, ok := e.Object.(*box); ok {
		b.data = append(b.data, 1)
		b.data[0]++
	}
	toDB, to := m.rng.IntN(m.dbs), m.key()
	if m.oneIn(2) || toDB == db && bytes.Equal(to, key) {
		m.put(db, key, e)
		return
	}
	m.put(toDB, to, e)
	m.delete(db, key)
}

// move gives a key's Object to another key without asking for a mutable one.
func (m *model) move(db int, key []byte, e Entry) {
	if to := m.key(); !bytes.Equal(to, key) {
		m.put(db, to, e)
		m.delete(db, key)
	}
}

func (m *model) sorted(facts map[string]fact) []fact {
	type hashed struct {
		hash uint64
		key  string
	}
	var order []hashed
	for key := range facts {
		order = append(order, hashed{m.k.hash([]byte(key)), key})
	}
	slices.SortFunc(order, func(a, b hashed) int {
		return cmp.Or(cmp.Compare(a.hash, b.hash), cmp.Compare(a.key, b.key))
	})
	list := make([]fact, len(order))
	for i, h := range order {
		list[i] = facts[h.key]
	}
	return list
}

// openView freezes the keyspace and starts a reader, which stalls part of the way through until
// its gate is opened.
func (m *model) openView() {
	want := m.everything()
	v, gate := m.k.Freeze(), make(chan struct{})
	m.gates = append(m.gates, gate)
	stall, firstDB := m.rng.IntN(len(want)+1), len(m.facts[0])
	m.readers.Go(func() {
		i := 0
		err := v.Each(func(db int, key []byte, e Entry) error {
			if i == stall {
				<-gate
			}
			if i >= len(want) || factOf(key, e) != want[i] || (db == 0) != (i < firstDB) {
				return fmt.Errorf("key %d is %+v in database %d", i, factOf(key, e), db)
			}
			i++
			return nil
		})
		if err != nil || i != len(want) || v.Len(0) != firstDB {
			m.t.Errorf("view gave %d of %d keys: %v", i, len(want), err)
		}
	})
}

func (m *model) openGate() {
	if len(m.gates) > 0 {
		i := m.rng.IntN(len(m.gates))
		close(m.gates[i])
		m.gates = slices.Delete(m.gates, i, i+1)
	}
}

func (m *model) closeViews() {
	for len(m.gates) > 0 {
		m.openGate()
	}
	m.readers.Wait()
	for len(m.walks) > 0 {
		m.advanceWalk(math.MaxInt)
	}
	for len(m.forks) > 0 {
		m.closeFork()
	}
}

func (m *model) check() {
	var used int64
	var next Deadline
	for db := range m.dbs {
		d, want := m.k.DB(db), m.sorted(m.facts[db])
		volatile, sum := 0, new(big.Int)
		for _, f := range want {
			used += f.size
			next = earlier(next, f.due())
			if f.deadline != 0 {
				volatile++
				sum.Add(sum, big.NewInt(int64(f.deadline)))
			}
		}
		mean := Deadline(sum.Div(sum, big.NewInt(int64(max(volatile, 1)))).Int64())
		if d.Len() != len(want) || d.Volatile() != volatile || d.MeanDeadline() != mean {
			m.t.Fatalf("Len, Volatile, MeanDeadline = %d, %d, %d; want %d, %d, %d",
				d.Len(), d.Volatile(), d.MeanDeadline(), len(want), volatile, mean)
		}
		m.checkScan(d.Scan, want)
		want = slices.DeleteFunc(want, func(f fact) bool { return f.due() == 0 })
		m.checkScan(d.ScanVolatile, want)
		m.checkDue(db, want, Millis(m.rng.IntN(1100)))
	}
	if m.k.Used() != used || m.k.NextDue() != next {
		m.t.Fatalf("Used, NextDue = %d, %d; want %d, %d", m.k.Used(), m.k.NextDue(), used, next)
	}
}

// checkScan works out each page and each cursor from the content alone.
func (m *model) checkScan(scan func(uint64, int, func([]byte, Entry)) uint64, want []fact) {
	cursorOf := func(i int) uint64 {
		if i == len(want) {
			return 0
		}
		return m.k.hash([]byte(want[i].key)) >> cursorShift
	}
	for cursor, i := uint64(0), 0; ; {
		count := 1 + m.rng.IntN(100)
		end := min(i+count, len(want))
		for end < len(want) && cursorOf(end) == cursorOf(end-1) {
			end++
		}
		var got []fact
		cursor = scan(cursor, count, func(key []byte, e Entry) { got = append(got, factOf(key, e)) })
		if !slices.Equal(got, want[i:end]) || cursor != cursorOf(end) || cursor >= CursorLimit {
			m.t.Fatalf("scan from key %d: %d keys, cursor %d; want %d, %d", i, len(got), cursor, end-i, cursorOf(end))
		}
		i = end
		if cursor == 0 {
			return
		}
	}
}

func (m *model) checkDue(db int, volatile []fact, now Millis) {
	d, want := m.k.DB(db), map[string]fact{}
	var next [Shards]Deadline
	for _, f := range volatile {
		partition := m.k.Shard([]byte(f.key))
		next[partition] = earlier(next[partition], f.due())
		if f.due().Passed(now) {
			want[f.key] = f
		}
	}
	got, visits := map[string]fact{}, 0
	for partition := range Shards {
		var last Deadline
		d.Due(partition, now, func(key []byte, e Entry) bool {
			if e.Due() < last || m.k.Shard(key) != partition {
				m.t.Fatalf("partition %d: %q, due at %d, came after %d", partition, key, e.Due(), last)
			}
			last, got[string(key)] = e.Due(), factOf(key, e)
			visits++
			return true
		})
		if d.NextDue(partition) != next[partition] {
			m.t.Fatalf("NextDue(%d) = %d, want %d", partition, d.NextDue(partition), next[partition])
		}
	}
	if !maps.Equal(got, want) || visits != len(want) || d.CountDue(now) != len(want) {
		m.t.Fatalf("Due visited %d and CountDue = %d, want %d", visits, d.CountDue(now), len(want))
	}
}

// reload carries on with a keyspace loaded from a snapshot, which must save the same bytes.
func (m *model) reload() {
	m.closeViews()
	if n := m.k.Copied(); n != 0 {
		m.t.Fatalf("Copied = %d with no view open", n)
	}
	saved, loaded := save(m.t, m.k), New(m.k.Seed())
	loaded.hashMask = m.k.hashMask
	if err := loaded.load(NewDecoder(bytes.NewReader(saved)), decodeBox); err != nil {
		m.t.Fatal(err)
	}
	if !bytes.Equal(save(m.t, loaded), saved) {
		m.t.Fatal("the loaded keyspace saves different bytes")
	}
	m.k = loaded
	for _, hints := range m.hints {
		clear(hints)
	}
}

func save(t testing.TB, k *Keyspace) []byte {
	var buf bytes.Buffer
	if err := k.Freeze().Save(NewEncoder(&buf)); err != nil {
		t.Fatal(err)
	}
	return buf.Bytes()
}

func (m *model) run(steps, puts int) {
	for range steps {
		m.step(puts)
		m.advanceWalk(m.rng.IntN(2 + 8*m.universe/steps))
		switch m.rng.IntN(steps) {
		case 0, 1:
			m.openView()
		case 2, 3, 4, 5:
			m.openGate()
		case 6:
			m.k.Swap(0, 1)
			m.facts[0], m.facts[1] = m.facts[1], m.facts[0]
			m.hints[0], m.hints[1] = m.hints[1], m.hints[0]
		case 7:
			m.check()
		case 8:
			m.openWalk()
		case 9:
			m.openFork()
		case 10, 11:
			m.closeFork()
		}
	}
	m.check()
}

func TestModel(t *testing.T) {
	for _, c := range []struct {
		name     string
		hashMask uint64
		universe int
	}{
		{"a few hot keys", math.MaxUint64, 30},
		{"all partitions", math.MaxUint64, 3000},
		{"many segments in the first partition", math.MaxUint64 >> partitionBits, 6000},
		{"many segments in two partitions", math.MaxUint64 &^ (7 << partitionShift), 6000},
		{"shared cursors", 1<<(cursorShift+4) - 1, 2000},
		{"two hashes", 1 << 40, 1800},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Logf("-seed %d", *modelSeed)
			m := newModel(t, *modelSeed, c.hashMask, c.universe)
			defer m.closeViews()
			steps := max(4*c.universe, 5000)
			m.run(steps, 70)
			m.openWalk() // segments merge under it
			m.run(2*steps, 0)
			m.openWalk() // segments split under it
			m.run(steps, 70)
			m.reload()
			m.run(steps, 40)
			m.openView()
			m.openWalk()
			m.advanceWalk(len(m.facts[0]) + len(m.facts[1])/2)
			m.k.DB(1).Flush()
			clear(m.facts[1])
			m.run(steps/2, 20)
			m.reload()
		})
	}
}
