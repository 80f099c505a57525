package cluster

import "time"

const (
	// maxGather bounds the wait for proposers who are expected back.
	maxGather    = 4 * time.Millisecond
	promptStreak = 2
)

// gathering keeps busy proposers in one entry.
//
// Many clients write again as soon as they have their reply. Were the next entry
// to leave the moment that one lands, they would just miss it, and would settle
// into two groups that each wait out the other's commit. So the writer waits for
// those who keep coming straight back, though never for longer than two commits
// take. A client that pauses between writes is not waited for.
type gathering struct {
	// The last entry landed at landed. Whoever is back by until came straight back.
	landed, until time.Time
	// Of those who are expected, missing are not back yet.
	expected, missing int
}

// A habit is what a gathering knows of one proposer.
type habit struct {
	// streak counts the times running that it has been back by promptUntil.
	streak              int
	landed, promptUntil time.Time
}

// prompt asks for a streak, since anyone comes straight back now and then by chance.
func (h *habit) prompt() bool { return h.streak >= promptStreak }

// land notes the end of a commit that took the given time.
func (g *gathering) land(now time.Time, took time.Duration) {
	*g = gathering{landed: now, until: now.Add(min(2*took, maxGather))}
}

// expect notes a proposer whose write was in that commit.
func (g *gathering) expect(h *habit) {
	h.landed, h.promptUntil = g.landed, g.until
	if h.prompt() {
		g.expected++
		g.missing++
	}
}

// complete lets a few stragglers hold nobody up.
func (g *gathering) complete() bool { return g.missing <= g.expected/8 }

// arrive notes a proposal, and reports whether it ends the wait.
func (g *gathering) arrive(h *habit, now time.Time) bool {
	was := g.complete()
	if h.prompt() && h.landed.Equal(g.landed) {
		g.missing--
	}
	h.streak, h.landed = h.streak+1, (time.Time{})
	if !now.Before(h.promptUntil) {
		h.streak = 0
	}
	return !was && g.complete()
}

// left is how much longer the next entry should wait.
func (g *gathering) left(now time.Time) time.Duration {
	if g.complete() {
		return 0
	}
	return g.until.Sub(now)
}

// gather waits until the next entry has those who are expected, or is full.
func (w *writer) gather() {
	for w.c.ctx.Err() == nil {
		w.mu.Lock()
		left := w.gathering.left(time.Now())
		if w.full() {
			left = 0
		}
		w.mu.Unlock()
		if left <= 0 {
			return
		}
		w.due.waitAtMost(w.c.ctx, left)
	}
}
