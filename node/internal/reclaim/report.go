package reclaim

import (
	"strconv"
	"sync"
	"time"

	"github.com/mayfly/mayfly/expire"
	"github.com/mayfly/mayfly/fsm/setting"
	"github.com/mayfly/mayfly/keyspace"
)

// Activity is what a node has done about expiry and eviction. The counts are this
// node's, so those of the leader's duties move only while it leads.
type Activity struct {
	Strategy setting.Strategy
	// Leading reports whether this node runs the cycle now.
	Leading    bool
	Slow, Fast Runs
	Lag        Lag
	// ExceededNow is how long this leader has seen the data over maxmemory
	// without a break, and ExceededTotal how long in all.
	ExceededNow, ExceededTotal time.Duration
	// SlowedWrites counts the batches that had to wait for eviction.
	SlowedWrites int64
}

// Report adds what is left to do.
type Report struct {
	Activity
	// Stale is the share, from 0 to 1, of keys with deadlines that are dead. On a
	// leader that samples it is the cycle's own estimate.
	Stale float64
	// OverdueKeys are past a deadline and still stored. Past some thousands, the
	// figures come from a sample.
	OverdueKeys, OverdueBytes int64
}

// Runs describes the cycle's runs of one mode.
type Runs struct {
	Count int64
	// Time was spent finding keys. Waiting for commits is not in it.
	Time time.Duration
	// Budget is the limit on one run, and Capped counts the runs that it ended.
	Budget time.Duration
	Capped int64
}

type stats struct {
	mu            sync.Mutex
	runs          [2]Runs
	stale         float64
	exceededSince time.Time
	exceededTotal time.Duration
	slowedWrites  int64
}

func (s *stats) ran(mode expire.Mode, busy time.Duration, capped bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := &s.runs[mode]
	r.Count++
	r.Time += busy
	if capped {
		r.Capped++
	}
}

func (s *stats) setStale(share float64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stale = share
}

func (s *stats) slowed() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.slowedWrites++
}

func (s *stats) exceeded(over bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch was := !s.exceededSince.IsZero(); {
	case over && !was:
		s.exceededSince = time.Now()
	case was && !over:
		s.exceededTotal += time.Since(s.exceededSince)
		s.exceededSince = time.Time{}
	}
}

// Report returns the current figures, under the state's lock. Its work does not grow with the data.
func (r *Reclaimer) Report() Report {
	report := Report{Activity: r.Activity()}
	var now keyspace.Millis
	if c := r.live.Load(); c != nil {
		now = keyspace.Millis((*c).NowMicros() / 1000)
	}
	r.machine.Inspect(func(keys *keyspace.Keyspace, logTime keyspace.Millis) {
		overdue := keys.Forecast(0, max(now, logTime), 1)[0]
		report.OverdueKeys, report.OverdueBytes = overdue.Keys, overdue.Bytes
		volatile := 0
		for db := range keys.Extent() {
			volatile += keys.DB(db).Volatile()
		}
		report.Stale = min(float64(overdue.Keys)/float64(max(volatile, 1)), 1)
	})
	if report.Leading && report.Strategy == setting.Sample {
		r.stats.mu.Lock()
		defer r.stats.mu.Unlock()
		report.Stale = r.stats.stale
	}
	return report
}

// Activity returns the current counts, without taking the state's lock.
func (r *Reclaimer) Activity() Activity {
	s := r.settings()
	a := Activity{Strategy: s.Strategy, Leading: r.term.Load() != nil, Lag: r.lag.summary()}
	r.stats.mu.Lock()
	defer r.stats.mu.Unlock()
	a.Slow, a.Fast, a.SlowedWrites = r.stats.runs[expire.Slow], r.stats.runs[expire.Fast], r.stats.slowedWrites
	a.Slow.Budget, a.Fast.Budget = tuning(s).Limit(expire.Slow), tuning(s).Limit(expire.Fast)
	if since := r.stats.exceededSince; !since.IsZero() {
		a.ExceededNow = time.Since(since)
	}
	a.ExceededTotal = r.stats.exceededTotal + a.ExceededNow
	return a
}

// ResetStats zeroes the counts and the lag.
func (r *Reclaimer) ResetStats() {
	r.lag.reset()
	r.stats.mu.Lock()
	defer r.stats.mu.Unlock()
	r.stats.runs, r.stats.exceededTotal, r.stats.slowedWrites = [2]Runs{}, 0, 0
}

// Info gives the report as fields of INFO: Redis's first, then Mayfly's own.
func (r Report) Info(add func(name, value string)) {
	count := func(name string, n int64) { add(name, strconv.FormatInt(n, 10)) }
	millis := func(name string, d time.Duration) { add(name, strconv.FormatFloat(d.Seconds()*1000, 'f', 3, 64)) }

	add("expired_stale_perc", strconv.FormatFloat(r.Stale*100, 'f', 2, 64))
	count("expired_time_cap_reached_count", r.Slow.Capped+r.Fast.Capped)
	count("expire_cycle_cpu_milliseconds", (r.Slow.Time + r.Fast.Time).Milliseconds())
	count("total_eviction_exceeded_time", r.ExceededTotal.Milliseconds())
	count("current_eviction_exceeded_time", r.ExceededNow.Milliseconds())

	add("expire_strategy", string(r.Strategy))
	runs := func(prefix string, r Runs) {
		count(prefix+"_cycles", r.Count)
		count(prefix+"_cycles_capped", r.Capped)
		millis(prefix+"_time_ms", r.Time)
		millis(prefix+"_budget_ms", r.Budget)
	}
	runs("expire_slow", r.Slow)
	runs("expire_fast", r.Fast)
	count("expire_overdue_keys", r.OverdueKeys)
	count("expire_overdue_bytes", r.OverdueBytes)
	count("expire_lag_samples", r.Lag.Count)
	millis("expire_lag_p50_ms", r.Lag.P50)
	millis("expire_lag_p99_ms", r.Lag.P99)
	millis("expire_lag_max_ms", r.Lag.Max)
	count("eviction_slowed_writes", r.SlowedWrites)
}
