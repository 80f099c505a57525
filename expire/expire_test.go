package expire

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/mayfly/mayfly/keyspace"
)

const now keyspace.Millis = 1_800_000_000_000

var redisDefaults = Tuning{Hz: 10, Effort: 1}

// ample is a budget of so many keys whose time never runs out.
func ample(keys int) Budget {
	return Budget{Keys: keys, Bytes: 1 << 30, Clock: func() time.Time { return time.Time{} }, Until: time.Unix(0, 0)}
}

// timeless is a budget whose time has run out.
func timeless(keys int) Budget {
	b := ample(keys)
	b.Until = b.Clock()
	return b
}

// put makes keys prefix0, prefix1, ... and gives each the deadline for its number.
func put(d *keyspace.DB, prefix string, n int, deadline func(i int) keyspace.Millis) {
	for i := range n {
		d.Put(fmt.Append(nil, prefix, i), keyspace.Entry{
			Type: keyspace.String, Packed: []byte("value"), Deadline: keyspace.Deadline(deadline(i)),
		})
	}
}

func at(t keyspace.Millis) func(int) keyspace.Millis { return func(int) keyspace.Millis { return t } }

// carryOut deletes the plan's keys, each of which must exist and have the prefix.
func carryOut(t *testing.T, keys *keyspace.Keyspace, p Plan, prefix string) {
	t.Helper()
	for _, key := range p.Keys {
		if !strings.HasPrefix(string(key.Name), prefix) || !keys.DB(key.DB).Delete(key.Name) {
			t.Fatalf("the plan names %s, which is missing, named twice, or not a %q key", key.Name, prefix)
		}
	}
}

func TestBudgetsAreRedis(t *testing.T) {
	most := Tuning{Hz: 10, Effort: 10}
	got := []time.Duration{
		redisDefaults.Limit(Slow), redisDefaults.Limit(Fast), most.Limit(Slow), most.Limit(Fast),
		Tuning{500, 1}.Limit(Slow),
	}
	want := []time.Duration{25_000_000, 1_000_000, 43_000_000, 3_250_000, 500_000}
	if !slices.Equal(got, want) {
		t.Errorf("limits %v, want %v", got, want)
	}
}

func TestSchedule(t *testing.T) {
	ms := func(n int64) time.Time { return time.UnixMilli(int64(now) + n) }
	var s Schedule
	if mode, when := s.Next(ms(0), redisDefaults, time.Time{}); mode != Slow || when.After(ms(0)) {
		t.Fatalf("the first run is mode %d at %v", mode, when)
	}
	s.Start(ms(0), redisDefaults, Slow)
	s.Start(ms(30), redisDefaults, Fast)
	for _, c := range []struct {
		name        string
		now, wanted time.Time
		mode        Mode
		when        time.Time
	}{
		{"nothing due", ms(31), time.Time{}, Slow, ms(100)},
		{"due between slow runs", ms(31), ms(57), Fast, ms(57)},
		{"due after the next slow run", ms(31), ms(150), Slow, ms(100)},
		{"a backlog keeps fast runs apart", ms(31), ms(5), Fast, ms(32)},
		{"a backlog does not displace the slow run", ms(101), ms(5), Slow, ms(100)},
	} {
		if mode, when := s.Next(c.now, redisDefaults, c.wanted); mode != c.mode || !when.Equal(c.when) {
			t.Errorf("%s: mode %d at %v, want mode %d at %v", c.name, mode, when, c.mode, c.when)
		}
	}
}

func TestFinderNamesExactlyTheDeadInOrder(t *testing.T) {
	keys := keyspace.New(1)
	put(keys.DB(3), "live", 5000, at(now))
	put(keys.DB(3), "dead", 300, func(i int) keyspace.Millis { return now - 300 + keyspace.Millis(i) })
	p := new(Finder).Plan(keys, now, Everywhere, 1, ample(4096))
	if len(p.Keys) != 300 || p.More {
		t.Fatalf("%d keys, more %v", len(p.Keys), p.More)
	}
	for i, key := range p.Keys {
		if key.DB != 3 || string(key.Name) != fmt.Sprint("dead", i) {
			t.Fatalf("key %d is %s in database %d", i, key.Name, key.DB)
		}
	}
}

func TestFinderDrainsABacklogAlikeWithAnyWorkers(t *testing.T) {
	keys := keyspace.New(2)
	for _, db := range []int{0, 9} {
		put(keys.DB(db), "dead", 10_000, func(i int) keyspace.Millis { return now - 1 - keyspace.Millis(i%7) })
	}
	var one, many Finder
	var dbs []int
	for keys.NextDue() != 0 {
		// Both halves are planned before either is carried out.
		var plans []Plan
		for _, half := range []Range{{0, 8}, {8, 16}} {
			p := one.Plan(keys, now, half, 1, ample(1024))
			diff := cmp.Diff(p.Keys, many.Plan(keys, now, half, 3, ample(1024)).Keys)
			if diff != "" || len(p.Keys) > 1024 {
				t.Fatalf("%d keys; one worker against three:\n%s", len(p.Keys), diff)
			}
			plans = append(plans, p)
		}
		for _, p := range plans {
			carryOut(t, keys, p, "dead")
			if len(p.Keys) > 0 {
				dbs = append(dbs, p.Keys[0].DB)
			}
		}
		if !plans[0].More && !plans[1].More && keys.NextDue() != 0 {
			t.Fatal("keys are left, and no plan said so")
		}
	}
	if dbs[0] == dbs[1] {
		t.Errorf("plans began in databases %v: one backlog held up the other", dbs)
	}
}

func TestFinderStopsAtBytesAndTime(t *testing.T) {
	keys := keyspace.New(3)
	put(keys.DB(0), strings.Repeat("k", 1000), 50, at(now-1))
	put(keys.DB(1), "k", 50, at(now-1))
	b := ample(4096)
	b.Bytes = 2500
	if p := new(Finder).Plan(keys, now, Everywhere, 1, b); len(p.Keys) != 3 || !p.More {
		t.Errorf("by bytes: %d keys, more %v", len(p.Keys), p.More)
	}
	if p := new(Finder).Plan(keys, now, Everywhere, 1, timeless(4096)); len(p.Keys) != 50 || !p.More {
		t.Errorf("by time: %d keys, more %v", len(p.Keys), p.More)
	}
}

func sampleOnce(s *Sampler, keys *keyspace.Keyspace, b Budget) Plan {
	s.Begin()
	defer s.End()
	return s.Plan(keys, now, redisDefaults, b)
}

func TestSamplerGoesOnWhileManyAreDead(t *testing.T) {
	keys := keyspace.New(4)
	put(keys.DB(0), "dead", 3000, at(now-1))
	put(keys.DB(5), "dead", 100, at(now-1))
	put(keys.DB(5), "lasting", 5000, at(0))
	var s Sampler
	p := sampleOnce(&s, keys, timeless(4096))
	if len(p.Keys) != loopsPerCheck*20 || !p.More || !s.Behind(redisDefaults) {
		t.Fatalf("with no time: %d keys, more %v, behind %v", len(p.Keys), p.More, s.Behind(redisDefaults))
	}
	carryOut(t, keys, p, "dead")
	p = sampleOnce(&s, keys, ample(1010))
	if len(p.Keys) != 1010 || !p.More || p.Keys[0].DB != 5 {
		t.Fatalf("with few keys: %d keys from database %d, more %v", len(p.Keys), p.Keys[0].DB, p.More)
	}
	carryOut(t, keys, p, "dead")
	carryOut(t, keys, sampleOnce(&s, keys, ample(4096)), "dead")
	if keys.NextDue() != 0 || s.Stale() < 0.14 || s.Stale() > 0.15 {
		t.Errorf("next due %d, stale %f after three runs that met only dead keys", keys.NextDue(), s.Stale())
	}
}

func TestSamplerIsSlowToFindAFewDead(t *testing.T) {
	keys := keyspace.New(5)
	put(keys.DB(0), "live", 10_000, at(now+1000))
	put(keys.DB(0), "dead", 100, at(now-1))
	var s Sampler
	runs := 0
	for ; keys.NextDue().Passed(now) && runs < 1000; runs++ {
		carryOut(t, keys, sampleOnce(&s, keys, ample(4096)), "dead")
	}
	// One sweep is 505 samples of 20.
	if runs < 400 || runs > 505 || s.Behind(redisDefaults) {
		t.Errorf("%d runs, behind %v", runs, s.Behind(redisDefaults))
	}
}
