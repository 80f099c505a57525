package reclaim

import (
	"math"
	"sync"
	"time"

	"github.com/mayfly/mayfly/keyspace"
)

// lagBuckets of lagGrowth each reach from a microsecond to over a year.
const (
	lagGrowth  = 1.05
	lagBuckets = 640
)

// lagMeter measures the time from a deadline to the applying of its delete.
type lagMeter struct {
	observe func(time.Duration)
	// pending has the deadlines of the entry being applied, so that the clock is
	// read once for all. Only the applying goroutine uses it.
	pending []deadlineRun

	mu      sync.Mutex
	buckets [lagBuckets]int64
	count   int64
	worst   time.Duration
}

type deadlineRun struct {
	deadline keyspace.Deadline
	count    int64
}

// OnLag has fn called with the lag of each expiry. It is set once, before Run.
func (r *Reclaimer) OnLag(fn func(time.Duration)) { r.lag.observe = fn }

// Expired follows the removal of a key or field with this deadline.
func (r *Reclaimer) Expired(deadline keyspace.Deadline) {
	l := &r.lag
	if n := len(l.pending); n > 0 && l.pending[n-1].deadline == deadline {
		l.pending[n-1].count++
	} else {
		l.pending = append(l.pending, deadlineRun{deadline, 1})
	}
}

// settle ends an entry. With no cluster it was replayed, and does not count.
func (l *lagMeter) settle(c *peers) {
	runs := l.pending
	l.pending = runs[:0]
	if cap(runs) > 4*entryKeys {
		l.pending = nil
	}
	if len(runs) == 0 || c == nil {
		return
	}
	now := time.UnixMicro((*c).NowMicros())
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, run := range runs {
		lag := max(now.Sub(time.UnixMilli(int64(run.deadline))), 0)
		bucket := math.Ceil(math.Log(float64(max(lag.Microseconds(), 1))) / math.Log(lagGrowth))
		l.buckets[min(int(bucket), lagBuckets-1)] += run.count
		l.count, l.worst = l.count+run.count, max(l.worst, lag)
		for i := int64(0); l.observe != nil && i < run.count; i++ {
			l.observe(lag)
		}
	}
}

// Lag sums up the time from deadline to applied delete. The percentiles are at
// most 5% too high.
type Lag struct {
	Count         int64
	P50, P99, Max time.Duration
}

func (l *lagMeter) summary() Lag {
	l.mu.Lock()
	defer l.mu.Unlock()
	return Lag{Count: l.count, P50: l.percentile(50), P99: l.percentile(99), Max: l.worst}
}

func (l *lagMeter) percentile(p int64) time.Duration {
	rank := (l.count*p + 99) / 100
	for i, n := range l.buckets[:lagBuckets-1] {
		rank -= n
		if rank <= 0 {
			return min(time.Duration(math.Pow(lagGrowth, float64(i))*float64(time.Microsecond)), l.worst)
		}
	}
	return l.worst
}

func (l *lagMeter) reset() {
	l.mu.Lock()
	defer l.mu.Unlock()
	clear(l.buckets[:])
	l.count, l.worst = 0, 0
}
