package cluster

import (
	"testing"
	"time"
)

func TestWriterWaitsOnlyForThoseWhoCameStraightBack(t *testing.T) {
	var g gathering
	busy, other, slow := new(Proposal), new(Proposal), new(Proposal)
	now, commit := time.Now(), 2*time.Millisecond
	land := func(riders ...*Proposal) {
		now = now.Add(time.Second)
		g.land(riders, now, commit)
	}
	expectWait := func(want time.Duration, why string) {
		t.Helper()
		if got := max(g.left(now), 0); got != want {
			t.Errorf("%s: the writer waits for %v, want %v", why, got, want)
		}
	}
	land(busy, other, slow, nil)
	expectWait(0, "nobody is known yet")
	g.arrive(busy, now)
	g.arrive(other, now)
	g.arrive(slow, now.Add(commit))

	land(busy, other, slow)
	expectWait(commit, "two came straight back")
	if g.arrive(new(Proposal), now) || g.arrive(slow, now) || g.arrive(busy, now) || !g.arrive(other, now) {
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
