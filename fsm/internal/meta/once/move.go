package once

import (
	"hash/maphash"
	"slices"

	"github.com/mayfly/mayfly/fsm/shard"
	"github.com/mayfly/mayfly/keyspace"
)

// A token lives in its command's slot, and is copied when that moves. The source keeps its own until they run out,
// and so does the target of a move that fails: that a token has been spent stays true.

// Reader goes through the tokens of one table, in the order in which they were spent. Its zero value is at the start.
type Reader struct {
	frozen Table
	// at is the next record's position, and left counts those from there on.
	at   position
	left int
	// seed tells whether the table has been emptied and begun again.
	seed maphash.Seed
}

// CatchUp has the reader go on to the table's present end. It needs the state's lock, which Next does not.
func (r *Reader) CatchUp(t *Table) {
	if r.seed != t.seed || r.at.before(t.head) {
		r.seed, r.at, r.left = t.seed, t.head, t.count
	} else {
		r.left += t.added - r.frozen.added
	}
	r.frozen = Table{segments: slices.Clone(t.segments), head: t.head, added: t.added}
}

// Next returns the next token that goes with the slots, or nil.
func (r *Reader) Next(slots *shard.Set) []byte {
	for r.left > 0 {
		var next record
		next, r.at = r.frozen.next(r.at)
		r.left--
		if next.slot() == anySlot || slots.Has(next.slot()) {
			return next
		}
	}
	return nil
}

// Receive adds a token from another shard's Reader, and reports whether it is well formed.
func (t *Table) Receive(token []byte, now keyspace.Millis) bool {
	r := record(token)
	if !r.whole() {
		return false
	}
	if !r.deadline().Passed(now) && t.find(r.key(), now) == nil {
		t.add(r)
	}
	return true
}
