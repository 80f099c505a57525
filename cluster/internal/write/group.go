package write

import (
	"time"

	"github.com/mayfly/mayfly/cluster/internal/consensus"
)

// A group is entries of several members that Raft takes at once, so that they share a sync on every node. This group
// commit does for busy members what the Writer's batches do for busy clients.
type group struct {
	// entries grows, under Leader.mu, only while the group is Leader.forming.
	entries []groupEntry
	// submittedAt and each entry's submission are set before submitted is closed.
	submittedAt time.Time
	submitted   chan struct{}
	// counted, under Leader.mu, is set once the linger knows of the group's commit.
	counted bool
}

type groupEntry struct {
	term       *consensus.Term
	origin     *proposer
	data       []byte
	submission consensus.Submission
}

// submitInGroup submits a member's entry with those of the members who are expected. The caller calls committed once
// the submission has ended.
func (l *Leader) submitInGroup(t *consensus.Term, origin string, data []byte) (*group, consensus.Submission) {
	now := time.Now()
	l.mu.Lock()
	if l.origins[origin] == nil {
		l.origins[origin] = new(proposer)
	}
	g, place := l.join(groupEntry{term: t, origin: l.origins[origin], data: data})
	l.linger.arrive(l.origins[origin], now)
	left := l.linger.left(now)
	l.mu.Unlock()
	return g, l.awaitGroup(g, place, left)
}

// join adds an entry to the group that is forming. It needs l.mu.
func (l *Leader) join(e groupEntry) (g *group, place int) {
	if l.forming == nil {
		l.forming = &group{submitted: make(chan struct{})}
	}
	l.forming.entries = append(l.forming.entries, e)
	return l.forming, len(l.forming.entries) - 1
}

// awaitGroup submits the group once patience has run out, unless another of its entries has had it submitted.
func (l *Leader) awaitGroup(g *group, place int, patience time.Duration) consensus.Submission {
	if patience > 0 {
		select {
		case <-g.submitted:
		case <-time.After(patience):
		}
	}
	l.submitGroup(g)
	<-g.submitted
	return g.entries[place].submission
}

// submitGroup does nothing if another goroutine has begun to submit the group.
func (l *Leader) submitGroup(g *group) {
	l.mu.Lock()
	first := l.forming == g
	if first {
		l.forming = nil
	}
	l.mu.Unlock()
	if !first {
		return
	}
	g.submittedAt = time.Now()
	for i := range g.entries {
		e := &g.entries[i]
		e.submission = l.submit(e.term, e.data)
	}
	close(g.submitted)
}

// committed starts the wait for the group's members to come back, when the first of them is answered.
func (l *Leader) committed(g *group) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if g.counted {
		return
	}
	g.counted = true
	now := time.Now()
	l.linger.committed(now, now.Sub(g.submittedAt))
	for _, e := range g.entries {
		l.linger.expect(e.origin)
	}
}
