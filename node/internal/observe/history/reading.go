package history

import (
	"time"

	"github.com/mayfly/mayfly/node/internal/observe/stats"
	"github.com/mayfly/mayfly/node/internal/reclaim"
)

// reading is the node's counters at one moment.
type reading struct {
	at time.Time
	// levels has the figures that need no earlier reading.
	levels                    Point
	ops, errors, hits, misses int64
	in, out, expired, evicted int64
	cpu                       time.Duration
	reads, writes, lag        stats.Counts
	expiry                    reclaim.Activity
}

func (r *Recorder) read() reading {
	local, counters := r.node.Replica, &r.node.Sessions.Counters
	m, data, status := local.Machine.Stats(), local.Summary(), local.Cluster.Status()
	var process stats.Process
	if r.node.Dir != "" { // a simulated node has no process of its own
		process = stats.ReadProcess()
	}
	now := reading{
		at: time.Now(), ops: r.node.Sessions.Commands(), hits: m.Hits.Load(), misses: m.Misses.Load(),
		in: counters.Traffic.In.Load(), out: counters.Traffic.Out.Load(),
		expired: m.ExpiredKeys.Load(), evicted: m.EvictedKeys.Load(), cpu: process.UserCPU + process.SystemCPU,
		reads: counters.ReadLatency.Counts(), writes: counters.WriteLatency.Counts(), lag: r.ExpiryLag.Counts(),
		expiry: local.Reclaimer.Activity(),
		levels: Point{Memory: float64(data.UsedBytes), Overdue: float64(data.Overdue.Keys),
			Clients: float64(r.node.Sessions.Clients()), Resident: float64(process.ResidentBytes),
			CommitIndex: status.CommitIndex},
	}
	for _, n := range counters.Errors() {
		now.errors += n
	}
	for _, db := range data.Databases {
		now.levels.Keys += float64(db.Keys)
	}
	for _, member := range status.Members {
		if member.Alive {
			now.levels.NodesUp++
		}
	}
	if disk := r.node.Disk(); disk != nil {
		now.levels.DiskUsed, now.levels.DiskFree = float64(disk.FolderBytes), float64(disk.FreeBytes)
	}
	return now
}

func (now *reading) since(then *reading, atMs int64) Point {
	elapsed := max(now.at.Sub(then.at), time.Millisecond)
	// CONFIG RESETSTAT makes counters fall.
	rate := func(after, before int64) float64 { return rounded(float64(max(after-before, 0)) / elapsed.Seconds()) }
	p := now.levels
	p.AtMs, p.CPU = atMs, rounded(100*float64(now.cpu-then.cpu)/float64(elapsed))
	p.Ops, p.Errors = rate(now.ops, then.ops), rate(now.errors, then.errors)
	p.Hits, p.Misses = rate(now.hits, then.hits), rate(now.misses, then.misses)
	p.BytesIn, p.BytesOut = rate(now.in, then.in), rate(now.out, then.out)
	p.Expired, p.Evicted = rate(now.expired, then.expired), rate(now.evicted, then.evicted)
	p.SlowCycle, p.FastCycle = meanRun(now.expiry.Slow, then.expiry.Slow), meanRun(now.expiry.Fast, then.expiry.Fast)
	p.ReadP50, p.ReadP99 = percentiles(now.reads.Since(&then.reads))
	p.WriteP50, p.WriteP99 = percentiles(now.writes.Since(&then.writes))
	p.LagP50, p.LagP99 = percentiles(now.lag.Since(&then.lag))
	return p
}

func meanRun(now, then reclaim.Runs) float64 {
	if now.Count <= then.Count || now.Time < then.Time {
		return 0
	}
	return stats.Millis((now.Time - then.Time) / time.Duration(now.Count-then.Count))
}

func percentiles(times stats.Counts) (p50, p99 float64) {
	return stats.Millis(times.Quantile(0.5)), stats.Millis(times.Quantile(0.99))
}
