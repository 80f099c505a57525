package once

import (
	"encoding/binary"

	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/shard"
	"github.com/mayfly/mayfly/keyspace"
)

// record is a spent token, in the same bytes in memory and in a snapshot: a header of little-endian
// numbers, the key (the user and the token), and the reply. No reply is empty, so an empty one
// stands for a reply that was not kept.
type record []byte

// Where the header's fields start.
const (
	atLength      = 0  // 4 bytes: of the whole record
	atKeyLength   = 4  // 4 bytes
	atDeadline    = 8  // 8 bytes
	atFingerprint = 16 // 8 bytes
	atProtocol    = 24 // 1 byte: 2 or 3
	atSlot        = 25 // 2 bytes: the command's slot, or anySlot
	headerBytes   = 27
)

// anySlot marks a token whose command had no slot, as none has before a cluster is sharded. Every move copies it.
const anySlot = shard.Slots

// tokenCost is what a token counts for beside its key and its reply: the header, and a place in
// the index. It is part of the log's meaning.
const tokenCost = 72

// startRecord begins a record with no reply in r's memory. The caller appends the reply, and seals it.
func startRecord(r record, op *engine.Op, deadline keyspace.Deadline) record {
	var header [headerBytes]byte
	r = appendKey(append(r[:0], header[:]...), op.User, op.Token)
	binary.LittleEndian.PutUint32(r[atKeyLength:], uint32(len(r)-headerBytes))
	binary.LittleEndian.PutUint64(r[atDeadline:], uint64(deadline))
	binary.LittleEndian.PutUint64(r[atFingerprint:], op.Fingerprint)
	slot, inSlot := op.Place.Slot()
	if !inSlot {
		slot = anySlot
	}
	binary.LittleEndian.PutUint16(r[atSlot:], uint16(slot))
	r[atProtocol] = 2
	if op.RESP3 {
		r[atProtocol] = 3
	}
	return r
}

func (r record) seal() { binary.LittleEndian.PutUint32(r[atLength:], uint32(len(r))) }

// cutRecord returns the sealed record with which the bytes start.
func cutRecord(b []byte) record { return b[:binary.LittleEndian.Uint32(b[atLength:])] }

// whole reports whether bytes from a snapshot or a chunk can be taken for a record.
func (r record) whole() bool {
	return len(r) >= headerBytes && int(binary.LittleEndian.Uint32(r[atLength:])) == len(r) &&
		r.keyEnd() <= len(r) && r.slot() <= anySlot
}

func (r record) keyEnd() int { return headerBytes + int(binary.LittleEndian.Uint32(r[atKeyLength:])) }

func (r record) key() []byte { return r[headerBytes:r.keyEnd()] }

func (r record) reply() []byte { return r[r.keyEnd():] }

func (r record) deadline() keyspace.Deadline {
	return keyspace.Deadline(binary.LittleEndian.Uint64(r[atDeadline:]))
}

func (r record) fingerprint() uint64 { return binary.LittleEndian.Uint64(r[atFingerprint:]) }

func (r record) protocol() int { return int(r[atProtocol]) }

func (r record) cost() int64 { return int64(tokenCost + len(r) - headerBytes) }

func (r record) slot() int { return int(binary.LittleEndian.Uint16(r[atSlot:])) }
