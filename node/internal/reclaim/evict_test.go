package reclaim

import (
	"bytes"
	"fmt"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/keyspace"
)

const limit = 1 << 20

func limitedWorld(t *testing.T, policy string, settings ...string) *world {
	return newWorld(t, append(settings, "maxmemory", strconv.Itoa(limit), "maxmemory-policy", policy)...)
}

func (m *member) usage(key string) (idle int64, frequency int) {
	m.machine.Inspect(func(keys *keyspace.Keyspace, _ keyspace.Millis) {
		idle, frequency = m.Usage(keys.DB(0), []byte(key))
	})
	return idle, frequency
}

func TestWritersOnEveryNodeStayNearTheLimit(t *testing.T) {
	for policy, p := range policies {
		t.Run(string(policy), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := limitedWorld(t, string(policy))
				w.write(100, "SET lasting# v")
				var writers sync.WaitGroup
				for i := range 60 {
					writers.Go(func() { w.nodes[i%3].flood(fmt.Sprint("w", i, "-"), 20, "EX 3600") })
				}
				writers.Wait()
				time.Sleep(time.Second)
				w.agrees()
				if used := w.nodes[0].used(); used > limit || used < limit*99/100 || w.peak > limit*105/100 {
					t.Errorf("%d bytes at the end and %d at most, under a limit of %d", used, w.peak, limit)
				}
				if r := w.nodes[0].Report(); r.SlowedWrites == 0 || r.ExceededTotal == 0 || r.ExceededNow != 0 {
					t.Errorf("%+v", r)
				}
				if p.Volatile {
					w.holds("lasting", 100)
				}
			})
		})
	}
}

func TestDeadKeysGoBeforeLiveOnes(t *testing.T) {
	for _, policy := range []string{"allkeys-lru", "noeviction"} {
		synctest.Test(t, func(t *testing.T) {
			w := limitedWorld(t, policy, "expire-strategy", "lazy")
			w.nodes[0].flood("old", 100, "")
			w.nodes[0].flood("dead", 200, "PX 1000")
			time.Sleep(time.Minute)
			w.holds("dead", 2000)
			w.nodes[1].flood("new", 300, "")
			w.holds("dead", 0)
			w.holds("old", 1000)
		})
	}
}

func TestAdmission(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := limitedWorld(t, "allkeys-random")
		m := w.nodes[1]
		admits := func(n int) bool { return m.Admit(n, time.Now().Add(time.Second)) }
		if !admits(2*limit) || admits(1) {
			t.Fatal("a batch larger than the share must go, and alone")
		}
		m.Release(2 * limit)

		w.endTerm()
		w.write(1, fmt.Sprintf("SET large %s", bytes.Repeat([]byte("x"), 2*limit)))
		if admits(1) {
			t.Error("admitted far over the limit, with nobody evicting")
		}
		// The state machine refuses these, and at once.
		for _, policy := range []string{"noeviction", "volatile-lru"} {
			w.configure("maxmemory-policy", policy)
			if !admits(0) {
				t.Errorf("%s: kept waiting with nothing to evict", policy)
			}
		}
	})
}

func TestEvictionChecksAgainWhenApplied(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		w.endTerm()
		w.write(1, "SET lasting v")
		w.write(3, "SET timed# v EX 100")
		evict := fsm.AppendPayload(nil, fsm.EvictOp(0, 0, bytes.Fields([]byte("missing lasting timed0 timed1 timed2"))))
		just := strconv.FormatInt(w.nodes[0].used()-1, 10)
		for _, c := range []struct {
			limit, policy string
			timed         int
		}{{"0", "allkeys-lru", 3}, {"1", "noeviction", 3}, {just, "volatile-lru", 2}} {
			w.configure("maxmemory", c.limit, "maxmemory-policy", c.policy)
			w.commit(evict)
			w.holds("lasting", 1)
			w.holds("timed", c.timed)
		}
	})
}

func TestKeysHotOnAFollowerStay(t *testing.T) {
	for _, policy := range []string{"allkeys-lru", "allkeys-lfu"} {
		for _, change := range []string{"none", "failover", "failover to a restored node", "limit set later"} {
			t.Run(policy+"/"+change, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					w := limitedWorld(t, policy)
					if change == "limit set later" {
						w.configure("maxmemory", "0")
					}
					w.write(100, "SET hot# v")
					time.Sleep(10 * time.Second)
					w.nodes[0].flood("cold", 440, "")
					time.Sleep(10 * time.Second)
					for range 20 {
						w.nodes[2].read(100, "GET hot#")
					}
					time.Sleep(2 * tick)
					switch change {
					case "limit set later":
						w.configure("maxmemory", strconv.Itoa(limit))
					case "failover to a restored node":
						w.nodes[1].restore()
						fallthrough
					case "failover":
						w.elect(1)
					}
					w.nodes[0].flood("new", 200, "")
					w.holds("hot", 100)
					if evicted := w.nodes[0].machine.Stats().EvictedKeys.Load(); evicted < 1500 {
						t.Errorf("only %d keys were evicted", evicted)
					}
				})
			})
		}
	}
}

func (m *member) restore() {
	frozen := m.machine.Freeze()
	defer frozen.Release()
	var saved bytes.Buffer
	if err := frozen.Save(&saved); err != nil {
		m.world.t.Fatal(err)
	}
	if err := m.machine.Restore(&saved); err != nil {
		m.world.t.Fatal(err)
	}
	m.Restored()
}

func TestDamagedMessagesAreRefused(t *testing.T) {
	msg := note{kind: noteHint, db: 255, number: 1 << 31, key: []byte("key")}.appendTo(nil)
	bad := [][]byte{nil, {messageVersion + 1}}
	for end := 2; end < len(msg); end++ {
		bad = append(bad, msg[:end])
	}
	for _, msg := range bad {
		if eachNote(msg, func(n note) { t.Errorf("%q gave %+v", msg, n) }) == nil {
			t.Errorf("%q was accepted", msg)
		}
	}
}
