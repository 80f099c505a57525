package write

import (
	"time"

	"github.com/mayfly/mayfly/cluster/internal/consensus"
	"github.com/mayfly/mayfly/cluster/internal/format"
)

// maxShareWait is about what busy members take to come back with their next entries.
const maxShareWait = 3 * time.Millisecond

// ProposeShared is Propose for a command that can wait a moment. While members are busy it joins their next group, and
// so costs no sync of its own.
func (l *Leader) ProposeShared(t *consensus.Term, payload []byte) error {
	l.mu.Lock()
	busy := l.linger.expected > 0 && time.Since(l.linger.lastCommit) < 2*maxShareWait
	l.mu.Unlock()
	if !busy || len(payload) > MaxEntryBytes {
		return l.Propose(t, payload)
	}
	return l.appendShared(t, (&format.Entry{Kind: format.Leader, Parts: [][]byte{payload}}).Encode(), maxShareWait)
}

// appendShared submits an entry with the next group, or alone once it has waited for so long.
func (l *Leader) appendShared(t *consensus.Term, data []byte, patience time.Duration) error {
	select {
	case l.slots <- struct{}{}:
		defer func() { <-l.slots }()
	case <-t.Ctx.Done():
	}
	if t.Ctx.Err() != nil {
		return consensus.ErrNotApplied
	}
	l.mu.Lock()
	g, place := l.join(groupEntry{term: t, origin: new(proposer), data: data})
	l.mu.Unlock()
	_, err := l.awaitGroup(g, place, patience).Wait()
	return err
}
