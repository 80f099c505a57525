package once

import (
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

const (
	segmentBytes = 64 << 10
	// The index is cleared of this many purged tokens with each entry, and each new token. Clearing
	// millions in one go would hold up the log.
	sweptPerEntry = 512
	sweptPerToken = 2
)

// Table holds the spent tokens, as a queue in the order in which they were spent.
//
//	segments:  [ purged, still indexed | in the table ... ] [ ... ] [ ... room ]
//	             ^ swept                 ^ head
//
// Only the records from head on are replicated state. Their bytes are never changed, so a snapshot
// shares them. Nothing here holds a pointer for each token, so the collector has little to visit.
type Table struct {
	segments [][]byte
	// first is the number of segments[0]. The one at swept is always that one.
	first       uint32
	swept, head position
	// index finds the newest record of each token.
	index map[name]position
	seeds [2]maphash.Seed

	count int
	bytes int64
}

// position is where a record starts, or where the next one may.
type position struct{ segment, offset uint32 }

func (p position) before(other position) bool {
	return p.segment < other.segment || (p.segment == other.segment && p.offset < other.offset)
}

// name stands for a user's token. With 128 bits, from seeds that no client knows, no two collide.
type name [2]uint64

func newTable() *Table {
	return &Table{index: map[name]position{}, seeds: [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}}
}

// Of returns the state's table.
func Of(s *engine.State) *Table { return engine.SectionOf[*Table](s) }

// Size returns the number of tokens, and what they count for against once-max-bytes.
func (t *Table) Size() (tokens int, bytes int64) { return t.count, t.bytes }

func (t *Table) nameOf(key []byte) name {
	return name{maphash.Bytes(t.seeds[0], key), maphash.Bytes(t.seeds[1], key)}
}

// appendKey joins a user and a token, so that no other pair gives the same bytes.
func appendKey(dst []byte, user string, token []byte) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(user)))
	return append(append(dst, user...), token...)
}

// next returns the record at the position, which must not be the end, and the position after it.
func (t *Table) next(at position) (record, position) {
	if int(at.offset) == len(t.segments[at.segment-t.first]) {
		at = position{segment: at.segment + 1}
	}
	r := cutRecord(t.segments[at.segment-t.first][at.offset:])
	return r, position{at.segment, at.offset + uint32(len(r))}
}

// find returns the record of a token that is still alive, or nil.
func (t *Table) find(key []byte, now keyspace.Millis) record {
	at, found := t.index[t.nameOf(key)]
	if !found || at.before(t.head) {
		return nil
	}
	r, _ := t.next(at)
	// After once-ttl has been lowered, a dead token can be queued behind a live one.
	if r.deadline().Passed(now) {
		return nil
	}
	return r
}

// Spent implements engine.TokenKeeper.
func (t *Table) Spent(user string, token []byte, now keyspace.Millis) bool {
	return t.find(appendKey(nil, user, token), now) != nil
}

// add copies a record to the end of the queue.
func (t *Table) add(r record) {
	t.sweep(sweptPerToken)
	last := len(t.segments) - 1
	if last < 0 || len(r) > cap(t.segments[last])-len(t.segments[last]) {
		t.segments = append(t.segments, make([]byte, 0, max(len(r), segmentBytes)))
		last++
	}
	t.index[t.nameOf(r.key())] = position{t.first + uint32(last), uint32(len(t.segments[last]))}
	t.segments[last] = append(t.segments[last], r...)
	t.count++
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
			t.sweep(sweptPerEntry)
			return
		}
		t.head = after
		t.count--
		t.bytes -= r.cost()
	}
	*t = *newTable() // a Go map never shrinks
}

// sweep frees what up to limit purged tokens still hold.
func (t *Table) sweep(limit int) {
	for ; limit > 0 && t.swept.before(t.head); limit-- {
		var r record
		r, t.swept = t.next(t.swept)
		if n := t.nameOf(r.key()); t.index[n].before(t.head) {
			delete(t.index, n)
		}
		if t.swept.segment > t.first {
			t.segments[0] = nil
			t.segments = t.segments[1:]
			t.first++
		}
	}
}

// Fork returns nil, since no read uses the table.
func (t *Table) Fork() engine.Section { return nil }

// Freeze copies one slice header for each segment, however many tokens there are.
func (t *Table) Freeze() func(*keyspace.Encoder) {
	frozen := Table{segments: slices.Clone(t.segments), first: t.first, head: t.head, count: t.count}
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
