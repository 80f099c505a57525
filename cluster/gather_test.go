package cluster

import (
	"sync"
	"testing"
	"time"

	"github.com/mayfly/mayfly/cluster/internal/format"
)

func TestWriterWaitsOnlyForThoseWhoCameStraightBack(t *testing.T) {
	var g gathering
	busy, other, slow := new(habit), new(habit), new(habit)
	now, commit := time.Now(), time.Millisecond
	land := func(riders ...*habit) {
		now = now.Add(time.Second)
		g.land(now, commit)
		for _, h := range riders {
			g.expect(h)
		}
	}
	expectWait := func(want time.Duration, why string) {
		t.Helper()
		if got := max(g.left(now), 0); got != want {
			t.Errorf("%s: the writer waits for %v, want %v", why, got, want)
		}
	}
	for range promptStreak {
		land(busy, other, slow)
		expectWait(0, "nobody has a streak yet")
		g.arrive(busy, now)
		g.arrive(other, now)
		g.arrive(slow, now.Add(2*commit))
	}

	land(busy, other, slow)
	expectWait(2*commit, "two came straight back")
	if g.arrive(new(habit), now) || g.arrive(slow, now) || g.arrive(busy, now) || !g.arrive(other, now) {
		t.Error("the wait did not end with the second of them")
	}
	expectWait(0, "both are back")

	commit = time.Minute
	land(busy)
	expectWait(maxGather, "the commit was slow")
	now = now.Add(maxGather)
	expectWait(0, "the time is up")
	g.arrive(busy, now)
	land(busy)
	expectWait(0, "it was late last time")
}

func TestConvoyLeavesWithItsLastMemberOrAtItsTime(t *testing.T) {
	t.Parallel()
	leader, _ := roles(t, startCluster(t, 1))
	term := leader.view.Load().own
	expect := func(patience time.Duration, origins ...string) {
		s := &term.convoys
		s.mu.Lock()
		defer s.mu.Unlock()
		s.gathering = gathering{landed: time.Now(), until: time.Now().Add(patience)}
		for _, id := range origins {
			s.origins[id] = &habit{streak: promptStreak}
			s.gathering.expect(s.origins[id])
		}
	}
	send := func(origin string) {
		entry := format.Entry{Kind: format.Leader, Parts: [][]byte{[]byte(origin)}}
		if _, err := term.append(origin, entry.Encode()); err != nil {
			t.Error(err)
		}
	}
	expect(time.Hour, "a", "b")
	var first sync.WaitGroup
	first.Go(func() { send("a") })
	eventually(t, "the first entry waits", func() bool {
		term.convoys.mu.Lock()
		defer term.convoys.mu.Unlock()
		return term.convoys.forming != nil
	})
	send("b")
	first.Wait()
	expect(time.Millisecond, "a", "b")
	send("a")
	if got := leader.read().Counts; got["a"] != 2 || got["b"] != 1 {
		t.Errorf("applied %v", got)
	}
}
