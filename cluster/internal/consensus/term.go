package consensus

import (
	"context"
	"errors"
	"time"

	"github.com/hashicorp/raft"

	"github.com/mayfly/mayfly/cluster/internal/wait"
)

// stuckTransfer is far longer than Raft lets a transfer refuse writes.
const stuckTransfer = 20 * ElectionTimeout

// Term is one spell of this node's leadership, and has the methods that only a leader may use.
//
// It opens once a command of its own is committed and applied. Only after that does it take writes and confirm reads,
// since only then is its commit index known to cover every earlier term.
type Term struct {
	Number uint64
	// Ctx ends with the term.
	Ctx context.Context

	node     *Node
	opened   chan struct{}
	notifier *notifier
}

func newTerm(ctx context.Context, n *Node, number uint64) *Term {
	return &Term{
		Number: number, Ctx: ctx, node: n,
		opened: make(chan struct{}), notifier: &notifier{due: map[string]wait.Signal{}},
	}
}

// Open is called once, when the term's first command has been applied.
func (t *Term) Open() { close(t.opened) }

// Opened is closed by Open.
func (t *Term) Opened() <-chan struct{} { return t.opened }

// IsOpen reports whether Open has been called. The term may have ended since.
func (t *Term) IsOpen() bool { return wait.Closed(t.opened) }

// AwaitOpen reports whether the term has opened and not ended.
func (t *Term) AwaitOpen() bool {
	select {
	case <-t.opened:
	case <-t.Ctx.Done():
	}
	return t.Ctx.Err() == nil
}

// Promised counts those of the members whose promise to elect no later leader still holds.
func (t *Term) Promised(members []string) int {
	return t.node.transport.promised(t.Number, members, t.node.transport.now())
}

// A Submission is an entry that Raft has been handed.
type Submission struct {
	term   *Term
	future raft.ApplyFuture
}

// Submit hands Raft an entry, whose bytes it keeps. Entries that are submitted together share a sync on every node.
func (t *Term) Submit(data []byte) Submission { return Submission{t, t.node.raft.Apply(data, 0)} }

// Wait returns the entry's index once this node has applied it. It fails with ErrNotApplied or ErrUnknownOutcome.
func (s Submission) Wait() (index uint64, err error) {
	switch err := await(s.term.Ctx, s.future); {
	case errors.Is(err, raft.ErrLeadershipTransferInProgress):
		s.term.node.checkTransfer()
		return 0, ErrNotApplied
	case errors.Is(err, raft.ErrNotLeader):
		return 0, ErrNotApplied
	case err != nil:
		return 0, ErrUnknownOutcome
	}
	if err, skipped := s.future.Response().(error); skipped {
		return 0, err
	}
	return s.future.Index(), nil
}

// PutMember adds a non-voter, or rewrites a member's record. It leaves a voter a voter. Like the three methods that
// follow, it returns once the change is committed.
func (t *Term) PutMember(m Member) error {
	return t.node.request(t.Ctx, func() raft.Future {
		return t.node.raft.AddNonvoter(raft.ServerID(m.ID), m.Address(), 0, 0)
	})
}

// Promote gives a member a vote.
func (t *Term) Promote(m Member) error {
	return t.node.request(t.Ctx, func() raft.Future {
		return t.node.raft.AddVoter(raft.ServerID(m.ID), m.Address(), 0, 0)
	})
}

// Demote takes a member's vote.
func (t *Term) Demote(m Member) error {
	return t.node.request(t.Ctx, func() raft.Future {
		return t.node.raft.DemoteVoter(raft.ServerID(m.ID), 0, 0)
	})
}

// Remove takes a member out of the configuration.
func (t *Term) Remove(m Member) error {
	return t.node.request(t.Ctx, func() raft.Future {
		return t.node.raft.RemoveServer(raft.ServerID(m.ID), 0, 0)
	})
}

// Transfer offers the lead to a voter. It returns nil once this node has stopped leading, whoever leads next.
func (t *Term) Transfer(ctx context.Context, to Member) error {
	t.node.transferBegan.Store(new(time.Now()))
	return await(ctx, t.node.raft.LeadershipTransferToServer(raft.ServerID(to.ID), to.Address()))
}

// checkTransfer stops a node whose Raft has been left believing in a transfer, since it would lead and refuse every
// write for ever.
func (n *Node) checkTransfer() {
	if began := n.transferBegan.Load(); began != nil && time.Since(*began) > stuckTransfer {
		n.cfg.Fatal(errors.New("a transfer of leadership never finished: start this node again"))
	}
}
