// Package journal keeps one node's record of what has lately changed, from which a mirror is fed.
//
// The journal is no part of the state. Every node applies the same entries, so the journals of all
// nodes say the same of a given stretch of the log, and a mirror can go on from any of them.
//
//	commands --> Journal (tap.go) --> chunks of records --> Round (round.go) --> frames (frames.go)
//
// A record of a change holds only the key's name. The value is fetched when the mirror asks, so a
// key that is written often is sent once a round, and sending it twice does no harm. A large value
// would cost too much that way. For it the record holds commands that repeat the change (edits.go).
//
// A shard speaks only of the keys that it serves when a round is captured. So it is silent on slots that have left.
// Of those that have come it knows no key, and names the slots.
//
// The machine's lock guards a Journal. Bytes that have been recorded are never changed, so a Round
// may read them with no lock.
package journal

import (
	"encoding/binary"

	"github.com/mayfly/mayfly/keyspace"
)

const (
	// maxBytes bounds a journal. Past it the oldest records go.
	maxBytes = 32 << 20
	// chunkBytes is the size past which the next entry starts a new chunk.
	chunkBytes = 64 << 10
)

// A record is its kind, a database, and a body with its length first.
type kind byte

const (
	kindEntry       kind = iota // the records that follow are of the entry whose index is the body
	kindKey                     // the body names a key that has changed
	kindEdit                    // the body is a key's name with its length first, and frames
	kindFlush                   // no body
	kindSwap                    // the body is the other database
	kindDefinitions             // functions or feeds may have changed
	kindWrite                   // a client made some of the entry's changes, and not only the leader
	kindGained                  // the body lists slots that the shard has begun to serve
)

// chunk holds the records of whole entries, up to the one with the index last.
type chunk struct {
	records []byte
	last    uint64
}

// Journal is an engine.Tap.
type Journal struct {
	// Until is the log time after which nobody wants the journal.
	Until keyspace.Millis

	// It holds all the changes of the entries after since, up to index.
	since, index uint64
	chunks       []chunk
	bytes        int
	// written is the latest entry that has a kindWrite.
	written uint64
	// changes counts all that have been heard of.
	changes uint64

	// running and watches are stacks, which are empty between commands.
	running []running
	watches []watch
	scratch []byte
}

// New returns the journal of the entries that follow the one with the index.
func New(index uint64) *Journal { return &Journal{since: index, index: index} }

// Enter comes before each entry.
func (j *Journal) Enter(index uint64) { j.index = index }

func (j *Journal) record(k kind, db int, body []byte) {
	if j.since == j.index {
		return // this entry alone has overflowed the journal
	}
	if len(body) > maxBytes {
		j.since, j.chunks, j.bytes = j.index, nil, 0
		return
	}
	n := len(j.chunks)
	if n == 0 || (j.chunks[n-1].last != j.index && len(j.chunks[n-1].records) >= chunkBytes) {
		j.chunks = append(j.chunks, chunk{records: make([]byte, 0, chunkBytes+chunkBytes/8)})
	}
	c := &j.chunks[len(j.chunks)-1]
	before := len(c.records)
	if c.last != j.index {
		var index [binary.MaxVarintLen64]byte
		c.records = appendRecord(c.records, kindEntry, 0, binary.AppendUvarint(index[:0], j.index))
		c.last = j.index
	}
	c.records = appendRecord(c.records, k, db, body)
	j.bytes += len(c.records) - before
	for j.bytes > maxBytes {
		j.since = j.chunks[0].last
		j.bytes -= len(j.chunks[0].records)
		j.chunks[0] = chunk{}
		j.chunks = j.chunks[1:]
	}
}

func appendRecord(dst []byte, k kind, db int, body []byte) []byte {
	return appendCounted(append(dst, byte(k), byte(db)), body)
}

func appendCounted(dst, text []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(text))), text...)
}

func cutCounted(p []byte) (text, rest []byte) {
	length, n := binary.Uvarint(p)
	end := n + int(length)
	return p[n:end], p[end:]
}
