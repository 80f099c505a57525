package expire

import (
	"cmp"
	"slices"
	"sync"

	"github.com/mayfly/mayfly/keyspace"
)

// Range is the partitions from From up to, but not including, To.
type Range struct{ From, To int }

// Everywhere is the range of all partitions.
var Everywhere = Range{0, keyspace.Shards}

// Finder is the deadline strategy: it takes due keys from the ordered index, so
// its cost follows the number of dead keys and not the number of keys.
//
// Each partition gives its earliest keys, up to an equal share of the budget. Keys
// spread evenly over partitions, so that is close to the earliest of all, and it
// lets workers search partitions side by side with no effect on the result.
type Finder struct {
	// db is where the next plan starts, so that a backlog in one database does
	// not hold up the others.
	db int
	// The rest is scratch space, kept between plans.
	partitions [keyspace.Shards][]dueKey
	merged     []dueKey
}

type dueKey struct {
	due  keyspace.Deadline
	name []byte
}

// parallelShare is the least share of a partition for which goroutines pay.
const parallelShare = 64

// Plan names the keys in the range that are due at now, earliest first within
// each database. Plans over ranges that do not overlap have no key in common.
func (f *Finder) Plan(keys *keyspace.Keyspace, now keyspace.Millis, r Range, workers int, b Budget) Plan {
	var p Plan
	extent := keys.Extent()
	f.db %= extent
	for range extent {
		db := f.db
		if anyDue(keys.DB(db), now, r) {
			if p.Full(b) || len(p.Keys) > 0 && b.spent() {
				p.More = true
				break
			}
			share := max((b.Keys-len(p.Keys))/(r.To-r.From), 1)
			f.search(keys.DB(db), now, r, share, workers)
			f.merge(&p, db, r, share, b)
			if p.More {
				f.db = nextDB(db, extent)
				break
			}
		}
		f.db = nextDB(db, extent)
	}
	return p
}

func anyDue(d *keyspace.DB, now keyspace.Millis, r Range) bool {
	for partition := r.From; partition < r.To; partition++ {
		if d.NextDue(partition).Passed(now) {
			return true
		}
	}
	return false
}

// search gathers from each partition its share, and one more key if it has one.
func (f *Finder) search(d *keyspace.DB, now keyspace.Millis, r Range, share, workers int) {
	gather := func(partition int) {
		found := f.partitions[partition]
		d.Due(partition, now, func(key []byte, e keyspace.Entry) bool {
			found = append(found, dueKey{e.Due(), key})
			return len(found) <= share
		})
		f.partitions[partition] = found
	}
	// The first partition shows how much there is in the others.
	gather(r.From)
	if len(f.partitions[r.From]) < parallelShare {
		workers = 1
	}
	work := func(worker int) {
		for partition := r.From + 1 + worker; partition < r.To; partition += workers {
			gather(partition)
		}
	}
	var group sync.WaitGroup
	for worker := 1; worker < workers; worker++ {
		group.Go(func() { work(worker) })
	}
	work(0)
	group.Wait()
}

// merge moves what search found into the plan, and lets go of the storage.
func (f *Finder) merge(p *Plan, db int, r Range, share int, b Budget) {
	merged := f.merged[:0]
	for partition := r.From; partition < r.To; partition++ {
		found := f.partitions[partition]
		p.More = p.More || len(found) > share
		merged = append(merged, found[:min(len(found), share)]...)
		clear(found)
		f.partitions[partition] = found[:0]
	}
	slices.SortFunc(merged, func(a, b dueKey) int { return cmp.Compare(a.due, b.due) })
	p.Keys = slices.Grow(p.Keys, len(merged))
	for _, k := range merged {
		if p.Full(b) {
			p.More = true
			break
		}
		p.Add(db, k.name)
	}
	clear(merged)
	f.merged = merged
}
