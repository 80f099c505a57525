package reclaim

import (
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mayfly/mayfly/fsm"
)

func TestNothingIsWrittenWhileNothingIsDue(t *testing.T) {
	for _, strategy := range []string{"deadline", "sample", "lazy"} {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(t, "expire-strategy", strategy, "hz", "20")
			w.write(100, "SET key# v EX 3600")
			w.nodes[0].ResetStats()
			time.Sleep(10 * time.Second)
			r, slow := w.nodes[0].Report(), int64(200)
			if strategy == "lazy" {
				slow = 0
			}
			if w.proposals() != 0 || r.Fast.Count != 0 || r.Slow.Count != slow || w.nodes[1].Report().Slow.Count != 0 {
				t.Errorf("%s: %d entries, %+v", strategy, w.proposals(), r)
			}
		})
	}
}

func TestLeaderWakesForTheEarliestDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, "hz", "1")
		w.write(1, "SET late v PX 400")
		w.write(1, "SET early v PX 50")
		time.Sleep(49 * time.Millisecond)
		w.holds("early", 1)
		time.Sleep(500 * time.Millisecond)
		w.holds("", 0)
		// A key is dead a millisecond after its deadline.
		want := Lag{Count: 2, P50: time.Millisecond + commitTime, P99: time.Millisecond + commitTime,
			Max: time.Millisecond + commitTime}
		if got := w.nodes[2].Report().Lag; got != want || w.proposals() != 2 {
			t.Errorf("lag %+v with %d entries, want %+v with 2", got, w.proposals(), want)
		}
	})
}

func TestATrickleSharesEntries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const keys = 800
		w := newWorld(t)
		w.write(keys, "SET key# v PX 1#") // due 10 to 19, 110 to 199 and 1100 to 1799 ms from now
		for range 2000 {
			time.Sleep(time.Millisecond)
			w.nodes[1].read(1, "MGET key200 key300 key400")
		}
		w.holds("", 0)
		// Each of the three spells may begin and end with a short entry.
		most := int(keys*time.Millisecond/spacing) + 2*3
		if lag := w.nodes[2].Report().Lag; w.proposals() > most || lag.Max > spacing+commitTime {
			t.Errorf("%d entries, want at most %d; lag %+v", w.proposals(), most, lag)
		}
	})
}

func TestMassExpiryOverlapsAndNamesEachKeyOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const keys = 10 * entryKeys
		w := newWorld(t)
		w.write(keys, "SET key# v PX 30")
		time.Sleep(time.Second)
		w.holds("", 0)
		w.agrees()
		w.locked(func() {
			if w.ahead != 2 || w.proposed > 13 || len(w.nodes[0].events) != keys {
				t.Errorf("%d entries, %d at once, %d events", w.proposed, w.ahead, len(w.nodes[0].events))
			}
		})
		if r := w.nodes[0].Report(); r.Fast.Capped == 0 {
			t.Errorf("no fast run met its limit: %+v", r)
		}
	})
}

func TestKeySetAnewBeforeItsDeleteCommitsSurvives(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, "expire-strategy", "lazy")
		w.write(2000, "SET key# v PX 5")
		time.Sleep(time.Second)
		var chosen [][]byte
		for _, op := range each(2000, "key#") {
			chosen = append(chosen, op.Args[0], op.Args[0])
		}
		w.write(500, "SET key# again PX 5000")
		w.commit(fsm.AppendPayload(nil, fsm.ExpireOp(0, chosen)))
		w.holds("key", 500)
		w.agrees()
		for i, event := range w.nodes[2].events {
			if event != "key"+strconv.Itoa(i) {
				t.Fatalf("event %d is for %s", i, event)
			}
		}
	})
}

func TestStrategiesChangeAtRunTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, "expire-strategy", "lazy")
		w.write(5000, "SET live# v EX 3600")
		w.write(100, "SET dead# v PX 10")
		time.Sleep(time.Minute)
		w.holds("dead", 100)
		if r := w.nodes[1].Report(); r.OverdueKeys != 100 || r.Stale != 100.0/5100 {
			t.Errorf("overdue %d, stale %f", r.OverdueKeys, r.Stale)
		}

		for range 50 {
			w.nodes[1].read(10, "GET dead#")
		}
		w.nodes[0].read(1, "GET dead99")
		time.Sleep(time.Second)
		w.holds("dead", 89)
		if w.proposals() > 4 {
			t.Errorf("%d entries for 11 keys", w.proposals())
		}

		w.configure("expire-strategy", "sample")
		time.Sleep(2 * time.Second)
		if left := w.nodes[0].Report().OverdueKeys; left == 89 || left < 60 {
			t.Errorf("20 samples of 20 left %d of 89 dead keys among 5000", left)
		}

		w.configure("expire-strategy", "deadline")
		time.Sleep(5 * commitTime)
		w.holds("dead", 0)
		w.holds("live", 5000)
	})
}

func TestSampleClearsABacklogWithFastRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, "expire-strategy", "sample", "hz", "100")
		w.write(5*entryKeys, "SET key# v PX 10")
		time.Sleep(time.Second)
		w.holds("", 0)
		if r := w.nodes[0].Report(); r.Slow.Capped == 0 || r.Fast.Count == 0 {
			t.Errorf("%+v", r)
		}
	})
}

func TestCycleMovesWithTheLeadership(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		w.write(10, "SET key# v PX 500")
		w.endTerm()
		time.Sleep(time.Second)
		w.nodes[0].read(10, "GET key#")
		time.Sleep(time.Second)
		w.holds("key", 10)
		w.elect(1)
		time.Sleep(2 * commitTime)
		w.holds("key", 0)
		if w.nodes[0].Report().Leading || !w.nodes[1].Report().Leading {
			t.Error("the wrong node says that it leads")
		}
	})
}

func TestReplayAddsNoLagAndKeepsOldTimes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		w.write(10, "SET gone# v PX 10")
		w.write(1, "SET kept v")
		w.write(1, "APPEND kept v")
		time.Sleep(time.Minute)

		late := w.newMember(3)
		var lags []time.Duration
		late.OnLag(func(lag time.Duration) { lags = append(lags, lag) })
		late.start()
		time.Sleep(time.Second)
		w.locked(func() {
			for _, e := range w.log {
				late.apply(&e)
			}
			w.nodes = append(w.nodes, late)
		})
		close(late.caughtUp)
		time.Sleep(2 * tick)
		if idle, _ := late.usage("kept"); idle != 61 {
			t.Errorf("a key written 61 s ago is idle for %d s", idle)
		}
		w.write(1, "SET new v PX 10")
		time.Sleep(time.Second)
		w.locked(func() {
			want := []time.Duration{time.Millisecond + commitTime}
			if !slices.Equal(lags, want) || len(late.events) != 11 {
				t.Errorf("lags %v for %d expiries, want %v for 11", lags, len(late.events), want)
			}
		})
	})
}

func TestLagPercentiles(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, "expire-strategy", "lazy")
		for range 200 {
			w.write(1, "SET key"+time.Now().Format("05.000")+" v PX 1")
		}
		w.configure("expire-strategy", "deadline")
		time.Sleep(time.Second)
		info := map[string]string{}
		w.nodes[1].Report().Info(func(name, value string) { info[name] = value })
		for name, want := range map[string]float64{"p50": 101, "p99": 199, "max": 201} {
			if got, _ := strconv.ParseFloat(info["expire_lag_"+name+"_ms"], 64); got < want || got > want*1.05 {
				t.Errorf("%s is %v ms, want %v", name, got, want)
			}
		}
		w.nodes[1].ResetStats()
		if w.nodes[1].Report().Lag != (Lag{}) {
			t.Errorf("after a reset: %+v", w.nodes[1].Report().Lag)
		}
	})
}
