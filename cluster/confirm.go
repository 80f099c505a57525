package cluster

import (
	"cmp"
	"slices"
	"time"

	"github.com/mayfly/mayfly/cluster/internal/format"
	"github.com/mayfly/mayfly/cluster/internal/peer"
)

// hedgeAfter is how long a leader waits for the voters that it asked first
// before it asks the rest.
const hedgeAfter = 5 * time.Millisecond

// readPoint returns a point that covers every write acknowledged before the
// read arrived. witness, if not empty, is a member that found itself still in
// this term after the read arrived.
//
// A later leader needs the votes of a majority, and a voter raises its term
// before it votes. So if a majority, each at some moment after the read
// arrived, is in no later term, then no later leader existed when it arrived.
// Raft's VerifyLeader does not show that: it counts non-voters, and replies to
// calls made before the read.
func (t *Term) readPoint(witness string) (readPoint, bool) {
	if !t.isOpen() && !t.awaitOpen() {
		return readPoint{}, false
	}
	c := t.c
	point := t.now()
	voters := c.voters()
	missing := quorumOf(voters)
	others := slices.DeleteFunc(voters, func(id string) bool { return id == c.origin.ID || id == witness })
	missing -= len(voters) - len(others)
	// The term is checked after the index and the voters are read, so they are this term's.
	if c.raft.CurrentTerm() != t.number {
		return point, false
	}
	return point, missing <= 0 || t.confirm(others, missing)
}

func (t *Term) isOpen() bool { return closed(t.opened) }

// now returns an open term's point, yet to be confirmed. Since the opening
// command, every entry is one that the applier sees.
func (t *Term) now() readPoint {
	return readPoint{index: t.c.raft.CommitIndex(), micros: t.c.clock.Now()}
}

// An electorate is the voters as they were once a roster had been applied.
type electorate struct {
	roster *roster
	others []string
	// needed is how many of the others make a majority with this node.
	needed int
}

// leased confirms a point, which this node has applied, without asking anyone:
// a majority have promised to elect no other leader yet.
//
// Members change one at a time, and only once the last change is committed. The
// voters are therefore at most one change behind, and any majority of the
// present ones overlaps a majority of them.
func (t *Term) leased() bool {
	c := t.c
	e := t.electorate.Load()
	if roster := c.applier.roster.Load(); e == nil || e.roster != roster {
		voters := c.voters()
		others := slices.DeleteFunc(slices.Clone(voters), func(id string) bool { return id == c.origin.ID })
		e = &electorate{roster, others, quorumOf(voters) - (len(voters) - len(others))}
		t.electorate.Store(e)
	}
	held := e.needed <= 0 || !c.cfg.NoLease && c.transport.Bound(t.number, e.others, time.Now()) >= e.needed
	// This node's own vote for another would have raised its term.
	return held && c.raft.CurrentTerm() == t.number
}

// A prober asks one voter for its term, one call at a time, so a voter that
// hangs holds up nothing else.
type prober struct {
	// asks holds the channels of those who want the answer of a call yet to start.
	asks chan chan<- *prober
	// lastUseful, under Term.mu, is when it last helped to make up a quorum.
	lastUseful time.Time
}

// confirm reports whether enough of the given voters are in no later term. It
// asks only as many as it needs, those first who answered last time.
func (t *Term) confirm(voters []string, missing int) bool {
	probers := t.probersFor(voters)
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
	askUpTo(missing)
	hedge := timers.Get().(*time.Timer)
	hedge.Reset(hedgeAfter)
	defer func() { hedge.Stop(); timers.Put(hedge) }()
	for missing > 0 {
		if pending < missing {
			askUpTo(len(probers))
			if pending < missing {
				return false
			}
		}
		select {
		case p := <-answers:
			pending--
			if p != nil {
				missing--
				t.mu.Lock()
				p.lastUseful = time.Now()
				t.mu.Unlock()
			}
		case <-hedge.C:
			askUpTo(len(probers))
		case <-t.ctx.Done():
			return false
		}
	}
	return true
}

func (t *Term) probersFor(voters []string) []*prober {
	t.mu.Lock()
	defer t.mu.Unlock()
	probers := make([]*prober, len(voters))
	for i, id := range voters {
		if t.probers[id] == nil {
			t.probers[id] = &prober{asks: make(chan chan<- *prober, 16)}
			go t.runProber(id, t.probers[id])
		}
		probers[i] = t.probers[id]
	}
	slices.SortFunc(probers, func(a, b *prober) int { return cmp.Compare(0, a.lastUseful.Compare(b.lastUseful)) })
	return probers
}

// runProber answers each ask with p for a confirmation, or with nil.
func (t *Term) runProber(id string, p *prober) {
	var waiting []chan<- *prober
	for {
		select {
		case ask := <-p.asks:
			waiting = append(waiting[:0], ask)
		case <-t.ctx.Done():
			return
		}
		for len(p.asks) > 0 {
			waiting = append(waiting, <-p.asks)
		}
		var answer *prober
		if term, err := t.c.probe(id); err == nil && term <= t.number {
			answer = p
		}
		for _, ask := range waiting {
			ask <- answer
		}
	}
}

// probe asks a member for its term.
func (c *Cluster) probe(id string) (term uint64, err error) {
	reply, err := c.net.Call(c.net.Context(), id, callTimeout, peer.OpProbe)
	fields := format.NewReader(reply)
	term = fields.Uint()
	return term, cmp.Or(err, fields.Err())
}

func (c *Cluster) serveProbe(peer.Request) ([]byte, error) {
	return format.AppendUints(make([]byte, 0, 8), c.raft.CurrentTerm()), nil
}
