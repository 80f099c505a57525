package zset

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/keyspace"
)

type item struct {
	score  float64
	member string
}

// twin is a sorted set and the map that it should equal.
type twin struct {
	entry keyspace.Entry
	want  map[string]float64
}

func (w *twin) clone() *twin {
	c := &twin{w.entry, maps.Clone(w.want)}
	if c.entry.Object != nil {
		c.entry.Object = c.entry.Object.Clone()
	}
	return c
}

func (w *twin) sorted() (items []item) {
	for member, score := range w.want {
		items = append(items, item{score, member})
	}
	slices.SortFunc(items, func(a, b item) int {
		return cmp.Or(cmp.Compare(a.score, b.score), cmp.Compare(a.member, b.member))
	})
	return items
}

func randomScore(r *rand.Rand) float64 {
	kinds := []float64{float64(r.IntN(9) - 4), float64(r.IntN(1000)), r.NormFloat64(), math.Inf(r.IntN(2) - 1)}
	return kinds[r.IntN(4)]
}

func (w *twin) change(t *testing.T, r *rand.Rand, o Options, members int) {
	ed := Edit(w.entry, o)
	defer ed.Close()
	kind := r.IntN(6)
	if kind == 0 {
		items := w.sorted()
		from := r.IntN(len(items)/4 + 1)
		to := from + r.IntN(len(items)-from+1)
		ed.Cut(from, to)
		for _, it := range items[from:to] {
			delete(w.want, it.member)
		}
	}
	for range r.IntN(members) {
		id := r.IntN(members)
		member, score := strconv.Itoa(id)+strings.Repeat("x", id%3*70), randomScore(r)
		old, had := w.want[member]
		if kind < 2 {
			delete(w.want, member)
			if ed.Delete([]byte(member)) != had {
				t.Fatalf("deleting %q did not report %v", member, had)
			}
			continue
		}
		want := Added
		w.want[member] = score
		if had && old == score {
			want = Unchanged
		} else if had {
			want = Updated
		}
		if got := ed.Put([]byte(member), score); got != want {
			t.Fatalf("putting %q reported %d, want %d", member, got, want)
		}
	}
	w.entry = ed.Entry()
	w.entry.Packed = bytes.Clone(w.entry.Packed)
}

func (w *twin) check(t *testing.T, r *rand.Rand) {
	z, items := Of(w.entry), w.sorted()
	from := r.IntN(len(items) + 1)
	for _, span := range [][2]int{{0, z.Len()}, {from, from + r.IntN(len(items)-from+1)}} {
		var got []item
		backward := r.IntN(2) == 0
		for member, score := range z.Range(span[0], span[1], backward) {
			got = append(got, item{score, string(member)})
		}
		if backward {
			slices.Reverse(got)
		}
		if z.Len() != len(items) || !slices.Equal(got, items[span[0]:span[1]]) {
			t.Fatalf("range %v, backward %v, differs", span, backward)
		}
	}
	for rank := from; rank < min(len(items), from+70); rank++ {
		member, score := z.At(rank)
		stored, _ := z.Score(member)
		if (item{score, string(member)}) != items[rank] || stored != score || z.Rank(member, score) != rank {
			t.Fatalf("rank %d has %q, %v, stored as %v with rank %d",
				rank, member, score, stored, z.Rank(member, score))
		}
	}
	bound, below, equal := randomScore(r), 0, 0
	for _, it := range items {
		if it.score < bound {
			below++
		} else if it.score == bound {
			equal++
		}
	}
	if z.ScoreRank(bound, false) != below || z.ScoreRank(bound, true) != below+equal {
		t.Fatalf("the ranks of score %v are not %d and %d", bound, below, below+equal)
	}
	scanned := map[string]float64{}
	for cursor, more := uint64(0), true; more; more = cursor != 0 {
		cursor = z.Scan(cursor, 50, func(member []byte, score float64) { scanned[string(member)] = score })
	}
	if !maps.Equal(scanned, w.want) {
		t.Fatal("a scan differs")
	}
}

// reload gives the tree another shape, which must show in nothing.
func (w *twin) reload(t *testing.T) {
	var b bytes.Buffer
	old, e := w.entry, keyspace.NewEncoder(&b)
	old.Object.Encode(e)
	err := e.Flush()
	if err == nil {
		w.entry.Object, err = Decode(keyspace.NewDecoder(&b))
	}
	if err != nil || w.entry.Object.Size() != old.Object.Size() {
		t.Fatalf("size %d became %d: %v", old.Object.Size(), w.entry.Object.Size(), err)
	}
	for i := range 100 {
		if bound := []byte(strconv.Itoa(i)); Of(old).LexRank(bound, false) != Of(w.entry).LexRank(bound, false) {
			t.Fatalf("the rank of %q depends on the tree's shape", bound)
		}
	}
}

func TestAgainstAMap(t *testing.T) {
	for i, c := range []struct{ entries, members, steps int }{{1000, 200, 300}, {20, 300, 300}, {0, 9000, 40}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			r, wasLarge := rand.New(rand.NewPCG(uint64(i), 0)), false
			twins := []*twin{{want: map[string]float64{}}, {want: map[string]float64{}}}
			for range c.steps {
				w := twins[r.IntN(2)]
				w.change(t, r, Options{Entries: c.entries, Value: 200, Seed: 7}, c.members)
				if l := Of(w.entry).large; l != nil && len(w.want) > 0 {
					wasLarge = true
					if r.IntN(8) == 0 {
						w.reload(t)
					}
				}
				if r.IntN(3) == 0 {
					twins[r.IntN(2)] = w.clone()
				}
				twins[0].check(t, r)
				twins[1].check(t, r)
			}
			if want := c.members > c.entries; wasLarge != want {
				t.Errorf("took the large form: %v, want %v", wasLarge, want)
			}
		})
	}
}

func TestLexRanksOutliveMembersWithOtherScores(t *testing.T) {
	ed := Edit(keyspace.Entry{}, Options{})
	name := func(i int) []byte { return fmt.Appendf(nil, "%04d", i) }
	for i := range 3000 {
		ed.Put(name(i), float64(i%3))
	}
	for i := range 3000 {
		if i%3 != 1 {
			ed.Delete(name(i))
		}
	}
	for i := range 3000 {
		below, notAbove := ed.LexRank(name(i), false), ed.LexRank(name(i), true)
		if below != (i+1)/3 || notAbove != (i+2)/3 {
			t.Fatalf("member %d has the ranks %d and %d", i, below, notAbove)
		}
	}
}

func TestZerosSortTogetherAndKeepTheirSigns(t *testing.T) {
	ed := Edit(keyspace.Entry{}, Options{})
	for member, score := range map[string]float64{"a": 0, "b": math.Copysign(0, -1), "c": 0, "d": -1} {
		ed.Put([]byte(member), score)
	}
	var got []string
	for member, score := range Of(keyspace.Entry{Object: ed.Entry().Object.Clone()}).All() {
		got = append(got, fmt.Sprintf("%s=%v", member, score))
	}
	if want := []string{"d=-1", "a=0", "b=-0", "c=0"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestDecodeRefusesDamage(t *testing.T) {
	const one, nan = "\x01a\x00\x00\x00\x00\x00\x00\xf0\x3f", "\x01a\x01\x00\x00\x00\x00\x00\xf8\x7f"
	for input, valid := range map[string]bool{"\x07\x01" + one: true, "": false, "\x07\x00": false,
		"\x07\x02" + one: false, "\x07\x02" + one + one: false, "\x07\x01" + nan: false} {
		if _, err := Decode(keyspace.NewDecoder(strings.NewReader(input))); (err == nil) != valid {
			t.Errorf("%q gave %v", input, err)
		}
	}
}
