// Package dict is the dictionary inside large hashes, sets and sorted sets.
package dict

import (
	"sync/atomic"
	"unsafe"

	"github.com/zeebo/xxh3"
)

// A cursor is the top 53 bits of a hash, which a client can hold in a double.
const cursorShift = 64 - 53

// owners numbers the dictionaries, from one.
var owners atomic.Uint64

// Dict maps byte strings to values, in (seeded hash, key) order.
//
// It is a B+ tree whose branches count the keys below them, so a key's rank and a scan's cursor
// depend on the content and the seed alone, and colliding hashes cannot unbalance it. Each node
// bears the number of the one dictionary that may change it in place. Clone gives both new
// numbers, after which each copies the nodes that it touches. Values are copied by assignment:
// whatever they point to is shared with clones and must not change.
type Dict[V any] struct {
	root *node[V]
	len  int
	seed uint64
	// hashMask is all ones, except in tests that need hashes to collide.
	hashMask uint64
	// owner is atomic because Clone changes it, and to its callers Clone is a read.
	owner atomic.Uint64
}

// New returns an empty dictionary whose keys are hashed, and so ordered, by seed.
func New[V any](seed uint64) *Dict[V] {
	d := &Dict[V]{root: new(node[V]), seed: seed, hashMask: ^uint64(0)}
	d.owner.Store(owners.Add(1))
	return d
}

// Clone returns a copy in constant time. Another goroutine may be reading d.
func (d *Dict[V]) Clone() *Dict[V] {
	c := &Dict[V]{root: d.root, len: d.len, seed: d.seed, hashMask: d.hashMask}
	c.owner.Store(owners.Add(1))
	d.owner.Store(owners.Add(1))
	return c
}

// Len returns the number of keys.
func (d *Dict[V]) Len() int { return d.len }

// Seed returns the hash seed.
func (d *Dict[V]) Seed() uint64 { return d.seed }

// Bytes returns the bytes of a key without copying them. They must not be changed.
func Bytes(key string) []byte { return unsafe.Slice(unsafe.StringData(key), len(key)) }

func (d *Dict[V]) probe(key []byte) probe {
	return probe{hash: xxh3.HashSeed(key, d.seed) & d.hashMask, key: key, hi: d.hashMask}
}

// Get returns the value under key.
func (d *Dict[V]) Get(key []byte) (value V, found bool) {
	p, n := d.probe(key), d.root
	for !n.leaf() {
		n = n.children[n.descend(&p)].node
	}
	if i, found := n.search(&p); found {
		return n.items[i].value, true
	}
	return value, false
}

// Put adds a copy of key with the zero value, unless the key is there. It returns the dictionary's
// own copy of the key, and the place of its value, which may be written until the next Put, Set,
// Delete or Clone.
func (d *Dict[V]) Put(key []byte) (stored string, value *V, added bool) {
	owner := d.owner.Load()
	if d.root.full() {
		d.root = &node[V]{owner: owner, items: make([]item[V], 1), children: []child[V]{{d.root, d.len}}}
	}
	d.root = d.root.own(owner)
	p := d.probe(key)
	it, added := d.root.put(&p)
	if added {
		d.len++
	}
	return it.key, &it.value, added
}

// Set stores value under a copy of key, and reports whether the key is new.
func (d *Dict[V]) Set(key []byte, value V) (added bool) {
	_, place, added := d.Put(key)
	*place = value
	return added
}

// Delete removes key and returns the value that it had.
func (d *Dict[V]) Delete(key []byte) (old V, found bool) {
	d.root = d.root.own(d.owner.Load())
	p := d.probe(key)
	old, found = d.root.remove(&p)
	if found {
		d.len--
	}
	for len(d.root.children) == 1 {
		d.root = d.root.children[0].node
	}
	return old, found
}

// At returns the key and value with the rank, which must be from 0 to Len-1.
func (d *Dict[V]) At(rank int) (key string, value V) {
	n := d.root
	for !n.leaf() {
		i := 0
		for ; rank >= n.children[i].count; i++ {
			rank -= n.children[i].count
		}
		n = n.children[i].node
	}
	return n.items[rank].key, n.items[rank].value
}

// All yields every key and value in order. The loop must not change d.
func (d *Dict[V]) All(yield func(key string, value V) bool) {
	d.root.walk(0, func(it *item[V]) bool { return yield(it.key, it.value) })
}

// Scan visits keys in order from cursor, which is zero at the start. It stops once it has visited
// count keys (at least one) and every key that shares the last one's cursor. It returns the cursor
// of the next key, which is below 2^53, or zero if there is none. fn must not change d.
func (d *Dict[V]) Scan(cursor uint64, count int, fn func(key string, value V)) (next uint64) {
	if cursor>>(64-cursorShift) != 0 {
		return 0
	}
	count = max(count, 1)
	var last uint64
	d.root.walk(cursor<<cursorShift, func(it *item[V]) bool {
		at := it.hash >> cursorShift
		if count <= 0 && at != last {
			next = at
			return false
		}
		count, last = count-1, at
		fn(it.key, it.value)
		return true
	})
	return next
}
