package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/mayfly/mayfly/cluster/internal/format"
	"github.com/mayfly/mayfly/cluster/internal/peer"
)

const (
	// maxUnapplied bounds the entries that a leader has appended and not yet
	// applied. It is well below the queue at which Raft's main loop would block.
	maxUnapplied = 16
	// maxLeaderPayload leaves room for the envelope within a frame.
	maxLeaderPayload = peer.MaxFrame / 2
)

// Term is one spell of this node's leadership.
//
// It opens in two steps: the clock is settled, then a command is committed and
// applied. Only after that does it take writes and confirm reads, since only
// then is its commit index known to cover every earlier term.
type Term struct {
	c      *Cluster
	number uint64
	ctx    context.Context
	opened chan struct{}
	slots  chan struct{} // one for each unapplied entry

	committed atomic.Uint64     // the last index to announce
	notifiers map[string]signal // used only by the applier

	convoys    convoys
	electorate atomic.Pointer[electorate]

	changing sync.Mutex // held from the reading of the configuration to a change of it

	mu      sync.Mutex
	probers map[string]*prober
}

func newTerm(ctx context.Context, c *Cluster, number uint64) *Term {
	return &Term{
		c: c, number: number, ctx: ctx,
		opened:    make(chan struct{}),
		slots:     make(chan struct{}, maxUnapplied),
		convoys:   convoys{origins: map[string]*habit{}},
		notifiers: map[string]signal{},
		probers:   map[string]*prober{},
	}
}

func (t *Term) run() {
	c := t.c
	if !t.settleClock() {
		return
	}
	var opening []byte
	if c.cfg.Opening != nil {
		opening = c.cfg.Opening()
	}
	for t.Propose(opening) != nil {
		if !peer.Sleep(t.ctx, retryPause) {
			return
		}
	}
	close(t.opened)
	c.work.Go(t.keepClock)
	c.work.Go(t.keepMembers)
	if c.cfg.AuditEvery > 0 {
		c.work.Go(t.keepAuditing)
	}
	if c.cfg.Lead != nil {
		c.cfg.Lead(t.ctx, t)
	}
}

// awaitOpen reports whether the term has opened and not ended.
func (t *Term) awaitOpen() bool {
	select {
	case <-t.opened:
	case <-t.ctx.Done():
	}
	return t.ctx.Err() == nil
}

// Propose appends a command of the leader's own and waits until this node has
// applied it or the term has ended. It takes effect in this term or not at
// all, with a zero Origin and a stamp no earlier than any Now read before.
func (t *Term) Propose(payload []byte) error {
	if len(payload) > maxLeaderPayload {
		return fmt.Errorf("a command of %d bytes is too large: %w", len(payload), ErrNotApplied)
	}
	entry := format.Entry{Kind: format.Leader}
	if payload != nil {
		entry.Parts = [][]byte{payload}
	}
	_, err := t.append("", entry.Encode())
	return err
}

// append seals an encoded entry, which it keeps, and returns its index once it
// is applied here. It fails with ErrNotApplied or ErrUnknownOutcome. The origin
// is empty for the leader's own commands, which wait for no others.
func (t *Term) append(origin string, data []byte) (index uint64, err error) {
	select {
	case t.slots <- struct{}{}:
		defer func() { <-t.slots }()
	case <-t.ctx.Done():
	}
	if t.ctx.Err() != nil {
		return 0, ErrNotApplied
	}
	var future raft.ApplyFuture
	if origin == "" {
		future = t.submit(data)
	} else {
		var landed func()
		future, landed = t.joinConvoy(origin, data)
		defer landed()
	}
	switch err := await(t.ctx, future); {
	case errors.Is(err, raft.ErrLeadershipTransferInProgress):
		t.c.checkTransfer()
		return 0, ErrNotApplied
	case errors.Is(err, raft.ErrNotLeader):
		return 0, ErrNotApplied
	case err != nil:
		return 0, ErrUnknownOutcome
	}
	if err, skipped := future.Response().(error); skipped {
		return 0, err
	}
	return future.Index(), nil
}

// announce sends the commit notice for an entry of this term to every other member.
func (t *Term) announce(index uint64, members map[string]*session) {
	t.committed.Store(index)
	for id := range members {
		if id == t.c.origin.ID {
			continue
		}
		due, ok := t.notifiers[id]
		if !ok {
			due = newSignal()
			t.notifiers[id] = due
			go t.notify(id, due)
		}
		due.raise()
	}
}

func (t *Term) notify(id string, due signal) {
	for due.wait(t.ctx) {
		if t.c.transport.SendNotice(t.ctx, id, t.number, t.committed.Load()) != nil {
			peer.Sleep(t.ctx, commitTimeout)
		}
	}
}

// serveForward appends a member's entry. A refusal promises that it has not
// taken effect. The reply is a commit notice, with index 0 if the outcome is unknown.
func (c *Cluster) serveForward(call peer.Request) ([]byte, error) {
	// An entry that cannot be read would stop every node once committed.
	var entry format.Entry
	if err := entry.DecodeUnsealed(call.Body); err != nil {
		return nil, err
	}
	if entry.Origin != call.From || !entry.Kind.HasOrigin() {
		return nil, errors.New("the entry is not the caller's own")
	}
	t := c.view.Load().own
	if t == nil || !t.awaitOpen() {
		return nil, raft.ErrNotLeader
	}
	if !c.applier.isMember(call.From) {
		return nil, errors.New("the caller is not a member")
	}
	index, err := t.append(call.From, call.Body)
	if errors.Is(err, ErrNotApplied) {
		return nil, err
	}
	return format.AppendUints(nil, t.number, index), nil
}
