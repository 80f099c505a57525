package replica

import (
	"context"
	"time"

	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/keyspace"
)

// How often the summary is renewed. Counts cost a microsecond. Forecasts look at
// a sample of some thousands of keys.
const (
	countsEvery    = 100 * time.Millisecond
	forecastsEvery = time.Second
)

// Summary describes the data as it was a moment ago. Monitoring reads it in place
// of the state, so that a scrape neither holds up an entry nor waits for one: a
// node that is stuck on an entry is the one whose metrics are wanted most.
// A Summary is never changed once it has been published.
type Summary struct {
	Counts
	// Overdue is what is past a deadline and still stored.
	Overdue keyspace.Bucket
	// Minute, Hour and Day are what falls due in that time, by second, minute and hour.
	Minute, Hour, Day Forecast
	// FeedDropped and FeedTrimmed count the records that change feeds have lost unread, and trimmed.
	FeedDropped, FeedTrimmed int64
	FeedLag                  fsm.FeedLag
	// Unforwarded counts the records of feeds that wait for another shard.
	Unforwarded int
	// Import is nil unless one keeps other writes out.
	Import *Import
}

// Counts is the size of the data.
type Counts struct {
	// UsedBytes is the logical size, which maxmemory limits.
	UsedBytes int64
	Databases []Database
	// Tokens and TokenBytes measure what ONCE keeps.
	Tokens     int
	TokenBytes int64
}

// Database sums up one database that has keys, dead ones included.
type Database struct {
	Number, Keys, Volatile int
	MeanTTLMs              int64
}

// Forecast is what falls due in equal intervals.
type Forecast struct {
	Width   time.Duration
	Buckets []keyspace.Bucket
}

// Total adds up the intervals.
func (f Forecast) Total() (total keyspace.Bucket) {
	for _, b := range f.Buckets {
		total.Keys += b.Keys
		total.Bytes += b.Bytes
	}
	return total
}

// Summary returns the latest summary, and takes no lock.
func (r *Replica) Summary() *Summary { return r.summary.Load() }

// Count returns exact counts, under the state's lock. It scans nothing.
func (r *Replica) Count() (counts Counts) {
	now, parked := r.Cluster.Now(), r.Machine.Parked()
	r.Machine.Inspect(func(keys *keyspace.Keyspace, _ keyspace.Millis) {
		counts.UsedBytes = keys.Used()
		for i := range keys.Extent() {
			if db := keys.DB(i); db.Len() > parked[i] {
				served, meanTTL := db.Len()-parked[i], max(int64(db.MeanDeadline())-now, 0)
				counts.Databases = append(counts.Databases, Database{i, served, min(db.Volatile(), served), meanTTL})
			}
		}
	})
	counts.Tokens, counts.TokenBytes = r.Machine.Tokens()
	return counts
}

// summarize renews the summary until ctx ends, at a pace that no client can change.
func (r *Replica) summarize(ctx context.Context) {
	tick := time.NewTicker(countsEvery)
	defer tick.Stop()
	for round := time.Duration(1); ; round++ {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		}
		r.renewSummary(round%(forecastsEvery/countsEvery) == 0)
	}
}

func (r *Replica) renewSummary(withForecasts bool) {
	next := *r.Summary()
	next.Counts, next.Import = r.Count(), r.Import()
	// A counter that fell to zero during a restore would seem to have risen afterwards.
	if dropped, trimmed, ok := r.Machine.FeedLosses(); ok {
		next.FeedDropped, next.FeedTrimmed = dropped, trimmed
	}
	if withForecasts {
		now := keyspace.Millis(r.Cluster.Now())
		next.FeedLag, next.Unforwarded = r.Machine.FeedLag(now), 0
		for _, box := range r.Machine.Outboxes() {
			next.Unforwarded += len(box.Records)
		}
		next.Overdue = r.forecast(0, time.Duration(now)*time.Millisecond, 1).Total()
		next.Minute = r.forecast(now, time.Second, 60)
		next.Hour = r.forecast(now, time.Minute, 60)
		next.Day = r.forecast(now, time.Hour, 24)
	}
	r.summary.Store(&next)
}

func (r *Replica) forecast(from keyspace.Millis, width time.Duration, n int) Forecast {
	f := Forecast{Width: width}
	loaded := r.Machine.Inspect(func(keys *keyspace.Keyspace, _ keyspace.Millis) {
		f.Buckets = keys.Forecast(from, keyspace.Millis(width.Milliseconds()), n)
	})
	if !loaded {
		f.Buckets = make([]keyspace.Bucket, n)
	}
	return f
}
