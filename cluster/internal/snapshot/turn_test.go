package snapshot

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// trio is three members, a millisecond apart, as one of them sees it.
type trio struct {
	turns *[3]turn
	self  int
}

func newTrio() *[3]turn {
	turns := new([3]turn)
	for i := range turns {
		turns[i].peers = trio{turns, i}
	}
	return turns
}

func (p trio) Members() ([]string, string) { return []string{"2", "0", "1"}, strconv.Itoa(p.self) }

func (p trio) Saving(_ context.Context, id string) bool {
	time.Sleep(time.Millisecond)
	return p.turns[id[0]-'0'].claimed.Load()
}

func never() bool { return false }

func TestNodesThatFallDueTogetherSaveOneAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		turns, start := newTrio(), time.Now()
		var saving atomic.Int32
		var nodes sync.WaitGroup
		for i := range turns {
			nodes.Go(func() {
				turns[i].await(t.Context(), never)
				if saving.Add(1) > 1 {
					t.Errorf("node %d saves beside another", i)
				}
				time.Sleep(5 * time.Second)
				saving.Add(-1)
				turns[i].claimed.Store(false)
			})
		}
		nodes.Wait()
		if took := time.Since(start); took > 16*time.Second {
			t.Errorf("three saves of 5 s took %v", took)
		}
	})
}

func TestAStuckSaveHoldsOthersUpOnlySoLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		turns, start := newTrio(), time.Now()
		turns[0].claimed.Store(true)
		turns[1].await(t.Context(), func() bool { return time.Since(start) > time.Second })
		if took := time.Since(start).Round(time.Second); took != time.Second {
			t.Errorf("a node whose log was overdue after 1 s waited %v", took)
		}
		start = time.Now()
		turns[2].await(t.Context(), never)
		if took := time.Since(start).Round(time.Second); took != maxTurnWait {
			t.Errorf("a node with little log waited %v", took)
		}
	})
}
