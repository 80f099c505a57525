package consensus

import (
	"encoding/json"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/mayfly/mayfly/cluster/internal/faults"
	"github.com/mayfly/mayfly/cluster/internal/peer"
)

// A lease lets a leader know, with no round trip, that no later leader exists.
//
// A node that takes a leader's AppendEntries promises that its vote in a later
// term, even one for itself, will not leave it for promiseTime. The leader relies
// on that for leaseTime from before it sent the request. So the lease is safe
// unless the leader's clock runs more than a quarter slower than a voter's.
//
// The promise is recorded before the node's term is checked, and read after Raft
// has raised the term, so no vote can slip between the two.
const (
	// promiseTime is the least that a failover takes. leaseTime is above the longest pause between heartbeats.
	promiseTime = 200 * time.Millisecond
	leaseTime   = 150 * time.Millisecond
)

// promise is a follower's side of the lease.
type promise struct {
	mu   sync.Mutex
	term uint64
	ends time.Duration // by the monotonic clock
	// assumed means that the promise stands in for one from before a restart, made in this term or any earlier one.
	assumed bool
	// released is the latest term whose leader is known to have given up its lease.
	released uint64
}

func (p *promise) make(term uint64, now, length time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if term >= p.term {
		p.term, p.ends, p.assumed = term, max(p.ends, now+length), false
	}
}

// assume makes up for whatever the node promised before it started. It may have raised its term, and voted, while
// that promise ran, so even a vote in its present term is held back.
func (p *promise) assume(term uint64, now time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.term, p.ends, p.assumed = term, now+levelOnePromiseTime, true // it does not know the level yet
}

// release notes the end of a term's lease, and returns the latest that has ended.
func (p *promise) release(term uint64) uint64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.released = max(p.released, term)
	return p.released
}

// left is how long a vote in the term must still be held back.
func (p *promise) left(term uint64, now time.Duration) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.term >= term && !p.assumed || p.term <= p.released {
		return 0
	}
	return p.ends - now
}

func (t *transport) keepPromise(term uint64) error {
	left := t.promise.left(term, t.clock.Elapsed())
	if left <= 0 {
		return nil
	}
	select {
	case <-t.clock.After(left):
		return nil
	case <-t.net.Context().Done():
		return net.ErrClosed
	}
}

// An instant is a reading of both of the node's clocks.
type instant struct{ monotonic, wall time.Duration }

func (t *transport) now() instant {
	return instant{monotonic: t.clock.Elapsed(), wall: time.Duration(t.clock.Wall().UnixNano())}
}

// lease is the leader's side.
type lease struct {
	mu   sync.RWMutex
	term uint64
	// sent has, for each member, when the last request that it took set out.
	sent    map[string]instant
	givenUp bool
}

func (l *lease) renew(term uint64, member string, sent instant) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if term > l.term {
		l.term, l.sent, l.givenUp = term, map[string]instant{}, false
	}
	if last, ok := l.sent[member]; term == l.term && (!ok || sent.monotonic > last.monotonic) {
		l.sent[member] = sent
	}
}

// giveUp ends the lease for the rest of its term, which it returns.
func (l *lease) giveUp() uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.givenUp = true
	return l.term
}

// promised counts those of the members whose promise to this node, as leader of the
// term, still holds at the given time.
func (t *transport) promised(term uint64, members []string, now instant) (count int) {
	l := &t.lease
	l.mu.RLock()
	defer l.mu.RUnlock()
	if l.term != term || l.givenUp {
		return 0
	}
	for _, id := range members {
		// The monotonic clock stands still while a machine sleeps, so the wall clock must agree.
		sent, ok := l.sent[id]
		fresh := now.monotonic-sent.monotonic < leaseTime && now.wall-sent.wall < leaseTime
		if ok && (fresh || faults.Bug("long-lease")) {
			count++
		}
	}
	return count
}

// releasing is a request with the news that a term's lease has ended, which lets
// a transfer of leadership go ahead at once. Raft's own mark of a transfer would
// not do: it names no term, so a late one could unseat a later leader.
type releasing[Req any] struct {
	Request  *Req
	Released uint64
}

// TimeoutNow implements raft.Transport.
func (t *transport) TimeoutNow(
	id raft.ServerID, _ raft.ServerAddress, req *raft.TimeoutNowRequest, resp *raft.TimeoutNowResponse,
) error {
	return callJSON(t, id, peer.OpTimeoutNow, &releasing[raft.TimeoutNowRequest]{req, t.lease.giveUp()}, resp)
}

// RequestVote implements raft.Transport. A candidate has voted for itself.
func (t *transport) RequestVote(
	id raft.ServerID, _ raft.ServerAddress, req *raft.RequestVoteRequest, resp *raft.RequestVoteResponse,
) error {
	if err := t.keepPromise(req.Term); err != nil {
		return err
	}
	return callJSON(t, id, peer.OpVote, &releasing[raft.RequestVoteRequest]{req, t.promise.release(0)}, resp)
}

// serveReleasing serves a request of RequestVote or TimeoutNow.
func serveReleasing[Req any](t *transport) peer.Handler {
	return func(call peer.Request) ([]byte, error) {
		req := new(Req)
		wrapped := releasing[Req]{Request: req}
		if err := json.Unmarshal(call.Body, &wrapped); err != nil {
			return nil, err
		}
		t.promise.release(wrapped.Released)
		if vote, ok := any(req).(*raft.RequestVoteRequest); ok {
			t.vouchFor(&vote.RPCHeader)
		}
		answer := t.deliver(raft.RPC{Command: req})
		if vote, ok := answer.Response.(*raft.RequestVoteResponse); ok && vote.Granted && answer.Error == nil {
			answer.Error = t.keepPromise(vote.Term)
		}
		return encodeJSON(answer)
	}
}
