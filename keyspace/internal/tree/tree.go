// Package tree is the B+ tree inside large hashes, sets and sorted sets.
//
// The keyspace uses tidwall/btree wherever that will do. It will not do here: it cannot give an
// item's rank, which ZRANK needs, and it compares through a function where this tree compares
// numbers in place. BenchmarkAgainstLibrary measures the difference.
package tree

import "sync/atomic"

// owners numbers the trees, from one.
var owners atomic.Uint64

// Item is a value under a key. Items are sorted by Order, and by Key where that is equal.
type Item[V any] struct {
	Value V // first, where an empty struct takes no padding
	Order uint64
	Key   string
}

// Tree is a sorted collection of items whose branches count the items below them. A rank therefore
// takes logarithmic time, and depends on the content alone.
//
// Each node bears the number of the one tree that may change it in place. CloneTo gives both trees
// new numbers, after which each copies the nodes that it touches. Values are copied by assignment:
// whatever they point to is shared with clones and must not change.
type Tree[V any] struct {
	root *node[V]
	len  int
	// hashed says that orders are spread evenly, so that a search can guess where to start.
	hashed bool
	// owner is atomic because CloneTo changes it, and to its callers cloning is a read.
	owner atomic.Uint64
}

// Init makes the tree empty. Set hashed if its orders will be hashes.
func (t *Tree[V]) Init(hashed bool) {
	t.root, t.len, t.hashed = new(node[V]), 0, hashed
	t.owner.Store(owners.Add(1))
}

// CloneTo makes clone a copy of t, in constant time. Another goroutine may be reading t.
func (t *Tree[V]) CloneTo(clone *Tree[V]) {
	clone.root, clone.len, clone.hashed = t.root, t.len, t.hashed
	clone.owner.Store(owners.Add(1))
	t.owner.Store(owners.Add(1))
}

// Len returns the number of items.
func (t *Tree[V]) Len() int { return t.len }

func (t *Tree[V]) probe(order uint64, key []byte) probe {
	return probe{order: order, key: key, hashed: t.hashed, hi: ^uint64(0)}
}

// Get returns the item, which must not be changed, or nil.
func (t *Tree[V]) Get(order uint64, key []byte) *Item[V] {
	p, n := t.probe(order, key), t.root
	for !n.leaf() {
		n = n.children[n.descend(&p)].node
	}
	if i, found := n.search(&p); found {
		return &n.items[i]
	}
	return nil
}

// Put finds an item or makes room for it. The caller gives an added item its Key, equal to key, and
// so decides whose bytes it shares. The item may be written until the next Put, Delete or CloneTo.
func (t *Tree[V]) Put(order uint64, key []byte) (it *Item[V], added bool) {
	owner := t.owner.Load()
	if t.root.full() {
		t.root = &node[V]{owner: owner, items: make([]Item[V], 1), children: []child[V]{{t.root, t.len}}}
	}
	t.root = t.root.own(owner)
	p := t.probe(order, key)
	it, added = t.root.put(&p)
	if added {
		t.len++
	}
	return it, added
}

// Delete removes an item and returns the value that it had.
func (t *Tree[V]) Delete(order uint64, key []byte) (old V, found bool) {
	t.root = t.root.own(t.owner.Load())
	p := t.probe(order, key)
	old, found = t.root.remove(&p)
	if found {
		t.len--
	}
	for len(t.root.children) == 1 {
		t.root = t.root.children[0].node
	}
	return old, found
}

// Rank counts the items that come before the given one, and reports whether that is there.
func (t *Tree[V]) Rank(order uint64, key []byte) (rank int, found bool) {
	p, n := t.probe(order, key), t.root
	for !n.leaf() {
		i := n.descend(&p)
		for _, c := range n.children[:i] {
			rank += c.count
		}
		n = n.children[i].node
	}
	i, found := n.search(&p)
	return rank + i, found
}

// At returns the item with the rank, which must be from 0 to Len-1. It must not be changed.
func (t *Tree[V]) At(rank int) *Item[V] {
	n := t.root
	for !n.leaf() {
		i := 0
		for ; rank >= n.children[i].count; i++ {
			rank -= n.children[i].count
		}
		n = n.children[i].node
	}
	return &n.items[rank]
}

// Walk yields the items of ranks from up to to, or the same ones last first, until yield returns
// false. It must change neither the items nor the tree.
func (t *Tree[V]) Walk(from, to int, backward bool, yield func(*Item[V]) bool) {
	if from < to {
		t.root.walk(from, to, t.len, backward, yield)
	}
}
