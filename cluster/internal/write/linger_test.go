package write

import (
	"testing"
	"time"
)

func TestWriterWaitsOnlyForThoseWhoCameStraightBack(t *testing.T) {
	var g linger
	busy, other, slow := new(proposer), new(proposer), new(proposer)
	now, commit := time.Now(), time.Millisecond
	finish := func(proposers ...*proposer) {
		now = now.Add(time.Second)
		g.committed(now, commit)
		for _, h := range proposers {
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
		finish(busy, other, slow)
		expectWait(0, "nobody has a streak yet")
		g.arrive(busy, now)
		g.arrive(other, now)
		g.arrive(slow, now.Add(2*commit))
	}

	finish(busy, other, slow)
	expectWait(2*commit, "two came straight back")
	if g.arrive(new(proposer), now) || g.arrive(slow, now) || g.arrive(busy, now) || !g.arrive(other, now) {
		t.Error("the wait did not end with the second of them")
	}
	expectWait(0, "both are back")

	commit = time.Minute
	finish(busy)
	expectWait(maxLinger, "the commit was slow")
	now = now.Add(maxLinger)
	expectWait(0, "the time is up")
	g.arrive(busy, now)
	finish(busy)
	expectWait(0, "it was late last time")
}
