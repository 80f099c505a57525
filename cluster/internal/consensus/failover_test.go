package consensus

import (
	"testing"
	"time"
)

func TestOnlyTheBestOfAMajorityThatAgreesStands(t *testing.T) {
	own := pollAnswer{Term: 5, LeaderGone: true, LastTerm: 5, LastIndex: 10, ID: "b"}
	other := func(change func(*pollAnswer)) []pollAnswer {
		answer := own
		answer.ID = "c"
		change(&answer)
		return []pollAnswer{answer}
	}
	for name, tc := range map[string]struct {
		others []pollAnswer
		voters int
		stands bool
	}{
		"the other agrees":         {other(func(*pollAnswer) {}), 3, true},
		"that is no majority":      {other(func(*pollAnswer) {}), 5, false},
		"nobody answers":           {nil, 3, false},
		"it still has its leader":  {other(func(a *pollAnswer) { a.LeaderGone = false }), 3, false},
		"it means another leader":  {other(func(a *pollAnswer) { a.Term = 4 }), 3, false},
		"an election is under way": {other(func(a *pollAnswer) { a.Term = 6 }), 3, false},
		"its log is longer":        {other(func(a *pollAnswer) { a.LastIndex = 11 }), 3, false},
		"its longer log is stale":  {other(func(a *pollAnswer) { a.LastTerm, a.LastIndex = 4, 11 }), 3, true},
		"it wins the tie":          {other(func(a *pollAnswer) { a.ID = "a" }), 3, false},
	} {
		if got := shouldStand(own, tc.others, tc.voters); got != tc.stands {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestPromiseOutlastsTheLeaseOfAnyBuildThatMayLead(t *testing.T) {
	const levelOneLease = 300 * time.Millisecond
	var p promise
	p.make(term, 0, promiseTimeAt(1))
	p.make(term, time.Millisecond, promiseTimeAt(2))
	if left := p.left(term+1, 0); left*3/4 < levelOneLease {
		t.Errorf("a promise of level 1 was cut to %v", left)
	}
	p.assume(term, time.Hour)
	if left := p.left(term+1, time.Hour); left*3/4 < levelOneLease {
		t.Errorf("after a restart a vote is held for %v", left)
	}
	p.make(term, 2*time.Hour, promiseTimeAt(2))
	if left := p.left(term+1, 2*time.Hour); left*3/4 < leaseTime || left >= levelOneLease {
		t.Errorf("at level 2 a vote is held for %v", left)
	}
}
