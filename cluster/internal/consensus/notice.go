package consensus

import (
	"context"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/mayfly/mayfly/cluster/internal/format"
	"github.com/mayfly/mayfly/cluster/internal/peer"
	"github.com/mayfly/mayfly/cluster/internal/wait"
)

// position is an index in the log of the leader of a term.
type position struct{ term, index uint64 }

func (p position) after(q position) bool {
	return p.term > q.term || p.term == q.term && p.index > q.index
}

// notifier sends the commit notices of one term. Each follower has a goroutine, so a slow one holds up no other.
type notifier struct {
	committed atomic.Uint64          // the last index to announce
	due       map[string]wait.Signal // by member; used only by Raft's apply goroutine
}

// announce sends the commit notice for an entry of this term to every other member.
func (t *Term) announce(index uint64, members []string) {
	t.notifier.committed.Store(index)
	for _, id := range members {
		if id == t.node.ID() {
			continue
		}
		due, ok := t.notifier.due[id]
		if !ok {
			due = wait.NewSignal()
			t.notifier.due[id] = due
			go t.notify(id, due)
		}
		due.Raise()
	}
}

func (t *Term) notify(id string, due wait.Signal) {
	for due.Wait(t.Ctx) {
		if t.node.transport.sendNotice(t.Ctx, id, t.Number, t.notifier.committed.Load()) != nil {
			wait.Sleep(t.Ctx, CommitTimeout)
		}
	}
}

// NoteCommit takes a commit notice that came with a leader's answer to some other request.
func (n *Node) NoteCommit(leader string, term, index uint64) { n.transport.notice(leader, term, index) }

// sendNotice tells a follower that the entry at index, which this node
// appended as leader of term, is committed. A lost notice costs only time.
func (t *transport) sendNotice(ctx context.Context, to string, term, index uint64) error {
	conn, err := t.net.Acquire(ctx, to)
	if err != nil {
		return err
	}
	defer conn.Release()
	return conn.Send(heartbeatTimeout, peer.OpNotice, format.AppendUints(make([]byte, 0, 16), term, index))
}

func (t *transport) serveNotice(call peer.Request) ([]byte, error) {
	r := format.NewReader(call.Body)
	if term, index := r.Uint(), r.Uint(); r.Err() == nil {
		t.notice(call.From, term, index)
	}
	return nil, r.Err()
}

// notice takes a leader's word that its entry at index, of its own term, is
// committed. Raft itself tells a follower only with the next entry or after a
// timeout, and the follower's clients would wait that long for each reply.
func (t *transport) notice(leader string, term, index uint64) {
	t.advance(&t.noticed, leader, position{term, index})
}

// advance moves matched or noticed forward. Once this node holds the noticed
// entry, it hands Raft the empty AppendEntries that the leader could have sent.
// That names the committed entry as the previous one, so Raft's own check of
// the log stands between a notice and an entry that never committed.
func (t *transport) advance(mark *position, leader string, to position) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if to.after(*mark) {
		*mark = to
	}
	n := t.noticed
	held := t.matched.term == n.term && t.matched.index >= n.index
	news := to.term == n.term && n.after(t.injected) && n.index > t.local.CommitIndex()
	if !held || !news || !t.follows(leader, n.term) {
		return
	}
	if t.offer(&raft.AppendEntriesRequest{
		RPCHeader: headerOf(leader), Term: n.term,
		PrevLogEntry: n.index, PrevLogTerm: n.term, LeaderCommitIndex: n.index,
	}) {
		t.injected = n
	}
}
