package read

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mayfly/mayfly/cluster/internal/consensus"
	"github.com/mayfly/mayfly/cluster/internal/format"
	"github.com/mayfly/mayfly/cluster/internal/peer"
)

// hedgeAfter is how long a leader waits for the voters that it asked first before it asks the rest.
const hedgeAfter = 5 * time.Millisecond

// leader is what the read path keeps for one term of this node's leadership.
type leader struct {
	term   *consensus.Term
	net    *peer.Net
	quorum atomic.Pointer[quorum]

	mu      sync.Mutex // guards probers, and each one's lastUseful
	probers map[string]*prober
}

func (r *Reader) leaderOf(t *consensus.Term) *leader {
	for {
		latest := r.leader.Load()
		if latest != nil && latest.term == t {
			return latest
		}
		l := &leader{term: t, net: r.cfg.Net, probers: map[string]*prober{}}
		// A straggler from an earlier term must not displace the present one.
		if latest != nil && latest.term.Number > t.Number || r.leader.CompareAndSwap(latest, l) {
			return l
		}
	}
}

// ownPoint returns an open term's point, yet to be confirmed. Since the opening command, every entry is one that the
// applier sees.
func (r *Reader) ownPoint() point {
	return point{index: r.cfg.Consensus.CommitIndex(), micros: r.cfg.Clock.Now()}
}

// confirmedPoint returns a point that covers every write acknowledged before the read arrived. witness, if not empty,
// is a member that found itself still in this term after the read arrived.
//
// A later leader needs the votes of a majority, and a voter raises its term before it votes. So if a majority, each
// at some moment after the read arrived, is in no later term, then no later leader existed when it arrived. Raft's
// VerifyLeader does not show that: it counts non-voters, and replies to calls made before the read.
func (r *Reader) confirmedPoint(t *consensus.Term, witness string) (point, bool) {
	if !t.IsOpen() && !t.AwaitOpen() {
		return point{}, false
	}
	at := r.ownPoint()
	others, needed := r.othersNeeded(witness)
	// The term is checked after the index and the voters are read, so they are this term's.
	if r.cfg.Consensus.CurrentTerm() != t.Number {
		return at, false
	}
	return at, needed <= 0 || r.confirm(t, others, needed)
}

// othersNeeded returns the voters but for this node and the witness, and how many of them complete a majority.
func (r *Reader) othersNeeded(witness string) (others []string, needed int) {
	voters, self := r.cfg.Consensus.Voters(), r.cfg.Consensus.ID()
	others = slices.DeleteFunc(voters, func(id string) bool { return id == self || id == witness })
	return others, consensus.Quorum(len(voters)) - (len(voters) - len(others))
}

// A quorum caches the result of othersNeeded for as long as no configuration is applied.
type quorum struct {
	epoch  uint64
	others []string
	needed int
}

// Leased confirms a point, which this node has applied, without asking anyone: a majority have promised to elect no
// other leader yet.
//
// Members change one at a time, and only once the last change is committed. The cached voters are therefore at most
// one change behind, and any majority of the present ones overlaps a majority of them.
func (r *Reader) Leased(t *consensus.Term) bool {
	l := r.leaderOf(t)
	q := l.quorum.Load()
	if epoch := r.cfg.Progress.Epoch(); q == nil || q.epoch != epoch {
		q = &quorum{epoch: epoch}
		q.others, q.needed = r.othersNeeded("")
		l.quorum.Store(q)
	}
	held := q.needed <= 0 || !r.cfg.NoLease && t.Promised(q.others) >= q.needed
	// This node's own vote for another would have raised its term.
	return held && r.cfg.Consensus.CurrentTerm() == t.Number
}

// A prober asks one voter for its term, one call at a time, so a voter that hangs holds up nothing else.
type prober struct {
	// asks holds the channels of those who want the answer of a call yet to start.
	asks chan chan<- *prober
	// lastUseful is when it last helped to make up a quorum.
	lastUseful time.Time
}

// confirm reports whether enough of the given voters are in no later term. It asks only as many as it needs, those
// first who answered last time.
func (r *Reader) confirm(t *consensus.Term, voters []string, needed int) bool {
	l := r.leaderOf(t)
	probers := l.probersFor(voters)
	answers := make(chan *prober, len(probers))
	asked, pending := 0, 0
	askUpTo := func(count int) {
		for ; asked < min(count, len(probers)); asked++ {
			select {
			case probers[asked].asks <- answers:
				pending++
			default:
			}
		}
	}
	askUpTo(needed)
	hedge := r.timers.start(hedgeAfter)
	defer r.timers.stop(hedge)
	for needed > 0 {
		if pending < needed {
			askUpTo(len(probers))
			if pending < needed {
				return false
			}
		}
		select {
		case p := <-answers:
			pending--
			if p != nil {
				needed--
				l.mu.Lock()
				p.lastUseful = time.Now()
				l.mu.Unlock()
			}
		case <-hedge.C:
			askUpTo(len(probers))
		case <-t.Ctx.Done():
			return false
		}
	}
	return true
}

func (l *leader) probersFor(voters []string) []*prober {
	l.mu.Lock()
	defer l.mu.Unlock()
	probers := make([]*prober, len(voters))
	for i, id := range voters {
		if l.probers[id] == nil {
			l.probers[id] = &prober{asks: make(chan chan<- *prober, 16)}
			go l.runProber(id, l.probers[id])
		}
		probers[i] = l.probers[id]
	}
	slices.SortFunc(probers, func(a, b *prober) int { return b.lastUseful.Compare(a.lastUseful) })
	return probers
}

// runProber answers each ask with p for a confirmation, or with nil.
func (l *leader) runProber(id string, p *prober) {
	var waiting []chan<- *prober
	for {
		select {
		case ask := <-p.asks:
			waiting = append(waiting[:0], ask)
		case <-l.term.Ctx.Done():
			return
		}
		for len(p.asks) > 0 {
			waiting = append(waiting, <-p.asks)
		}
		var answer *prober
		if term, err := l.probe(id); err == nil && term <= l.term.Number {
			answer = p
		}
		for _, ask := range waiting {
			ask <- answer
		}
	}
}

// probe asks a member for its term.
func (l *leader) probe(id string) (term uint64, err error) {
	reply, err := l.net.Call(l.net.Context(), id, peer.CallTimeout, peer.OpProbe)
	fields := format.NewReader(reply)
	term = fields.Uint()
	return term, cmp.Or(err, fields.Err())
}

func (r *Reader) serveProbe(peer.Request) ([]byte, error) {
	return format.AppendUints(make([]byte, 0, 8), r.cfg.Consensus.CurrentTerm()), nil
}
