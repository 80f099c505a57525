package document

import (
	"hash/maphash"
	"slices"
)

// The seed differs between processes, so nobody can choose names that collide. No result depends on it.
var nameSeed = maphash.MakeSeed()

const (
	idBits     = 32
	bucketSize = 128
)

// indexEntry is 32 bits of a name's hash, above the ID of its member.
func indexEntry(name []byte, id uint32) uint64 {
	return maphash.Bytes(nameSeed, name)<<idBits | uint64(id)
}

// index finds the members of a large object by name, in about ten bytes each. It is a binary trie on the
// entries' top bits, with sorted buckets at its ends. Its nodes are owned as those of a tree are.
type index struct {
	owner  uint64
	bucket []uint64
	halves [2]*index
}

func half(entry uint64, depth int) uint64 { return entry >> (63 - depth) & 1 }

// newIndex copies sorted entries that agree in their first depth bits.
func newIndex(owner uint64, entries []uint64, depth int) *index {
	if len(entries) <= bucketSize || depth == 64-idBits {
		return &index{owner: owner, bucket: slices.Concat(entries)}
	}
	middle, _ := slices.BinarySearch(entries, (entries[0]>>(63-depth)|1)<<(63-depth))
	return &index{owner: owner, halves: [2]*index{
		newIndex(owner, entries[:middle], depth+1), newIndex(owner, entries[middle:], depth+1),
	}}
}

func (x *index) isBucket() bool { return x.halves[0] == nil }

// candidates returns the entries that have the name's hash.
func (x *index) candidates(name []byte) []uint64 {
	least := indexEntry(name, 0)
	for depth := 0; !x.isBucket(); depth++ {
		x = x.halves[half(least, depth)]
	}
	from, _ := slices.BinarySearch(x.bucket, least)
	to := from
	for to < len(x.bucket) && x.bucket[to]>>idBits == least>>idBits {
		to++
	}
	return x.bucket[from:to]
}

// toggle returns the index without the entry if it has it, and otherwise with it.
func (x *index) toggle(owner, entry uint64, depth int) *index {
	if x.owner != owner {
		x = &index{owner, slices.Clone(x.bucket), x.halves}
	}
	if !x.isBucket() {
		side := half(entry, depth)
		x.halves[side] = x.halves[side].toggle(owner, entry, depth+1)
		low, high := x.halves[0], x.halves[1]
		if low.isBucket() && high.isBucket() && len(low.bucket)+len(high.bucket) <= bucketSize*3/4 {
			x.bucket, x.halves = slices.Concat(low.bucket, high.bucket), [2]*index{}
		}
		return x
	}
	if at, found := slices.BinarySearch(x.bucket, entry); found {
		x.bucket = replace(x.bucket, at, at+1, nil)
	} else {
		x.bucket = replace(x.bucket, at, at, []uint64{entry})
	}
	if len(x.bucket) > bucketSize {
		return newIndex(owner, x.bucket, depth)
	}
	return x
}
