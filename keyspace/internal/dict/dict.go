// Package dict is the dictionary inside large hashes, sets and sorted sets.
package dict

import (
	"unsafe"

	"github.com/zeebo/xxh3"

	"github.com/mayfly/mayfly/keyspace/internal/tree"
	"github.com/mayfly/mayfly/keyspace/meter"
	"github.com/mayfly/mayfly/keyspace/order"
)

// A cursor is the top 53 bits of a hash, which a client can hold in a double.
const cursorShift = 64 - 53

// Dict maps byte strings to values, in (seeded hash, key) order.
//
// It is a tree and not a hash table, so that a key's rank and a scan's cursor depend on the content
// and the seed alone, colliding hashes cannot slow it, and a clone is cheap. Values are copied by
// assignment: whatever they point to is shared with clones and must not change.
type Dict[V any] struct {
	items tree.Tree[V]
	seed  uint64
	// hashMask is all ones, except in tests that need hashes to collide.
	hashMask uint64
}

// New returns an empty dictionary whose keys are hashed, and so ordered, by seed.
func New[V any](seed uint64) *Dict[V] {
	d := &Dict[V]{seed: seed, hashMask: ^uint64(0)}
	d.items.Init(true)
	return d
}

// Clone returns a copy in constant time. Another goroutine may be reading d.
func (d *Dict[V]) Clone() *Dict[V] {
	c := &Dict[V]{seed: d.seed, hashMask: d.hashMask}
	d.items.CloneTo(&c.items)
	return c
}

// Len returns the number of keys.
func (d *Dict[V]) Len() int { return d.items.Len() }

// Seed returns the hash seed.
func (d *Dict[V]) Seed() uint64 { return d.seed }

// Bytes returns the bytes of a key without copying them. They must not be changed.
func Bytes(key string) []byte { return unsafe.Slice(unsafe.StringData(key), len(key)) }

func (d *Dict[V]) hash(key []byte) uint64 { return xxh3.HashSeed(key, d.seed) & d.hashMask }

// Get returns the value under key.
func (d *Dict[V]) Get(key []byte) (value V, found bool) {
	if it := d.items.Get(d.hash(key), key); it != nil {
		return it.Value, true
	}
	return value, false
}

// Put adds a copy of key with the zero value, unless the key is there. It returns the dictionary's
// own copy of the key, and the place of its value, which may be written until the next Put, Set,
// Delete or Clone.
func (d *Dict[V]) Put(key []byte) (stored string, value *V, added bool) {
	it, added := d.items.Put(d.hash(key), key)
	if added {
		it.Key = string(key)
	}
	return it.Key, &it.Value, added
}

// Set stores value under a copy of key, and reports whether the key is new.
func (d *Dict[V]) Set(key []byte, value V) (added bool) {
	_, place, added := d.Put(key)
	*place = value
	return added
}

// Load fills an empty dictionary with the keys, which all differ, and the value of each index.
func (d *Dict[V]) Load(m *meter.Meter, keys []string, value func(index int) V) {
	items := make([]order.Item, len(keys))
	hashes := make([]uint64, len(keys))
	for i, key := range keys {
		hashes[i] = d.hash(Bytes(key))
		items[i] = order.Item{Key: hashes[i], Index: i}
	}
	order.Sort(m, items, func(i int) []byte { return Bytes(keys[i]) })
	d.items.Load(len(items), func(rank int) tree.Item[V] {
		i := items[rank].Index
		return tree.Item[V]{Value: value(i), Order: hashes[i], Key: keys[i]}
	})
}

// FindPrice is the price of Get or Delete.
func (d *Dict[V]) FindPrice(key []byte) meter.Work {
	return meter.Search(d.Len()) + meter.Read(len(key))
}

// PutPrice is the price of Put.
func (d *Dict[V]) PutPrice(key []byte) meter.Work {
	return meter.Search(d.Len()) + meter.Allocation + meter.Copy(len(key))
}

// VisitPrice is the price of handing the next key, with its value's bytes, to a command.
func (d *Dict[V]) VisitPrice(bytes int) meter.Work { return meter.Walk(d.Len()) + meter.Read(bytes) }

// Delete removes key and returns the value that it had.
func (d *Dict[V]) Delete(key []byte) (old V, found bool) { return d.items.Delete(d.hash(key), key) }

// At returns the key and value with the rank, which must be from 0 to Len-1.
func (d *Dict[V]) At(rank int) (key string, value V) {
	it := d.items.At(rank)
	return it.Key, it.Value
}

// All yields every key and value in order. The loop must not change d.
func (d *Dict[V]) All(yield func(key string, value V) bool) {
	d.items.Walk(0, d.Len(), false, func(it *tree.Item[V]) bool { return yield(it.Key, it.Value) })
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
	from, _ := d.items.Rank(cursor<<cursorShift, nil)
	d.items.Walk(from, d.Len(), false, func(it *tree.Item[V]) bool {
		at := it.Order >> cursorShift
		if count <= 0 && at != last {
			next = at
			return false
		}
		count, last = count-1, at
		fn(it.Key, it.Value)
		return true
	})
	return next
}
