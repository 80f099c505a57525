// Package sizes finds out what takes a node's memory: which families of keys, and which single keys.
//
// A Survey walks the keyspace in the background, a short step at a time, in rounds. A round reads every key if there
// are few. Otherwise it reads the next stretch in the order of the keys' hashes, which is a uniform sample, and
// scales that up. One huge key would spoil such an estimate, whether the sample met it or not. So the largest keys
// are remembered from round to round, measured again each time, and counted once each, outside the sample.
package sizes

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/node/internal/observe/spell"
)

const (
	// roundKeys is the size of a sample. A small database gets at least leastKeys of it.
	roundKeys = 100_000
	leastKeys = 250
	// stepKeys are read under one hold of the state's lock.
	stepKeys = 1000
	// keysPerSecond is the pace, at which a survey takes under a hundredth of a core.
	keysPerSecond = 25_000
	betweenRounds = 2 * time.Second
	// nameBytes is how much of a key's name is kept.
	nameBytes = 512
)

// Usage is what some keys take.
type Usage struct {
	Keys  int64 `json:"keys"`
	Bytes int64 `json:"bytes"`
	// These are the part that has no deadline.
	KeysNoTTL  int64 `json:"keys_without_ttl"`
	BytesNoTTL int64 `json:"bytes_without_ttl"`
}

// Add adds other keys.
func (u *Usage) Add(other Usage) {
	u.Keys += other.Keys
	u.Bytes += other.Bytes
	u.KeysNoTTL += other.KeysNoTTL
	u.BytesNoTTL += other.BytesNoTTL
}

// Family is the keys of one database that share a prefix.
type Family struct {
	DB     int    `json:"db"`
	Prefix string `json:"prefix"`
	Usage
}

// Key is one key.
type Key struct {
	DB       int               `json:"db"`
	Name     []byte            `json:"name"`
	Type     string            `json:"type"`
	Bytes    int64             `json:"bytes"`
	Deadline keyspace.Deadline `json:"deadline_ms"`
}

// Report is the result of a round. It is never changed.
type Report struct {
	Total Usage `json:"total"`
	// Read counts the keys that the round read. Estimated says that there were more.
	Read      int64 `json:"read"`
	Estimated bool  `json:"estimated"`
	// Searched counts the keys, up to all, among which the largest have been sought so far.
	Searched int64 `json:"searched"`
	// Both have the largest first.
	Families []Family `json:"families"`
	Largest  []Key    `json:"largest"`
}

// Source is the data to survey.
type Source struct {
	// Inspect calls its argument under the state's lock, unless the state is being loaded.
	Inspect func(func(*keyspace.Keyspace, keyspace.Millis)) bool
	// Version changes when the data has. ok is false while it may be far out of date.
	Version func() (version int64, ok bool)
}

// Survey keeps a Report up to date. One goroutine runs it, and any may read it.
type Survey struct {
	source       Source
	latest       atomic.Pointer[Report]
	longestPause atomic.Int64

	cursors  map[int]uint64 // by database
	searched int64
	// The keys of a step, and the bytes of their names.
	keys  []Key
	names []byte
}

// New returns a survey that has yet to run.
func New(source Source) *Survey { return &Survey{source: source, cursors: map[int]uint64{}} }

// Report is nil until the first round has ended.
func (s *Survey) Report() *Report { return s.latest.Load() }

// LongestPause is the longest that the survey has kept writes waiting.
func (s *Survey) LongestPause() time.Duration { return time.Duration(s.longestPause.Load()) }

// Run surveys until ctx ends. It rests once it has read every key since the data last changed.
func (s *Survey) Run(ctx context.Context) {
	rest := func(d time.Duration) bool {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(d):
			return true
		}
	}
	pace := func(keys int) bool { return rest(time.Duration(keys) * time.Second / keysPerSecond) }
	var surveyed, readSince int64
	for done := false; ctx.Err() == nil; rest(betweenRounds) {
		version, ok := s.source.Version()
		if version != surveyed {
			surveyed, readSince, done = version, 0, false
		}
		if done || !ok {
			continue
		}
		if report := s.round(roundKeys, pace); report != nil {
			readSince += report.Read
			done = readSince >= report.Total.Keys
		}
	}
}

// inspect runs fn under the state's lock, and times it.
func (s *Survey) inspect(fn func(*keyspace.Keyspace)) bool {
	return s.source.Inspect(func(keys *keyspace.Keyspace, _ keyspace.Millis) {
		start := time.Now()
		fn(keys)
		s.longestPause.Store(max(s.longestPause.Load(), int64(time.Since(start))))
	})
}

// round reads about so many keys, and calls pace after each step. It returns nil if it was interrupted.
func (s *Survey) round(budget int, pace func(keys int) bool) *Report {
	t, total := newTally(), 0
	loaded := s.inspect(func(keys *keyspace.Keyspace) {
		for db := range keys.Extent() {
			t.databases = append(t.databases, database{keys: keys.DB(db).Len()})
			total += t.databases[db].keys
		}
		if last := s.Report(); last != nil {
			t.measureAgain(last.Largest, keys)
		}
	})
	if !loaded {
		return nil
	}
	for db := range t.databases {
		if d := &t.databases[db]; d.keys > 0 && !s.sample(t, db, max(budget*d.keys/total, leastKeys), pace) {
			return nil
		}
	}
	report := t.report()
	s.searched = min(s.searched+report.Read, report.Total.Keys)
	report.Searched = s.searched
	s.latest.Store(report)
	return report
}

// sample reads the next quota keys of a database, or all if it has no more.
func (s *Survey) sample(t *tally, db, quota int, pace func(keys int) bool) bool {
	d := &t.databases[db]
	d.sampled = d.keys > quota
	if !d.sampled {
		s.cursors[db] = 0
	}
	for laps := 0; ; {
		count := stepKeys
		if d.sampled {
			count = min(count, quota-d.read)
		}
		if !s.step(db, count) || !pace(len(s.keys)) {
			return false
		}
		for _, key := range s.keys {
			t.add(key)
		}
		d.read += len(s.keys)
		if s.cursors[db] == 0 {
			laps++
		}
		// A sample may run past the end and on from the start. A second lap means that the database has shrunk.
		if laps == 2 || (d.sampled && d.read >= quota) || (!d.sampled && laps == 1) {
			return true
		}
	}
}

// step only copies, so that it holds the lock as briefly as it can.
func (s *Survey) step(db, count int) bool {
	s.keys, s.names = s.keys[:0], s.names[:0]
	return s.inspect(func(keys *keyspace.Keyspace) {
		s.cursors[db] = keys.DB(db).Scan(s.cursors[db], count, func(name []byte, e keyspace.Entry) {
			start := len(s.names)
			s.names = spell.AppendCut(s.names, name, nameBytes)
			s.keys = append(s.keys, Key{db, s.names[start:], e.Type.String(), e.Size(name), e.Deadline})
		})
	})
}
