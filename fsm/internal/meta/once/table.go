package once

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/maphash"
	"slices"

	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/level"
	"github.com/mayfly/mayfly/keyspace"
)

// Family has the table and no command: a token is a field of the command that it guards.
var Family = &engine.Family{
	SectionName: "tokens", SectionLevel: level.Two, Section: func() engine.Section { return newTable() },
}

const segmentBytes = 64 << 10

// Table holds the spent tokens, as a queue in the order in which they were spent.
//
//	segments:  [ purged | in the table ... ] [ ... ] [ ... room ]
//	                      ^ head
//
// Only the records from head on are replicated state. Their bytes are never changed, so a snapshot
// shares them. Nothing here holds a pointer for each token, so the collector has little to visit.
type Table struct {
	segments [][]byte
	// head is always in segments[0]. Segments keep their numbers as older ones go.
	head  position
	index [1 << partBits]part
	// seed is this node's own, so that no client can choose tokens that collide.
	seed maphash.Seed

	count int
	// added counts the records since the table was last empty, for a Reader. It is no part of the state.
	added int
	bytes int64
}

// position is where a record starts, or where the next one may.
type position struct{ segment, offset uint32 }

func (p position) before(other position) bool {
	return p.segment < other.segment || (p.segment == other.segment && p.offset < other.offset)
}

func newTable() *Table { return &Table{seed: maphash.MakeSeed()} }

// Of returns the state's table.
func Of(s *engine.State) *Table { return engine.SectionOf[*Table](s) }

// Size returns the number of tokens, and what they count for against once-max-bytes.
func (t *Table) Size() (tokens int, bytes int64) { return t.count, t.bytes }

// locate returns a key's hash, which is never zero, and its part of the index.
func (t *Table) locate(key []byte) (uint64, *part) {
	hash := max(maphash.Bytes(t.seed, key), 1)
	return hash, &t.index[hash>>(64-partBits)]
}

// appendKey joins a user and a token, so that no other pair gives the same bytes.
func appendKey(dst []byte, user string, token []byte) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(user)))
	return append(append(dst, user...), token...)
}

// next returns the record at the position, which must not be the end, and the position after it.
func (t *Table) next(at position) (record, position) {
	if int(at.offset) == len(t.segments[at.segment-t.head.segment]) {
		at = position{segment: at.segment + 1}
	}
	r := cutRecord(t.segments[at.segment-t.head.segment][at.offset:])
	return r, position{at.segment, at.offset + uint32(len(r))}
}

// find returns the record of a token that is still alive, or nil.
func (t *Table) find(key []byte, now keyspace.Millis) record {
	hash, s := t.locate(key)
	for n := range s.slots {
		entry := s.probe(hash, n)
		if entry.hash == 0 {
			break
		}
		if entry.hash != hash || entry.at.before(t.head) {
			continue
		}
		// After once-ttl has been lowered, a dead token can be queued behind a live one.
		if r, _ := t.next(entry.at); bytes.Equal(r.key(), key) && !r.deadline().Passed(now) {
			return r
		}
	}
	return nil
}

// Spent implements engine.TokenKeeper.
func (t *Table) Spent(user string, token []byte, now keyspace.Millis) bool {
	return t.find(appendKey(nil, user, token), now) != nil
}

// add copies a record to the end of the queue.
func (t *Table) add(r record) {
	last := len(t.segments) - 1
	if last < 0 || len(r) > cap(t.segments[last])-len(t.segments[last]) {
		t.segments = append(t.segments, make([]byte, 0, max(len(r), segmentBytes)))
		last++
	}
	hash, s := t.locate(r.key())
	s.put(slot{hash, position{t.head.segment + uint32(last), uint32(len(t.segments[last]))}}, t.head)
	t.segments[last] = append(t.segments[last], r...)
	t.count++
	t.added++
	t.bytes += r.cost()
}

// Purge removes dead tokens from the front of the queue. It comes before each entry. The order is
// that of the log, so every node has room for a new token at the same moment.
func (t *Table) Purge(now keyspace.Millis) {
	if t.count == 0 {
		return
	}
	for t.count > 0 {
		r, after := t.next(t.head)
		if !r.deadline().Passed(now) {
			return
		}
		if after.segment > t.head.segment {
			t.segments[0] = nil
			t.segments = t.segments[1:]
		}
		t.head = after
		t.count--
		t.bytes -= r.cost()
	}
	*t = *newTable() // frees the index
}

// Fork returns nil, since no read uses the table.
func (t *Table) Fork() engine.Section { return nil }

// Freeze copies one slice header for each segment, however many tokens there are.
func (t *Table) Freeze() func(*keyspace.Encoder) {
	frozen := Table{segments: slices.Clone(t.segments), head: t.head, count: t.count}
	return func(e *keyspace.Encoder) {
		e.Uint(uint64(frozen.count))
		at := frozen.head
		for range frozen.count {
			var r record
			r, at = frozen.next(at)
			e.Bytes(r)
		}
	}
}

// Load implements engine.Section.
func (t *Table) Load(d *keyspace.Decoder) {
	for n := d.Uint(); n > 0 && d.Err() == nil; n-- {
		if r := record(d.Bytes()); r.whole() {
			t.add(r)
		} else {
			d.Fail(errors.New("the record of a ONCE token is malformed"))
		}
	}
}
