// Package heap fits Go's collector to a cache.
//
// By default the collector lets the heap double between cycles, which would
// double the cost of every key. But the work of a cycle follows the memory
// that holds pointers, and the keyspace holds almost none, so cycles can be
// frequent. This package sets the headroom anew after each cycle, and hands
// spare memory back to the operating system sooner than the runtime would.
// Under maxmemory it narrows the headroom further, to keep within a budget.
//
// These are settings of the whole process, so they are the binary's business:
// a program that embeds a node keeps its own.
package heap

import (
	"context"
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// minHeadroom keeps a small heap from being collected constantly.
	minHeadroom = 16 << 20
	// The runtime scales a minimum heap of this size by the GC percentage.
	runtimeMinHeap = 4 << 20

	// The budget is a quarter more than maxmemory, and this. It leaves 12 MiB of the 32 that the manual names for
	// what the runtime does not count, and for a cycle that ends late.
	budgetBeyond = 20 << 20

	// Below quietRate, in bytes allocated a second, the load has ended.
	quietRate = 1 << 20
	// minRelease is the least spare memory that is worth a forced cycle.
	minRelease = 4 << 20

	// Dropping data allocates nothing, so it starts no cycle, and only a cycle
	// can notice it. A heap above probeAbove that has had no cycle for a while
	// gets one, at most every minProbeGap and for at most 1/probeShare of the time.
	probeAbove  = 32 << 20
	minProbeGap = 10 * time.Second
	probeShare  = 1000
)

// usage is a reading of the runtime's counters, in bytes.
type usage struct {
	live      int64 // marked by the last cycle
	scannable int64 // what a cycle must read: stacks, globals, objects with pointers
	objects   int64 // live, dead but not yet swept, and new
	free      int64 // empty but still resident
	allocated int64 // since the process began
	overhead  int64 // resident, but neither objects nor free: stacks, gaps in spans, the runtime's own
}

func read() usage {
	samples := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"},
		{Name: "/gc/scan/total:bytes"},
		{Name: "/memory/classes/heap/objects:bytes"},
		{Name: "/memory/classes/heap/free:bytes"},
		{Name: "/gc/heap/allocs:bytes"},
		{Name: "/memory/classes/total:bytes"},
		{Name: "/memory/classes/heap/released:bytes"},
	}
	metrics.Read(samples)
	value := func(i int) int64 { return int64(samples[i].Value.Uint64()) }
	u := usage{live: value(0), scannable: value(1), objects: value(2), free: value(3), allocated: value(4)}
	u.overhead = value(5) - value(6) - u.objects - u.free
	return u
}

// headroom is how far the heap may grow before the next cycle. The last term
// keeps the collector's share of the CPU bounded when cycles are not cheap.
func (u usage) headroom() int64 { return max(minHeadroom, u.live/10, u.scannable/2) }

func (u usage) gcPercent() int { return int(100 * u.headroom() / max(u.live, runtimeMinHeap)) }

// memoryLimit is the most that the runtime should keep resident. It is the budget for maxmemory, unless that leaves
// under about half of the usual headroom: collecting constantly would not make the live heap fit.
func (u usage) memoryLimit(maxMemory int64) int64 {
	if maxMemory <= 0 || maxMemory > math.MaxInt64/2 {
		return math.MaxInt64
	}
	least := u.live + max(minHeadroom/2, u.live/25, u.scannable/4)
	// The runtime aims 3% below its limit.
	return max(maxMemory+maxMemory/4+budgetBeyond, least+least/32+u.overhead)
}

// worthReleasing reports whether to return spare memory now, given the bytes
// allocated in the last second. Under load that is left to the runtime, which does it
// gradually. A release cannot be interrupted, so a cycle that started meanwhile would
// hold every goroutine until its end: a fifth of a second for some hundred megabytes.
func (u usage) worthReleasing(rate int64) bool {
	return rate < quietRate && u.objects+u.free-u.live > max(minRelease, u.live/32)
}

// Unlimited is the maxMemory of a process that has none.
func Unlimited() int64 { return 0 }

// Govern steers the collector until ctx ends. If GOGC or GOMEMLIMIT is set,
// the operator has chosen, and it returns at once. maxMemory returns that
// setting for the whole process, or zero.
func Govern(ctx context.Context, maxMemory func() int64) {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	last := read()
	original := debug.SetGCPercent(last.gcPercent())
	defer debug.SetGCPercent(original)

	limit := debug.SetMemoryLimit(-1)
	defer debug.SetMemoryLimit(limit)

	cycled := make(chan struct{}, 1)
	afterNextCycle(cycled)
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	percent, lastCycle, probeGap := last.gcPercent(), time.Now(), minProbeGap
	for {
		select {
		case <-ctx.Done():
			return
		case <-cycled:
			afterNextCycle(cycled)
			lastCycle = time.Now()
			// Either setting stops the world, so small changes wait.
			now := read()
			if want := now.memoryLimit(maxMemory()); max(want-limit, limit-want) > limit/128 {
				limit = want
				debug.SetMemoryLimit(limit)
			}
			if want := now.gcPercent(); 8*max(want-percent, percent-want) > percent {
				percent = want
				debug.SetGCPercent(percent)
			}
		case <-tick.C:
			now := read()
			probe := now.live > probeAbove && time.Since(lastCycle) > probeGap
			if probe {
				start := time.Now()
				runtime.GC()
				probeGap = max(minProbeGap, probeShare*time.Since(start))
			} else if now.worthReleasing(now.allocated - last.allocated) {
				debug.FreeOSMemory()
			}
			last = now
		}
	}
}

// afterNextCycle sends on cycled when the collector has found a new piece of
// garbage. The garbage is a pointer because the runtime packs tiny objects
// without pointers together, where a live neighbour could keep it.
func afterNextCycle(cycled chan<- struct{}) {
	runtime.AddCleanup(new(*byte), func(c chan<- struct{}) { c <- struct{}{} }, cycled)
}
