package history

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/mayfly/mayfly/node/internal/observe/stats"
	"github.com/mayfly/mayfly/node/internal/reclaim"
)

// Point describes the step that ends at AtMs. A duration is zero if nothing was timed.
type Point struct {
	AtMs        int64   `json:"at_ms"`
	Ops         float64 `json:"ops_per_s"`
	Hits        float64 `json:"hits_per_s"`
	Misses      float64 `json:"misses_per_s"`
	Expired     float64 `json:"expired_per_s"`
	Evicted     float64 `json:"evicted_per_s"`
	ReadP50     float64 `json:"read_p50_ms"`
	ReadP99     float64 `json:"read_p99_ms"`
	WriteP50    float64 `json:"write_p50_ms"`
	WriteP99    float64 `json:"write_p99_ms"`
	LagP50      float64 `json:"expiry_lag_p50_ms"`
	LagP99      float64 `json:"expiry_lag_p99_ms"`
	SlowCycle   float64 `json:"slow_cycle_ms"`
	FastCycle   float64 `json:"fast_cycle_ms"`
	Overdue     int64   `json:"overdue_keys"`
	Memory      int64   `json:"memory_bytes"`
	CommitIndex uint64  `json:"commit_index"`
}

// reading is the node's counters at one moment.
type reading struct {
	at                                  time.Time
	ops, hits, misses, expired, evicted int64
	memory, overdue                     int64
	commitIndex                         uint64
	reads, writes, lag                  stats.Counts
	expiry                              reclaim.Activity
}

func (r *Recorder) read() reading {
	local, sessions := r.node.Replica, r.node.Sessions
	m, data := local.Machine.Stats(), local.Summary()
	return reading{
		at: time.Now(), ops: sessions.Commands(), hits: m.Hits.Load(), misses: m.Misses.Load(),
		expired: m.ExpiredKeys.Load(), evicted: m.EvictedKeys.Load(),
		memory: data.UsedBytes, overdue: data.Overdue.Keys,
		commitIndex: local.Cluster.Status().CommitIndex, expiry: local.Reclaimer.Activity(),
		reads: sessions.Counters.ReadLatency.Counts(), writes: sessions.Counters.WriteLatency.Counts(),
		lag: r.ExpiryLag.Counts(),
	}
}

func (now *reading) since(then *reading, atMs int64) Point {
	// CONFIG RESETSTAT makes counters fall.
	rate := func(after, before int64) float64 {
		return float64(max(after-before, 0)) / now.at.Sub(then.at).Seconds()
	}
	p := Point{AtMs: atMs, Ops: rate(now.ops, then.ops), Hits: rate(now.hits, then.hits),
		Misses:  rate(now.misses, then.misses),
		Expired: rate(now.expired, then.expired), Evicted: rate(now.evicted, then.evicted),
		SlowCycle: meanRun(now.expiry.Slow, then.expiry.Slow), FastCycle: meanRun(now.expiry.Fast, then.expiry.Fast),
		Overdue: now.overdue, Memory: now.memory, CommitIndex: now.commitIndex}
	p.ReadP50, p.ReadP99 = percentiles(now.reads, &then.reads)
	p.WriteP50, p.WriteP99 = percentiles(now.writes, &then.writes)
	p.LagP50, p.LagP99 = percentiles(now.lag, &then.lag)
	return p
}

func millis(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

func meanRun(now, then reclaim.Runs) float64 {
	if now.Count <= then.Count || now.Time < then.Time {
		return 0
	}
	return millis(now.Time-then.Time) / float64(now.Count-then.Count)
}

func percentiles(now stats.Counts, then *stats.Counts) (p50, p99 float64) {
	now.Total -= then.Total
	for i, n := range then.Buckets {
		now.Buckets[i] -= n
	}
	return millis(now.Quantile(0.5)), millis(now.Quantile(0.99))
}

// merge adds up what clients do, since each talks to one node. For durations,
// and for what every node repeats, it takes the highest.
func merge(points []Point, untilMs int64) []Point {
	byTime := map[int64]Point{}
	for _, p := range points {
		if p.AtMs > untilMs || p.AtMs <= untilMs-pointsKept*stepMs {
			continue
		}
		q := byTime[p.AtMs]
		byTime[p.AtMs] = Point{AtMs: p.AtMs, Ops: p.Ops + q.Ops, Hits: p.Hits + q.Hits, Misses: p.Misses + q.Misses,
			Expired: max(p.Expired, q.Expired), Evicted: max(p.Evicted, q.Evicted),
			ReadP50: max(p.ReadP50, q.ReadP50), ReadP99: max(p.ReadP99, q.ReadP99),
			WriteP50: max(p.WriteP50, q.WriteP50), WriteP99: max(p.WriteP99, q.WriteP99),
			LagP50: max(p.LagP50, q.LagP50), LagP99: max(p.LagP99, q.LagP99),
			SlowCycle: max(p.SlowCycle, q.SlowCycle), FastCycle: max(p.FastCycle, q.FastCycle),
			Overdue: max(p.Overdue, q.Overdue), Memory: max(p.Memory, q.Memory),
			CommitIndex: max(p.CommitIndex, q.CommitIndex)}
	}
	merged := slices.AppendSeq([]Point{}, maps.Values(byTime))
	slices.SortFunc(merged, func(a, b Point) int { return cmp.Compare(a.AtMs, b.AtMs) })
	return merged
}
