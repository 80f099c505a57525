// Package stats holds a node's counters of commands and their latency.
package stats

import (
	"math/bits"
	"sync/atomic"
	"time"
)

var epoch = time.Now()

// Clock returns the time since the process began. It costs half of time.Now.
func Clock() time.Duration { return time.Since(epoch) }

// Command counts the uses of one command.
type Command struct {
	// Rejected ones never ran. Failed ones ran, and are among Calls.
	Calls, Nanos, Rejected, Failed atomic.Int64
	// Times has the calls by their time of execution.
	Times Histogram
}

// Reset zeroes the counters.
func (c *Command) Reset() {
	Reset(&c.Calls, &c.Nanos, &c.Rejected, &c.Failed)
	for i := range c.Times.counts {
		c.Times.counts[i].Store(0)
	}
}

// Reset zeroes counters.
func Reset(counters ...*atomic.Int64) {
	for _, c := range counters {
		c.Store(0)
	}
}

// Buckets is the size of a Histogram, whose last bucket starts past a minute.
const Buckets = 104

// Histogram counts durations in four buckets for each doubling, so a quantile
// is at most a quarter too high.
type Histogram struct {
	counts [Buckets]atomic.Int64
	nanos  atomic.Int64
}

// Observe counts n events of one duration.
func (h *Histogram) Observe(d time.Duration, n int) {
	h.Add(Bucket(d), int64(n))
	h.nanos.Add(int64(d) * int64(n))
}

// Add counts n events in a bucket, and leaves the sum of their durations alone.
func (h *Histogram) Add(bucket int, n int64) { h.counts[bucket].Add(n) }

// Bucket returns the bucket of a duration.
func Bucket(d time.Duration) int {
	micros := uint64(max(d.Microseconds(), 0))
	shift := max(bits.Len64(micros), 3) - 3
	return min(shift*4+int(micros>>shift), Buckets-1)
}

// UpperBound is the least duration past a bucket.
func UpperBound(bucket int) time.Duration {
	shift := max(bucket/4-1, 0)
	return time.Duration(bucket-shift*4+1) << shift * time.Microsecond
}

// Counts is a Histogram at one moment.
type Counts struct {
	Buckets [Buckets]int64
	Total   int64
	Sum     time.Duration
}

// Counts reads the histogram.
func (h *Histogram) Counts() Counts {
	c := Counts{Sum: time.Duration(h.nanos.Load())}
	for i := range h.counts {
		c.Buckets[i] = h.counts[i].Load()
		c.Total += c.Buckets[i]
	}
	return c
}

// Quantile returns an upper bound of the quantile, or zero with no events.
func (c *Counts) Quantile(q float64) time.Duration {
	var seen int64
	for i, n := range c.Buckets {
		seen += n
		if n > 0 && float64(seen) >= q*float64(c.Total) {
			return UpperBound(i)
		}
	}
	return 0
}

// Since returns the events that have been counted since an earlier moment.
func (c *Counts) Since(then *Counts) (since Counts) {
	for i, n := range c.Buckets {
		since.Buckets[i] = max(n-then.Buckets[i], 0)
		since.Total += since.Buckets[i]
	}
	return since
}

// Millis is a duration as reports give it.
func Millis(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
