package dict

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
)

// check compares every way to read d with the model.
func check(t *testing.T, d *Dict[int], model map[string]int) {
	t.Helper()
	want := slices.SortedFunc(maps.Keys(model), func(a, b string) int {
		return cmp.Or(cmp.Compare(d.hash(Bytes(a)), d.hash(Bytes(b))), cmp.Compare(a, b))
	})
	var all, scanned []string
	for key := range d.All {
		all = append(all, key)
	}
	for cursor := uint64(0); ; {
		cursor = d.Scan(cursor, 7, func(key string, _ int) { scanned = append(scanned, key) })
		if cursor >= 1<<53 {
			t.Fatalf("cursor %d does not fit a double", cursor)
		}
		if cursor == 0 {
			break
		}
	}
	if d.Len() != len(want) || !slices.Equal(all, want) || !slices.Equal(scanned, want) {
		t.Fatalf("Len is %d, All gave %d and Scan %d; want %d keys in hash order",
			d.Len(), len(all), len(scanned), len(want))
	}
	for rank, key := range want {
		at, value := d.At(rank)
		got, found := d.Get([]byte(key))
		if at != key || value != model[key] || !found || got != value {
			t.Fatalf("rank %d: At = %q, %d; Get = %d, %v; want %q, %d",
				rank, at, value, got, found, key, model[key])
		}
	}
}

func TestAgainstModelWithClones(t *testing.T) {
	for name, mask := range map[string]uint64{"spread": ^uint64(0), "colliding": 0xf << 60, "equal": 0} {
		t.Run(name, func(t *testing.T) {
			random := rand.New(rand.NewPCG(1, mask))
			d, model := New[int](7), map[string]int{}
			d.hashMask = mask
			var clones []*Dict[int]
			var models []map[string]int
			for step := range 120_000 {
				key := strconv.Itoa(random.IntN(8000))
				old, had := model[key]
				if setsInTen := []int{9, 0, 0, 5}[step/30_000]; random.IntN(10) < setsInTen {
					model[key] = step
					if d.Set([]byte(key), step) == had {
						t.Fatalf("step %d: Set(%q) was wrong about adding it", step, key)
					}
				} else if got, found := d.Delete([]byte(key)); got != old || found != had {
					t.Fatalf("step %d: Delete(%q) = %d, %v; want %d, %v", step, key, got, found, old, had)
				} else {
					delete(model, key)
				}
				if step%9001 == 0 {
					c := d.Clone()
					if step%2 == 0 {
						c, d = d, c
					}
					clones, models = append(clones, c), append(models, maps.Clone(model))
				}
			}
			check(t, d, model)
			for i, c := range clones {
				check(t, c, models[i])
			}
			for key := range model {
				d.Delete([]byte(key))
			}
			check(t, d, nil)
		})
	}
}

func BenchmarkSet(b *testing.B) {
	d, random := New[struct{}](1), rand.New(rand.NewPCG(1, 1))
	var key []byte
	for b.Loop() {
		key = strconv.AppendInt(key[:0], random.Int64N(1_000_000), 10)
		d.Set(key, struct{}{})
	}
}
