package cluster

import "time"

// maxGather bounds the wait for proposers who are expected back.
const maxGather = 4 * time.Millisecond

// gathering keeps busy proposers in one entry.
//
// Many clients write again as soon as they have their reply. Were the next entry
// to leave the moment that one lands, they would just miss it, and would settle
// into two groups that each wait out the other's commit. So the writer waits for
// those who came straight back last time, though never for longer than a commit
// takes. A client that pauses between writes is not waited for.
type gathering struct {
	// The last flight landed at landed. Whoever is back by until came straight back.
	landed, until time.Time
	// awaited is how many more must be back before the next leaves.
	awaited int
}

// land notes the end of a flight that took the given time.
func (g *gathering) land(riders []*Proposal, now time.Time, took time.Duration) {
	*g = gathering{landed: now, until: now.Add(min(took, maxGather))}
	for _, p := range riders {
		if p == nil {
			continue
		}
		if p.landed, p.promptUntil = g.landed, g.until; p.prompt {
			g.awaited++
		}
	}
	g.awaited -= g.awaited / 8 // a few stragglers hold nobody up
}

// arrive notes a proposal, and reports whether it is the last that was awaited.
func (g *gathering) arrive(p *Proposal, now time.Time) bool {
	awaited := p.prompt && p.landed.Equal(g.landed) && g.awaited > 0
	if p.prompt = now.Before(p.promptUntil); awaited {
		g.awaited--
	}
	return awaited && g.awaited == 0
}

// left is how much longer the next flight should wait.
func (g *gathering) left(now time.Time) time.Duration {
	if g.awaited == 0 {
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
