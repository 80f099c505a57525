package expire

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/mayfly/mayfly/keyspace"
)

// Order is what makes one key a better victim than another.
type Order uint8

// The orders.
const (
	LeastRecent Order = iota
	LeastFrequent
	SoonestDeadline
	Random
)

// Policy says which keys may be evicted and which go first.
type Policy struct {
	Order Order
	// Volatile spares keys that have no deadline.
	Volatile bool
	// Samples is how many keys of each database are looked at for each victim.
	Samples int
}

// Candidates returns how many keys of a database the policy may evict.
func (p Policy) Candidates(d *keyspace.DB) int {
	if p.Volatile {
		return d.Volatile()
	}
	return d.Len()
}

// poolSize is Redis's.
const poolSize = 16

// Evictor chooses live keys to remove. As in Redis it looks at a few keys for
// each victim and keeps the best that it has seen in a small pool. Its samples
// come from a cursor that sweeps each database in hash order, so every key is
// looked at equally often and a cold one cannot stay by luck.
type Evictor struct {
	cursors [keyspace.MaxDatabases]uint64
	// pool is in rising order of score.
	pool []candidate
}

type candidate struct {
	Key
	score uint64
	size  int64
}

// selection is the making of one plan.
type selection struct {
	*Evictor
	keys   *keyspace.Keyspace
	policy Policy
	meter  *Meter
	// chosen has the plan's keys, which are still there to be sampled again.
	chosen [keyspace.MaxDatabases]map[string]struct{}
}

// Plan names victims whose sizes add up to at least need, if there are enough.
func (v *Evictor) Plan(keys *keyspace.Keyspace, need int64, policy Policy, meter *Meter, b Budget) Plan {
	s := selection{Evictor: v, keys: keys, policy: policy, meter: meter}
	var dbs []int
	left := 0
	for db := range keys.Extent() {
		if n := policy.Candidates(keys.DB(db)); n > 0 {
			dbs, left = append(dbs, db), left+n
			s.chosen[db] = map[string]struct{}{}
		}
	}
	s.refresh()
	var p Plan
	for loops := 1; need > 0 && left > 0; loops++ {
		for _, db := range dbs {
			s.sample(db)
		}
		// Until the pool is full, its best has had too little competition.
		if len(v.pool) >= min(poolSize, left) {
			best := v.pool[len(v.pool)-1]
			v.pool = slices.Delete(v.pool, len(v.pool)-1, len(v.pool))
			s.chosen[best.DB][string(best.Name)] = struct{}{}
			p.Add(best.DB, best.Name)
			need, left = need-best.size, left-1
		}
		if p.Full(b) || loops%(2*poolSize) == 0 && b.spent() {
			break
		}
	}
	p.More = need > 0 && left > 0
	return p
}

// refresh scores the pool again: its keys may have been used, changed or removed.
func (s *selection) refresh() {
	old := s.pool
	s.pool = make([]candidate, 0, poolSize+1)
	for _, c := range old {
		if e, found := s.keys.DB(c.DB).Get(c.Name); found {
			s.offer(c.DB, c.Name, e)
		}
	}
}

func (s *selection) sample(db int) {
	offer := func(key []byte, e keyspace.Entry) { s.offer(db, key, e) }
	if d := s.keys.DB(db); s.policy.Volatile {
		s.cursors[db] = d.ScanVolatile(s.cursors[db], s.policy.Samples, offer)
	} else {
		s.cursors[db] = d.Scan(s.cursors[db], s.policy.Samples, offer)
	}
}

func (s *selection) offer(db int, key []byte, e keyspace.Entry) {
	if s.policy.Volatile && e.Deadline == 0 {
		return
	}
	score := s.score(db, key, e)
	if len(s.pool) == poolSize && score <= s.pool[0].score {
		return
	}
	if _, taken := s.chosen[db][string(key)]; taken {
		return
	}
	at := 0
	for _, c := range s.pool {
		if c.DB == db && bytes.Equal(c.Name, key) {
			return
		}
		if c.score < score {
			at++
		}
	}
	s.pool = slices.Insert(s.pool, at, candidate{Key{db, bytes.Clone(key)}, score, e.Size(key)})
	if len(s.pool) > poolSize {
		s.pool = slices.Delete(s.pool, 0, 1)
	}
}

// unknownIdle is longer than any hint can say: a key that nobody has used since
// it was restored goes before one whose use some node remembers.
const unknownIdle = 1 << 40

// score is higher for a better victim.
func (s *selection) score(db int, key []byte, e keyspace.Entry) uint64 {
	switch s.policy.Order {
	case Random:
		return rand.Uint64()
	case SoonestDeadline:
		return math.MaxUint64 - uint64(e.Deadline)
	}
	raw, _ := s.keys.DB(db).Hint(key)
	score := uint64(unknownIdle)
	if raw != 0 {
		score = uint64(s.meter.Idle(Hint(raw)))
	}
	if s.policy.Order == LeastFrequent {
		score += uint64(counterMask-s.meter.Frequency(Hint(raw))) * 2 * unknownIdle
	}
	return score
}
