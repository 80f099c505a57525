package transport

import (
	"encoding/json"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/mayfly/mayfly/cluster/internal/peer"
)

// A lease lets a leader know, with no round trip, that no later leader exists.
//
// A node that takes a leader's AppendEntries promises that its vote in a later
// term, even one for itself, will not leave it for promiseTime. The leader relies
// on that for leaseTime from before it sent the request. So the lease is sound
// unless the leader's clock runs more than a quarter slower than a voter's.
//
// The promise is recorded before the node's term is checked, and read after Raft
// has raised the term, so no vote can slip between the two.
const (
	// promiseTime is below the election timeout, and so delays no failover.
	promiseTime = 400 * time.Millisecond
	leaseTime   = 300 * time.Millisecond
)

// promise is a follower's side of the lease.
type promise struct {
	mu   sync.Mutex
	term uint64
	made time.Time
	// released is the latest term whose leader is known to have given up its lease.
	released uint64
}

func (p *promise) make(term uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if term >= p.term {
		p.term, p.made = term, time.Now()
	}
}

// release notes the end of a term's lease, and returns the latest that has ended.
func (p *promise) release(term uint64) uint64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.released = max(p.released, term)
	return p.released
}

// left is how long a vote in the term must still be held back.
func (p *promise) left(term uint64) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.term >= term || p.term <= p.released {
		return 0
	}
	return promiseTime - time.Since(p.made)
}

func (t *Transport) keepPromise(term uint64) error {
	if left := t.promise.left(term); left > 0 && !peer.Sleep(t.net.Context(), left) {
		return net.ErrClosed
	}
	return nil
}

// lease is the leader's side.
type lease struct {
	mu   sync.RWMutex
	term uint64
	// sent has, for each member, when the last request that it took set out.
	sent    map[string]time.Time
	givenUp bool
}

func (l *lease) renew(term uint64, member string, sent time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if term > l.term {
		l.term, l.sent, l.givenUp = term, map[string]time.Time{}, false
	}
	if term == l.term && sent.After(l.sent[member]) {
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

// Bound counts those of the members whose promise to this node, as leader of the
// term, still holds at the given time.
func (t *Transport) Bound(term uint64, members []string, now time.Time) (count int) {
	l := &t.lease
	l.mu.RLock()
	defer l.mu.RUnlock()
	if l.term != term || l.givenUp {
		return 0
	}
	for _, id := range members {
		// The monotonic clock stands still while a machine sleeps, so the wall clock must agree.
		if sent, ok := l.sent[id]; ok && now.Sub(sent) < leaseTime && now.UnixNano()-sent.UnixNano() < int64(leaseTime) {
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
func (t *Transport) TimeoutNow(id raft.ServerID, _ raft.ServerAddress, req *raft.TimeoutNowRequest, resp *raft.TimeoutNowResponse) error {
	return callJSON(t, id, peer.OpTimeoutNow, &releasing[raft.TimeoutNowRequest]{req, t.lease.giveUp()}, resp)
}

// RequestVote implements raft.Transport. A candidate has voted for itself.
func (t *Transport) RequestVote(id raft.ServerID, _ raft.ServerAddress, req *raft.RequestVoteRequest, resp *raft.RequestVoteResponse) error {
	if err := t.keepPromise(req.Term); err != nil {
		return err
	}
	return callJSON(t, id, peer.OpVote, &releasing[raft.RequestVoteRequest]{req, t.promise.release(0)}, resp)
}

// serveReleasing serves a request of RequestVote or TimeoutNow.
func serveReleasing[Req any](t *Transport) peer.Handler {
	return func(call peer.Request) ([]byte, error) {
		req := new(Req)
		wrapped := releasing[Req]{Request: req}
		if err := json.Unmarshal(call.Body, &wrapped); err != nil {
			return nil, err
		}
		t.promise.release(wrapped.Released)
		answer := t.deliver(raft.RPC{Command: req})
		if vote, ok := answer.Response.(*raft.RequestVoteResponse); ok && vote.Granted && answer.Error == nil {
			answer.Error = t.keepPromise(vote.Term)
		}
		return encodeJSON(answer)
	}
}
