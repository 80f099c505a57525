package sizes

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/mayfly/mayfly/keyspace"
)

// data is a keyspace, and its exact figures.
type data struct {
	keys     *keyspace.Keyspace
	families map[string]*Usage
	all      []Key
}

func (d *data) put(db int, family, name string, size int, deadline keyspace.Deadline) {
	e := keyspace.Entry{Type: keyspace.String, Packed: make([]byte, size), Deadline: deadline}
	d.keys.DB(db).Put([]byte(name), e)
	key := Key{db, []byte(name), "string", e.Size([]byte(name)), deadline}
	family = fmt.Sprint(db, " ", family)
	d.families[family] = cmp.Or(d.families[family], &Usage{})
	d.families[family].Add(key.usage())
	d.all = append(d.all, key)
}

// zipfData draws each key's family and size from Zipf distributions. A tenth of the keys have a prefix to
// themselves, which overflows the table of families, and a few are huge.
func zipfData(n int) (*data, *Survey) {
	d := &data{keys: keyspace.New(1), families: map[string]*Usage{}}
	random := rand.New(rand.NewPCG(1, 2))
	family, size := rand.NewZipf(random, 1.3, 1, 25), rand.NewZipf(random, 1.8, 20, 2000)
	for i := range n {
		name := string(rune('a' + family.Uint64()))
		if i%10 == 0 {
			name = fmt.Sprintf("%c%c%c%c", 'a'+random.IntN(26), 'a'+random.IntN(26), 'a'+random.IntN(26), 'a'+i%26)
		}
		d.put(i%7/6, name+":*", fmt.Sprint(name, ":", i), int(size.Uint64()), keyspace.Deadline(random.IntN(3)))
	}
	for i := range 3 {
		d.put(0, "c:*", fmt.Sprint("c:huge", i), (i+1)<<20, 0)
	}
	slices.SortStableFunc(d.all, func(a, b Key) int { return cmp.Compare(b.Bytes, a.Bytes) })
	return d, New(Source{Inspect: func(fn func(*keyspace.Keyspace, keyspace.Millis)) bool {
		fn(d.keys, 0)
		return true
	}})
}

func unpaced(int) bool { return true }

// compare checks each family that has at least a twentieth of the keys.
func (d *data) compare(t *testing.T, r *Report, tolerance float64) {
	t.Helper()
	compared := 0
	for name, want := range d.families {
		if want.Keys < int64(len(d.all)/20) {
			continue
		}
		compared++
		i := slices.IndexFunc(r.Families, func(f Family) bool { return fmt.Sprint(f.DB, " ", f.Prefix) == name })
		if i < 0 {
			t.Fatalf("%s is missing", name)
		}
		got := r.Families[i].Usage
		pairs := [][2]int64{{got.Keys, want.Keys}, {got.Bytes, want.Bytes}, {got.KeysNoTTL, want.KeysNoTTL}}
		for _, pair := range pairs {
			if math.Abs(float64(pair[0]-pair[1])) > tolerance*float64(pair[1]) {
				t.Errorf("%s: got %+v, want %+v", name, got, *want)
			}
		}
	}
	if compared < 3 {
		t.Errorf("compared only %d families", compared)
	}
	if r.Total.Keys != int64(len(d.all)) {
		t.Errorf("got %d keys of %d", r.Total.Keys, len(d.all))
	}
	for i, key := range r.Largest {
		if key.Bytes != d.all[i].Bytes {
			t.Fatalf("large key %d has %d bytes, want %d", i, key.Bytes, d.all[i].Bytes)
		}
	}
}

func TestFewKeysAreCountedExactly(t *testing.T) {
	d, s := zipfData(5000)
	for range 2 { // the second round starts with the largest keys known
		r := s.round(roundKeys, unpaced)
		d.compare(t, r, 0)
		if r.Estimated || r.Total.Bytes != d.keys.Used() || len(r.Largest) != LargestKept {
			t.Errorf("got %+v of %d bytes, estimated: %v", r.Total, d.keys.Used(), r.Estimated)
		}
	}
	d.keys.DB(0).Delete([]byte("c:huge2"))
	if largest := s.round(roundKeys, unpaced).Largest[0]; string(largest.Name) != "c:huge1" {
		t.Errorf("the largest key is %s", largest.Name)
	}
}

func TestSamplesOfZipfDataAreNearTheTruth(t *testing.T) {
	const keys, budget = 300_000, 60_000
	d, s := zipfData(keys)
	if r := s.round(budget, unpaced); !r.Estimated || r.Searched > budget+budget/100 {
		t.Errorf("the first round searched %d keys, estimated: %v", r.Searched, r.Estimated)
	}
	for range keys / budget {
		s.round(budget, unpaced)
	}
	// Now that the huge keys are known, it must not matter whether a sample has them.
	for range keys / budget {
		d.compare(t, s.round(budget, unpaced), 0.1)
	}
}

func TestRoundEndsWhenTheDataGoes(t *testing.T) {
	d, s := zipfData(5000)
	flushing := func(keys int) bool {
		if keys > stepKeys+1 {
			t.Errorf("a step read %d keys", keys)
		}
		d.keys.DB(0).Flush()
		return true
	}
	if s.round(3000, flushing) == nil {
		t.Error("no report")
	}
}
