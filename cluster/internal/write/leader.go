package write

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"

	"github.com/mayfly/mayfly/cluster/internal/consensus"
	"github.com/mayfly/mayfly/cluster/internal/format"
	"github.com/mayfly/mayfly/cluster/internal/peer"
)

const (
	// maxUnapplied bounds the entries that a leader has appended and not yet applied. It is well below the queue at
	// which Raft's main loop would block.
	maxUnapplied = 16
	// maxLeaderPayload leaves room for the envelope within a frame.
	maxLeaderPayload = peer.MaxFrame / 2
)

// Leader is the leader's side of the write path.
type Leader struct {
	cfg   Config
	slots chan struct{} // holds a value for each unapplied entry

	mu      sync.Mutex // guards the fields below
	linger  linger
	origins map[string]*proposer
	forming *group
}

// NewLeader registers the handler for forwarded entries.
func NewLeader(cfg Config) *Leader {
	l := &Leader{cfg: cfg, slots: make(chan struct{}, maxUnapplied), origins: map[string]*proposer{}}
	cfg.Net.Handle(peer.OpForward, l.serveForward)
	return l
}

// serveForward appends a member's entry. A refusal promises that it has not taken effect. The reply is a commit
// notice, with index 0 if the outcome is unknown.
func (l *Leader) serveForward(call peer.Request) ([]byte, error) {
	// An entry that cannot be read would stop every node once committed.
	var entry format.Entry
	if err := entry.DecodeUnsealed(call.Body); err != nil {
		return nil, err
	}
	if entry.Origin != call.From || !entry.Kind.HasOrigin() {
		return nil, errors.New("the entry is not the caller's own")
	}
	// Only a leader has a term of its own. The term opens for writes once its first entry is applied.
	term := l.cfg.Consensus.View().Own
	if term == nil || !term.AwaitOpen() {
		return nil, consensus.ErrNotLeader
	}
	if !l.cfg.Progress.IsMember(call.From) {
		return nil, errors.New("the caller is not a member")
	}
	index, err := l.Append(term, call.From, call.Body)
	if errors.Is(err, consensus.ErrNotApplied) {
		return nil, err
	}
	return format.AppendUints(nil, term.Number, index), nil
}

// Append hands an encoded entry to Raft, which keeps the bytes and, once they are committed, gives them to
// apply.Applier.Apply on every node. It returns the index once this node has applied it, and fails with ErrNotApplied
// or ErrUnknownOutcome. The origin is empty for the leader's own entries, which wait for no others.
func (l *Leader) Append(term *consensus.Term, origin string, data []byte) (index uint64, err error) {
	// The slots bound the entries that are submitted and not yet applied.
	select {
	case l.slots <- struct{}{}:
		defer func() { <-l.slots }()
	case <-term.Ctx.Done():
	}
	if term.Ctx.Err() != nil {
		return 0, consensus.ErrNotApplied
	}
	if origin == "" {
		return l.submit(term, data).Wait()
	}
	g, submission := l.submitInGroup(term, origin, data)
	defer l.committed(g)
	return submission.Wait()
}

// submit seals an entry with what all nodes must agree on, the time and a random seed, and hands it to Raft.
func (l *Leader) submit(t *consensus.Term, data []byte) consensus.Submission {
	format.Seal(data, t.Number, l.cfg.Now(), rand.Uint64())
	return t.Submit(data)
}

// Propose appends a command of the leader's own, which may be nil. It takes effect in this term or not at all.
func (l *Leader) Propose(t *consensus.Term, payload []byte) error {
	if len(payload) > maxLeaderPayload {
		return fmt.Errorf("a command of %d bytes is too large: %w", len(payload), consensus.ErrNotApplied)
	}
	entry := format.Entry{Kind: format.Leader}
	if payload != nil {
		entry.Parts = [][]byte{payload}
	}
	_, err := l.Append(t, "", entry.Encode())
	return err
}

// Mark appends an entry at which every node takes a digest of its state.
func (l *Leader) Mark(t *consensus.Term) (index uint64, err error) {
	return l.Append(t, "", (&format.Entry{Kind: format.Mark}).Encode())
}

// Quiesce calls do at a moment when every entry that the term has stamped is applied, and stamps no other meanwhile.
// It does nothing if the term ends first. Only one goroutine of a term may use it.
func (l *Leader) Quiesce(t *consensus.Term, do func()) {
	for range maxUnapplied {
		select {
		case l.slots <- struct{}{}:
			defer func() { <-l.slots }()
		case <-t.Ctx.Done():
			return
		}
	}
	if t.Ctx.Err() == nil {
		do()
	}
}
