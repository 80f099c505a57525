package list

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/keyspace"
)

// twin is a list and the slice that it should equal.
type twin struct {
	entry keyspace.Entry
	want  []string
}

func (w *twin) clone() *twin {
	c := &twin{w.entry, slices.Clone(w.want)}
	if c.entry.Object != nil {
		c.entry.Object = c.entry.Object.Clone()
	}
	return c
}

func (w *twin) change(r *rand.Rand, limit Limit, burst int, element func() string) {
	ed := Edit(w.entry, limit)
	defer ed.Close()
	n := len(w.want)
	from := r.IntN(n + 1)
	to := min(n, from+r.IntN(1+[]int{2, 2, burst, n}[r.IntN(4)]))
	switch r.IntN(8) {
	case 0, 1, 2, 3:
		at, added := []int{0, n, from}[r.IntN(3)], make([]string, r.IntN(burst))
		for i := range added {
			added[i] = element()
			if at == 0 {
				ed.Insert(0, []byte(added[i]))
			} else {
				ed.Insert(at+i, []byte(added[i]))
			}
		}
		if at == 0 {
			slices.Reverse(added)
		}
		w.want = slices.Insert(w.want, at, added...)
	case 4:
		from, to = 0, to-from
		if r.IntN(2) == 0 {
			from, to = n-to, n
		}
		fallthrough
	case 5:
		ed.Cut(from, to)
		w.want = slices.Delete(w.want, from, to)
	default:
		victim := element()
		ed.Remove(from, to, []byte(victim))
		kept := slices.DeleteFunc(slices.Clone(w.want[from:to]), func(s string) bool { return s == victim })
		w.want = slices.Replace(w.want, from, to, kept...)
	}
	w.entry = ed.Entry()
	w.entry.Packed = bytes.Clone(w.entry.Packed)
}

func (w *twin) check(t *testing.T, r *rand.Rand) {
	t.Helper()
	l, n := Of(w.entry), len(w.want)
	if l.Len() != n {
		t.Fatalf("length %d, want %d", l.Len(), n)
	}
	from := r.IntN(n + 1)
	for _, span := range [][2]int{{0, n}, {from, from + r.IntN(n-from+1)}} {
		backward, want, i := r.IntN(2) == 0, slices.Clone(w.want[span[0]:span[1]]), 0
		if backward {
			slices.Reverse(want)
		}
		for element := range l.Range(span[0], span[1], backward) {
			i++
			if i > len(want) || string(element) != want[i-1] {
				t.Fatalf("range %v, backward %v, differs at %d", span, backward, i-1)
			}
		}
		if i != len(want) {
			t.Fatalf("range %v gave %d elements", span, i)
		}
	}
	if from < n && string(l.At(from)) != w.want[from] {
		t.Fatalf("element %d differs", from)
	}
}

func encode(t *testing.T, o keyspace.Object) []byte {
	var b bytes.Buffer
	e := keyspace.NewEncoder(&b)
	o.Encode(e)
	if err := e.Flush(); err != nil {
		t.Fatal(err)
	}
	return b.Bytes()
}

func (w *twin) reload(t *testing.T) {
	old := w.entry.Object
	loaded, err := Decode(keyspace.NewDecoder(bytes.NewReader(encode(t, old))))
	if err != nil || loaded.Size() != old.Size() {
		t.Fatalf("size %d became %d: %v", old.Size(), loaded.Size(), err)
	}
	w.entry.Object = loaded
}

func TestAgainstASlice(t *testing.T) {
	for i, c := range []struct {
		limit                      Limit
		burst, longest, leastPages int
	}{{4, 4, 200, 1}, {-2, 40, 300, 1}, {-5, 8, 20000, 1}, {0, 200, 6000, 3}, {-1, 3000, 2, 1}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			r := rand.New(rand.NewPCG(uint64(i), 0))
			elements := []string{"", "a", strings.Repeat("b", c.longest/8),
				strings.Repeat("c", c.longest/3), strings.Repeat("d", c.longest)}
			element := func() string { return elements[r.IntN(len(elements))] }
			twins, pages, packed := []*twin{{}, {}, {}}, 0, 0
			for range 500 {
				w := twins[r.IntN(len(twins))]
				w.change(r, c.limit, c.burst, element)
				if large := Of(w.entry).large; large == nil {
					packed++
				} else {
					pages = max(pages, len(large.pages))
					if r.IntN(100) == 0 {
						w.reload(t)
					}
				}
				if r.IntN(10) == 0 {
					twins[r.IntN(len(twins))] = w.clone()
				}
				for _, w := range twins {
					w.check(t, r)
				}
			}
			if pages < c.leastPages || c.limit == 4 && packed == 0 {
				t.Errorf("the test reached only %d pages, and %d packed lists", pages, packed)
			}
		})
	}
}

func TestDecodeRefusesDamage(t *testing.T) {
	for _, input := range []string{"", "\x00", "\x02\x01a", "\xff\xff\xff\xff\x7f\x01a"} {
		if _, err := Decode(keyspace.NewDecoder(strings.NewReader(input))); err == nil {
			t.Errorf("%q was accepted", input)
		}
	}
}
