package expire

import (
	"fmt"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/keyspace"
)

func use(d *keyspace.DB, prefix string, n int, m Meter, uses int) {
	for i := range n {
		d.UpdateHint(fmt.Append(nil, prefix, i), func(old uint32) uint32 {
			next, _ := m.Touch(Hint(old), uses)
			return uint32(next)
		})
	}
}

func TestEvictorFollowsItsOrder(t *testing.T) {
	for name, order := range map[string]Order{"lru": LeastRecent, "lfu": LeastFrequent, "ttl": SoonestDeadline} {
		t.Run(name, func(t *testing.T) {
			keys, meter := keyspace.New(6), Meter{Now: now, LFU: order == LeastFrequent, LogFactor: 10}
			earlier, soon, late := meter, now+1000, now+2000
			earlier.Now -= 60_000
			if order != SoonestDeadline {
				soon, late = late, soon
			}
			for _, db := range []int{0, 7} {
				d := keys.DB(db)
				put(d, "cold", 2000, at(soon))
				put(d, "hot", 200, at(late))
				if order == LeastRecent {
					use(d, "cold", 1000, earlier, 1) // the rest have no hint, as if restored
					use(d, "hot", 200, meter, 1)
				} else {
					use(d, "cold", 2000, meter, 1)
					use(d, "hot", 200, earlier, 100)
				}
			}
			var v Evictor
			for range 10 {
				before := keys.Used()
				carryOut(t, keys, v.Plan(keys, 5000, Policy{Order: order, Samples: 5}, &meter, ample(4096)), "cold")
				if freed := before - keys.Used(); freed < 5000 || freed > 5050 {
					t.Fatalf("freed %d bytes for a need of 5000", freed)
				}
			}
		})
	}
}

func TestEvictorTakesEveryCandidateOnceAndNoOther(t *testing.T) {
	for order := range Random + 1 {
		keys := keyspace.New(7)
		put(keys.DB(0), "lasting", 300, at(0))
		put(keys.DB(0), "timed", 100, at(now+1))
		put(keys.DB(1), "timed", 3, at(now+1))
		keys.DB(0).Put([]byte("fields"), keyspace.Entry{Type: keyspace.Hash, FieldDeadline: keyspace.Deadline(now + 1)})
		policy := Policy{Order: order, Volatile: true, Samples: 1}
		p := new(Evictor).Plan(keys, 1<<30, policy, &Meter{Now: now}, ample(4096))
		carryOut(t, keys, p, "timed")
		if len(p.Keys) != 103 || p.More {
			t.Errorf("order %d: %d keys, more %v", order, len(p.Keys), p.More)
		}
	}
}

func TestPoolForgetsKeysThatChanged(t *testing.T) {
	keys, meter := keyspace.New(8), Meter{Now: now}
	put(keys.DB(0), "key", 1000, at(now+1))
	policy := Policy{Order: LeastRecent, Volatile: true, Samples: 5}
	var v Evictor
	carryOut(t, keys, v.Plan(keys, 1, policy, &meter, ample(1)), "key")
	spared := map[string]bool{}
	for i, c := range v.pool {
		spared[string(c.Name)] = true
		switch i % 3 {
		case 0:
			keys.DB(0).Delete(c.Name)
		case 1:
			keys.DB(0).Put(c.Name, keyspace.Entry{Type: keyspace.String})
		case 2:
			keys.DB(0).UpdateHint(c.Name, func(uint32) uint32 { return uint32(meter.Fresh()) })
		}
	}
	p := v.Plan(keys, 1<<30, policy, &meter, ample(100))
	if len(spared) != poolSize-1 || len(p.Keys) != 100 || !p.More {
		t.Fatalf("pool of %d; %d keys, more %v", len(spared), len(p.Keys), p.More)
	}
	for _, key := range p.Keys {
		if spared[string(key.Name)] {
			t.Errorf("%s was chosen on its old score", key.Name)
		}
	}
}

func TestRandomOrderIgnoresUse(t *testing.T) {
	keys, meter := keyspace.New(9), Meter{Now: now}
	put(keys.DB(0), "cold", 2000, at(0))
	put(keys.DB(0), "hot", 2000, at(0))
	use(keys.DB(0), "hot", 2000, meter, 1)
	hot := 0
	for _, key := range new(Evictor).Plan(keys, 1<<30, Policy{Order: Random, Samples: 5}, &meter, ample(1000)).Keys {
		if strings.HasPrefix(string(key.Name), "hot") {
			hot++
		}
	}
	if hot < 350 || hot > 650 {
		t.Errorf("%d of 1000 victims were hot", hot)
	}
}

func TestIdleSurvivesTheWrapAndAChangeOfPolicy(t *testing.T) {
	wrap := keyspace.Millis(tickMask+1) * tickMillis * 100
	before, after := Meter{Now: wrap - 8192}, Meter{Now: wrap + 8192, Since: wrap}
	recent := before.Fresh()
	before.LFU = true
	for name, c := range map[string]struct{ got, want keyspace.Millis }{
		"across the wrap":  {after.Idle(recent), 16384},
		"made under LFU":   {after.Idle(before.Fresh()), 16384},
		"from a clock on":  {before.Idle(after.Fresh()), 0},
		"since restoring ": {after.Idle(0), 8192},
	} {
		if c.got != c.want {
			t.Errorf("%s: idle %d ms, want %d", name, c.got, c.want)
		}
	}
	if got := before.Frequency(recent); got != newCounter {
		t.Errorf("a hint made under LRU has frequency %d", got)
	}
}

func TestCounterRisesSlowlyAndDecays(t *testing.T) {
	m := Meter{Now: now, LFU: true, LogFactor: 10, DecayMinutes: 2}
	// Two followers pass their rises on, and the leader ends where one node
	// that served all the reads would: the counter is about 5 + sqrt(uses/5).
	leader, followers := m.Fresh(), [2]Hint{m.Fresh(), m.Fresh()}
	for i := range 100_000 {
		var counted int
		followers[i%2], counted = m.Touch(followers[i%2], 1)
		leader, _ = m.Touch(leader, counted)
	}
	top := m.Frequency(leader)
	if top < 120 || top > 175 {
		t.Fatalf("the counter is %d after 100,000 uses, want about 147", top)
	}
	if full, _ := m.Touch(leader, 1<<30); m.Frequency(full) != 255 {
		t.Errorf("the counter saturates at %d", m.Frequency(full))
	}
	m.Now += 21 * 60_000
	if got := m.Frequency(leader); got != top-10 {
		t.Errorf("after 21 minutes %d became %d", top, got)
	}
	if merged := m.Merge(0, leader); merged != leader {
		t.Errorf("a restored key took hint %x as %x", leader, merged)
	}
	merged := m.Merge(m.Fresh().AsRead(), leader)
	if m.Frequency(merged) != top-10 || m.Idle(merged) > 4096 || !merged.Read() {
		t.Errorf("merged: frequency %d, idle %d, read %v", m.Frequency(merged), m.Idle(merged), merged.Read())
	}
}
