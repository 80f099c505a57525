// Package keyspace stores databases, keys, values and deadlines, and the index over the deadlines.
// It reads no clock: a key whose deadline has passed is there until the caller deletes it.
//
// Apart from hints, memory estimates and the order in which Due visits equal deadlines, everything
// it returns is a function of the logical content and the seed, never of layout or history.
package keyspace

import (
	"sync/atomic"

	"github.com/zeebo/xxh3"
)

const (
	// Databases is the usual number of databases. A loop over all that may hold keys runs to Extent.
	Databases = 16
	// MaxDatabases is the number that a keyspace has room for. The log names a database in one byte.
	MaxDatabases = 256
	// Shards is the number of partitions: the independent parts of each database. They have nothing to do with the
	// shards of a cluster.
	Shards = 1 << partitionBits

	partitionBits = 4
	// partitionShift leaves the top bits of a hash, which name its partition.
	partitionShift = 64 - partitionBits
)

// Keyspace is the data of one node.
//
// It has no lock. The caller admits many readers or one writer, except that several goroutines may
// call Get, Mutable, Put and Delete at once if no two of them touch the same partition. A View is read
// with no lock at all.
//
// A database is a table for each partition, a table is a list of segments in hash order, and a segment
// is about a thousand records in a slab, with a hash index and a deadline heap over them. Growing,
// shrinking, compacting and copying for a reader all work on one segment, so none of them pauses.
type Keyspace struct {
	seed uint64
	// hashMask is all ones, except in tests that need hashes to collide.
	hashMask  uint64
	freshHint uint32
	dbs       [MaxDatabases]DB
	// extent is atomic because writers of different partitions may raise it at once.
	extent atomic.Int32
	memory memory
	// used sums Entry.Size by partition, over all databases. Each has a cache line to itself.
	used [Shards]struct {
		bytes int64
		_     [56]byte
	}
}

// New returns an empty keyspace whose keys are hashed, and so ordered, by seed.
func New(seed uint64) *Keyspace {
	k := &Keyspace{seed: seed, hashMask: ^uint64(0)}
	k.memory.spare = make(chan *page, sparePages)
	k.memory.values = new(recycler)
	k.numberDatabases(Databases)
	return k
}

func (k *Keyspace) numberDatabases(extent int) {
	for i := range k.dbs {
		k.dbs[i].ks, k.dbs[i].number = k, int32(i)
	}
	k.extent.Store(int32(extent))
}

// Extent returns a number, at least Databases, from which on all databases are empty. It spares loops the
// databases that were never used. It depends on history, so it must decide nothing but where to stop looking.
func (k *Keyspace) Extent() int { return int(k.extent.Load()) }

// extendTo comes before a database gets a table.
func (k *Keyspace) extendTo(db int32) {
	for old := k.extent.Load(); old <= db; old = k.extent.Load() {
		k.extent.CompareAndSwap(old, db+1)
	}
}

// Seed returns the hash seed.
func (k *Keyspace) Seed() uint64 { return k.seed }

// DB returns database number i. The result stands for that number, also after a Swap.
func (k *Keyspace) DB(i int) *DB { return &k.dbs[i] }

// Swap exchanges the contents of two databases.
func (k *Keyspace) Swap(a, b int) {
	k.extendTo(int32(max(a, b)))
	k.dbs[a].tables, k.dbs[b].tables = k.dbs[b].tables, k.dbs[a].tables
}

// Used returns the sum of Entry.Size over all keys.
func (k *Keyspace) Used() int64 {
	var n int64
	for i := range k.used {
		n += k.used[i].bytes
	}
	return n
}

// Shard returns the partition of key, which is the same in every database.
func (k *Keyspace) Shard(key []byte) int { return int(k.hash(key) >> partitionShift) }

// SetFreshHint sets the hint that keys get when they are created. It is a write.
func (k *Keyspace) SetFreshHint(h uint32) { k.freshHint = h }

func (k *Keyspace) hash(key []byte) uint64 { return xxh3.HashSeed(key, k.seed) & k.hashMask }
