package write

import (
	"cmp"
	"slices"
	"time"

	"github.com/mayfly/mayfly/cluster/internal/consensus"
	"github.com/mayfly/mayfly/cluster/internal/format"
)

// An entry is closed at either limit. One proposal may pass the second; one that passes the first goes in pieces.
const (
	MaxEntryBytes = 1 << 20
	MaxEntryWork  = 4096
)

// interleavingLevel is the first at which a batch can go between the pieces of a write. Builds of level 1 would drop
// the pieces.
const interleavingLevel = 2

// A Batch is an entry of this node's on its way to the log, with the proposals that wait for it.
type Batch struct {
	// seq is the entry's sequence number, and seen the index that this node had applied when it was made.
	seq, seen uint64
	data      []byte
	made      time.Time
	// appended means that data has been given to this node's own Raft. Only the writer's goroutine uses the two.
	appended bool
	// proposals has one element for each part: nil once that proposal has timed out.
	proposals []*Proposal
	// upTo is how much of its one proposal a piece other than the last completes.
	upTo int
	// claimed means that the applier owns the proposals, which can no longer time out.
	claimed bool
	ended   chan struct{}
}

// Proposal returns the proposal behind a part of a claimed batch, or nil if nobody waits for it. b may be nil.
func (b *Batch) Proposal(part int) *Proposal {
	if b == nil {
		return nil
	}
	return b.proposals[part]
}

// nextBatch makes a batch of the proposals at the head of the queue, if any.
func (w *Writer) nextBatch() *Batch {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.queue) == 0 {
		return nil
	}
	w.seq++
	b := &Batch{seq: w.seq, seen: w.cfg.Progress.Index(), made: time.Now(), ended: make(chan struct{})}
	entry := format.Entry{Kind: format.Batch, Origin: w.cfg.ID, Boot: w.cfg.Boot, Seq: b.seq, Seen: b.seen}
	first, count := 0, 1
	switch head := w.queue[0]; {
	case w.othersTurn():
		entry.Offset = uint64(head.sent) // which tells every node to keep the pieces so far
		entry.Parts = leadingPayloads(w.queue[1:])
		first, count = 1, len(entry.Parts)
	case head.hello:
		entry.Kind = format.Hello
	case len(head.Payload) > MaxEntryBytes:
		end := min(head.sent+MaxEntryBytes, len(head.Payload))
		entry.Kind, entry.Offset, entry.Total = format.Piece, uint64(head.sent), uint64(len(head.Payload))
		entry.Parts = [][]byte{head.Payload[head.sent:end]}
		if end < len(head.Payload) {
			b.upTo = end
		}
	default:
		entry.Parts = leadingPayloads(w.queue)
		count = len(entry.Parts)
	}
	b.data = entry.Encode()
	b.proposals = slices.Clone(w.queue[first : first+count])
	w.queue = slices.Delete(w.queue, first, first+count)
	w.sentPiece = entry.Kind == format.Piece
	w.inFlight, w.bytes, w.work = b, 0, 0
	for _, p := range w.queue {
		w.count(p)
	}
	return b
}

// othersTurn reports whether a batch should go between two pieces of the proposal at the head of the queue, so that a
// large write does not hold up small ones. It needs w.mu.
func (w *Writer) othersTurn() bool {
	if !w.sentPiece || w.queue[0].sent == 0 || w.cfg.Level() < interleavingLevel {
		return false
	}
	// Small proposals overtake the large ones that wait too. Those in the queue are concurrent, so any order is right.
	slices.SortStableFunc(w.queue[1:], func(a, b *Proposal) int { return cmp.Compare(a.place(), b.place()) })
	return len(w.queue) > 1 && w.queue[1].place() == 0
}

// place is 0 for a proposal that may go between the pieces of another, and 1 for the rest.
func (p *Proposal) place() int {
	if p.hello || len(p.Payload) > MaxEntryBytes {
		return 1
	}
	return 0
}

// leadingPayloads returns the payloads of as many leading proposals as fit in one entry.
func leadingPayloads(queue []*Proposal) [][]byte {
	parts := make([][]byte, 0, min(len(queue), MaxEntryWork))
	size, work := 0, 0
	for _, p := range queue {
		size += len(p.Payload)
		work += max(p.Work, 1)
		if len(parts) > 0 && (p.hello || size > MaxEntryBytes || work > MaxEntryWork) {
			break
		}
		parts = append(parts, p.Payload)
	}
	return parts
}

// Claim gives the applier the batch in flight, if it has this sequence number. The applier must then call Finish.
func (w *Writer) Claim(seq uint64) *Batch {
	w.mu.Lock()
	defer w.mu.Unlock()
	b := w.inFlight
	if b == nil || b.seq != seq {
		return nil
	}
	b.claimed = true
	return b
}

// Finish ends a claimed batch, and wakes its callers of Propose with the outcome.
func (w *Writer) Finish(b *Batch, outcome error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.finish(b, outcome)
}

// Overtake ends the batch in flight if a snapshot may hold it, since its replies will then never be made here.
func (w *Writer) Overtake(mayHold func(seq, seen uint64) bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if b := w.inFlight; b != nil && mayHold(b.seq, b.seen) {
		w.finish(b, consensus.ErrUnknownOutcome)
	}
}

func (w *Writer) finish(b *Batch, outcome error) {
	now := time.Now()
	if b.upTo > 0 {
		if outcome == nil {
			b.proposals[0].sent = b.upTo
			b.proposals[0].progressed(now, now.Sub(b.made))
			w.requeue(b)
			return
		}
		outcome = consensus.ErrNotApplied
	}
	w.linger.committed(now, now.Sub(b.made))
	for _, p := range b.proposals {
		if p != nil {
			w.linger.expect(&p.proposer)
			p.done <- outcome
		}
	}
	w.end(b)
}

// takeBack ends a batch that surely was not appended. Its proposals go in a later one.
func (w *Writer) takeBack(b *Batch) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.inFlight == b && !b.claimed {
		w.requeue(b)
	}
}

// requeue ends a batch and puts the proposals that still wait back at the head of the queue.
func (w *Writer) requeue(b *Batch) {
	waiting := slices.DeleteFunc(b.proposals, func(p *Proposal) bool { return p == nil })
	for _, p := range waiting {
		if w.stopped {
			p.done <- consensus.ErrNotApplied
			continue
		}
		w.watch(p.deadline)
	}
	if !w.stopped {
		at := 0
		if len(w.queue) > 0 && w.queue[0].sent > 0 {
			at = 1 // a proposal that is half sent stays at the head
		}
		w.queue = slices.Insert(w.queue, at, waiting...)
	}
	w.end(b)
}

func (w *Writer) end(b *Batch) {
	w.inFlight = nil
	close(b.ended)
}
