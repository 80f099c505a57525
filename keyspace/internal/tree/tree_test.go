package tree

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/tidwall/btree"
)

type entry = Item[struct{}]

func compare(a, b entry) int { return cmp.Or(cmp.Compare(a.Order, b.Order), cmp.Compare(a.Key, b.Key)) }

func put(t *Tree[struct{}], e entry) bool {
	it, added := t.Put(e.Order, []byte(e.Key))
	it.Key = e.Key
	return added
}

// measure checks the balance and the counts on which the logarithmic costs rest.
func measure(t *testing.T, n *node[struct{}]) (depth, count int) {
	if len(n.items) > maxItems {
		t.Fatalf("a node has %d items", len(n.items))
	}
	if n.leaf() {
		return 1, len(n.items)
	}
	for i, c := range n.children {
		childDepth, childCount := measure(t, c.node)
		if childCount == 0 || childCount != c.count || i > 0 && childDepth != depth {
			t.Fatalf("child %d has depth %d and %d items, but counts %d", i, childDepth, childCount, c.count)
		}
		depth, count = childDepth, count+childCount
	}
	return depth + 1, count
}

func check(t *testing.T, tree *Tree[struct{}], want []entry) {
	t.Helper()
	var backward []entry
	tree.Walk(0, tree.Len(), true, func(it *entry) bool {
		backward = append(backward, *it)
		return true
	})
	slices.Reverse(backward)
	if !slices.Equal(backward, want) {
		t.Fatalf("a walk gave %d items, or the wrong ones; want %d", len(backward), len(want))
	}
	for i, e := range want {
		rank, found := tree.Rank(e.Order, []byte(e.Key))
		if rank != i || !found || *tree.At(i) != e || *tree.Get(e.Order, []byte(e.Key)) != e {
			t.Fatalf("item %d, %v, has rank %d", i, e, rank)
		}
	}
}

func TestGrowsAndShrinksInBalance(t *testing.T) {
	for _, hashed := range []bool{false, true} {
		var tree, clone Tree[struct{}]
		tree.Init(hashed)
		random := rand.New(rand.NewPCG(1, 2))
		var all []entry
		for i := range 20_000 {
			e := entry{Order: random.Uint64N(3000) << 52, Key: strconv.Itoa(i)}
			all = append(all, e)
			if !put(&tree, e) || put(&tree, e) {
				t.Fatalf("%v was not added exactly once", e)
			}
		}
		tree.CloneTo(&clone)
		for _, step := range []struct{ keep, depth int }{{20_000, 3}, {500, 2}, {10, 1}} {
			for _, e := range all[step.keep:] {
				tree.Delete(e.Order, []byte(e.Key))
			}
			if depth, _ := measure(t, tree.root); depth != step.depth {
				t.Errorf("%d items lie %d deep, want %d", step.keep, depth, step.depth)
			}
			check(t, &tree, slices.SortedFunc(slices.Values(all[:step.keep]), compare))
		}
		check(t, &clone, slices.SortedFunc(slices.Values(all), compare))
	}
}

// BenchmarkAgainstLibrary shows what this tree gains over tidwall/btree, with 300,000 items.
func BenchmarkAgainstLibrary(b *testing.B) {
	var ours Tree[struct{}]
	ours.Init(true)
	less := func(a, b entry) bool { return a.Order < b.Order || a.Order == b.Order && a.Key < b.Key }
	library := btree.NewBTreeGOptions(less, btree.Options{NoLocks: true})
	random := rand.New(rand.NewPCG(1, 2))
	items := make([]entry, 300_000)
	for i := range items {
		items[i] = entry{Order: random.Uint64(), Key: strconv.Itoa(i)}
		put(&ours, items[i])
		library.Set(items[i])
	}
	run := func(name string, op func(entry)) {
		b.Run(name, func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				op(items[i%len(items)])
			}
		})
	}
	run("get/ours", func(e entry) { ours.Get(e.Order, []byte(e.Key)) })
	run("get/library", func(e entry) { library.Get(e) })
	run("replace/ours", func(e entry) {
		ours.Delete(e.Order, []byte(e.Key))
		put(&ours, e)
	})
	run("replace/library", func(e entry) {
		library.Delete(e)
		library.Set(e)
	})
	run("rank/ours", func(e entry) { ours.Rank(e.Order, []byte(e.Key)) })
	run("rank/library", func(e entry) {
		for lo, hi := 0, library.Len(); lo < hi; {
			mid := (lo + hi) / 2
			if at, _ := library.GetAt(mid); less(at, e) {
				lo = mid + 1
			} else {
				hi = mid
			}
		}
	})
}
