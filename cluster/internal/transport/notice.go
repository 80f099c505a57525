package transport

import (
	"context"

	"github.com/hashicorp/raft"

	"github.com/mayfly/mayfly/cluster/internal/format"
	"github.com/mayfly/mayfly/cluster/internal/peer"
)

// position is an index in the log of the leader of a term.
type position struct{ term, index uint64 }

func (p position) after(q position) bool {
	return p.term > q.term || p.term == q.term && p.index > q.index
}

// SendNotice tells a follower that the entry at index, which this node
// appended as leader of term, is committed. A lost notice costs only time.
func (t *Transport) SendNotice(ctx context.Context, to string, term, index uint64) error {
	conn, err := t.net.Acquire(ctx, to)
	if err != nil {
		return err
	}
	defer conn.Release()
	return conn.Send(heartbeatTimeout, peer.OpNotice, format.AppendUints(make([]byte, 0, 16), term, index))
}

func (t *Transport) serveNotice(call peer.Request) ([]byte, error) {
	r := format.NewReader(call.Body)
	if term, index := r.Uint(), r.Uint(); r.Err() == nil {
		t.Notice(call.From, term, index)
	}
	return nil, r.Err()
}

// Notice takes a leader's word that its entry at index, of its own term, is
// committed. Raft itself tells a follower only with the next entry or after a
// timeout, and the follower's clients would wait that long for each reply.
func (t *Transport) Notice(leader string, term, index uint64) {
	t.advance(&t.noticed, leader, position{term, index})
}

// advance moves matched or noticed forward. Once this node holds the noticed
// entry, it hands Raft the empty AppendEntries that the leader could have sent.
// That names the committed entry as the previous one, so Raft's own check of
// the log stands between a notice and an entry that never committed.
func (t *Transport) advance(mark *position, leader string, to position) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if to.after(*mark) {
		*mark = to
	}
	n := t.noticed
	held := t.matched.term == n.term && t.matched.index >= n.index
	if !held || to.term != n.term || !n.after(t.injected) || n.index <= t.local.CommitIndex() || !t.follows(leader, n.term) {
		return
	}
	if t.offer(&raft.AppendEntriesRequest{
		RPCHeader: headerOf(leader), Term: n.term,
		PrevLogEntry: n.index, PrevLogTerm: n.term, LeaderCommitIndex: n.index,
	}) {
		t.injected = n
	}
}
