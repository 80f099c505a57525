package keyspace

import (
	"slices"
	"sync"
)

const (
	// A value's buffer is used again if its capacity lies between these.
	leastRecycled, mostRecycled = maxRecord / 2, 32 << 10
	// recycledBytes covers what one round of eviction frees.
	recycledBytes = 4 << 20
)

// sizeClasses lists the capacities that Go's allocator gives to buffers in that range.
var sizeClasses = func() (classes []int) {
	for n := leastRecycled; n <= mostRecycled; n = classes[len(classes)-1] + 1 {
		classes = append(classes, cap(slices.Grow([]byte(nil), n)))
	}
	return classes
}()

// recycler passes the buffers of deleted values on to new ones.
//
// A cycle of the collector visits every long value, and under maxmemory there is little room for garbage between
// cycles. A full cache deletes as much as it stores, so with its buffers recycled the cycles are rare.
type recycler struct {
	mu sync.Mutex // guards what follows, since partitions are written in parallel
	// freed waits for Keyspace.Recycle, which moves it to spare, by size class.
	freed [][]byte
	spare [][][]byte
	// bytes is the capacity of both together.
	bytes int
	// hand is the class that was last emptied to make room.
	hand int
}

// Recycle lets later writes use the memory of values that have been deleted or replaced. The caller must be done with
// every Entry that the keyspace has returned so far. It is a write, and no other may run beside it.
func (k *Keyspace) Recycle() {
	r := k.memory.values
	if len(r.freed) == 0 {
		return
	}
	if r.spare == nil {
		r.spare = make([][][]byte, len(sizeClasses))
	}
	for _, buffer := range r.freed {
		class, _ := slices.BinarySearch(sizeClasses, cap(buffer))
		r.spare[class] = append(r.spare[class], buffer)
	}
	clear(r.freed)
	r.freed = r.freed[:0]
}

// free takes a buffer that no view can reach.
func (r *recycler) free(buffer []byte) {
	if _, isClass := slices.BinarySearch(sizeClasses, cap(buffer)); !isClass {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.bytes+cap(buffer) <= recycledBytes {
		r.freed = append(r.freed, buffer)
		r.bytes += cap(buffer)
	}
}

// take returns an empty buffer. It has room for n bytes if one of that size class is spare.
func (r *recycler) take(n int) []byte {
	if n < leastRecycled || n > mostRecycled || r.spare == nil {
		return []byte{}
	}
	class, _ := slices.BinarySearch(sizeClasses, n)
	r.mu.Lock()
	defer r.mu.Unlock()
	if last := len(r.spare[class]) - 1; last >= 0 {
		buffer := r.spare[class][last]
		r.spare[class] = slices.Delete(r.spare[class], last, last+1)
		r.bytes -= cap(buffer)
		return buffer[:0]
	}
	// Sizes that are no longer stored must not keep out those that are.
	if r.bytes > recycledBytes/2 {
		r.hand = (r.hand + 1) % len(r.spare)
		r.bytes -= len(r.spare[r.hand]) * sizeClasses[r.hand]
		r.spare[r.hand] = nil
	}
	return []byte{}
}
