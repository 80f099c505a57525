package expire

import "github.com/mayfly/mayfly/keyspace"

// loopsPerCheck is how many samples are taken between looks at the clock.
const loopsPerCheck = 16

// Sampler is the sample strategy, Redis's periodic algorithm. It looks at a few
// keys with deadlines in each database, in hash order from where it last
// stopped, and stays with a database while too many of them are dead. It never
// uses the order of deadlines, so a few dead keys among many live ones wait long.
type Sampler struct {
	cursors [keyspace.MaxDatabases]uint64
	// db is the next database, and left how many the current run has yet to finish.
	db, left int
	// extra is how many databases beyond the usual ones have been seen in use.
	extra int
	// sampled and dead count keys in the current run.
	sampled, dead int
	stale         float64
	cutShort      bool
}

// Begin starts a run, which is one or more plans and then End.
func (s *Sampler) Begin() { s.left, s.sampled, s.dead = s.extent(), 0, 0 }

func (s *Sampler) extent() int { return keyspace.Databases + s.extra }

// Plan continues the run and names the dead keys that it meets.
func (s *Sampler) Plan(keys *keyspace.Keyspace, now keyspace.Millis, t Tuning, b Budget) Plan {
	if added := keys.Extent() - s.extent(); added > 0 {
		s.extra, s.left = s.extra+added, s.left+added
	}
	var p Plan
	for loops := 1; s.left > 0; loops++ {
		sampled, dead := 0, 0
		next := keys.DB(s.db).ScanVolatile(s.cursors[s.db], t.keysPerLoop(), func(key []byte, e keyspace.Entry) {
			sampled++
			if e.Due().Passed(now) {
				dead++
				if !p.Full(b) {
					p.Add(s.db, key)
				}
			}
		})
		s.sampled, s.dead = s.sampled+sampled, s.dead+dead
		if p.Full(b) {
			// The cursor stays, since some of this sample may not have fitted.
			p.More = true
			break
		}
		s.cursors[s.db] = next
		if next == 0 || dead*100/sampled <= t.stalePercent() {
			s.db, s.left = nextDB(s.db, s.extent()), s.left-1
		}
		if loops%loopsPerCheck == 0 && s.left > 0 && b.spent() {
			p.More = true
			break
		}
	}
	return p
}

// End finishes a run. If it was cut short, the next starts in another database.
func (s *Sampler) End() {
	s.cutShort = s.left > 0
	if s.cutShort {
		s.db = nextDB(s.db, s.extent())
	}
	s.stale = 0.95*s.stale + 0.05*float64(s.dead)/float64(max(s.sampled, 1))
}

// Stale estimates the share, from 0 to 1, of keys with deadlines that are dead.
func (s *Sampler) Stale() float64 { return s.stale }

// Behind reports whether a fast run is called for.
func (s *Sampler) Behind(t Tuning) bool {
	return s.cutShort || s.stale*100 >= float64(t.stalePercent())
}
