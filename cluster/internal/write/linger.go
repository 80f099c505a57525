package write

import "time"

const (
	// maxLinger bounds the wait for proposers who are expected back.
	maxLinger = 4 * time.Millisecond
	// promptStreak is how many times running a proposer must come straight back to be expected. Anyone does so now
	// and then by chance.
	promptStreak = 2
)

// linger decides how long the next batch waits to fill, so that busy proposers stay in one.
//
// Many clients write again as soon as they have their reply. Were the next batch to leave the moment that one is
// committed, they would just miss it, and would settle into two sets that each wait out the other's commit. So a batch
// waits for those who keep coming straight back, though never for longer than two commits take. A client that pauses
// between writes is not waited for.
type linger struct {
	// The last commit ended at lastCommit. Whoever is back by until came straight back.
	lastCommit, until time.Time
	// Of those who are expected, missing are not back yet.
	expected, missing int
}

// A proposer is what a linger knows of one client or member.
type proposer struct {
	// streak counts the times running that it has been back by promptUntil.
	streak                  int
	lastCommit, promptUntil time.Time
}

func (p *proposer) prompt() bool { return p.streak >= promptStreak }

// committed notes the end of a commit that took the given time.
func (l *linger) committed(now time.Time, took time.Duration) {
	*l = linger{lastCommit: now, until: now.Add(min(2*took, maxLinger))}
}

// expect notes a proposer whose write was in that commit.
func (l *linger) expect(p *proposer) {
	p.lastCommit, p.promptUntil = l.lastCommit, l.until
	if p.prompt() {
		l.expected++
		l.missing++
	}
}

// complete lets a few stragglers hold nobody up.
func (l *linger) complete() bool { return l.missing <= l.expected/8 }

// arrive notes a proposal, and reports whether it ends the wait.
func (l *linger) arrive(p *proposer, now time.Time) bool {
	was := l.complete()
	if p.prompt() && p.lastCommit.Equal(l.lastCommit) {
		l.missing--
	}
	p.streak++
	p.lastCommit = time.Time{}
	if !now.Before(p.promptUntil) {
		p.streak = 0
	}
	return !was && l.complete()
}

// left is how much longer the next batch should wait.
func (l *linger) left(now time.Time) time.Duration {
	if l.complete() {
		return 0
	}
	return l.until.Sub(now)
}
