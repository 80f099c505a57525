// Package format holds the byte layouts of log entries and snapshots.
package format

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
)

const (
	entryVersion = 1
	// The header is the version, the checksum of all that follows it, and the
	// three fields that the leader fills in.
	checksumAt  = 1
	sealedAt    = 5
	entryHeader = sealedAt + 3*8
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Checksum extends a CRC-32C with more data. Start with zero.
func Checksum(sum uint32, data []byte) uint32 { return crc32.Update(sum, castagnoli, data) }

// Kind says what an entry's parts are.
type Kind uint64

const (
	// Batch holds whole proposals from one origin.
	Batch Kind = iota + 1
	// Piece holds a stretch of one large proposal.
	Piece
	// Hello holds nothing. It announces a new boot.
	Hello
	// Leader holds a command of the leader's own, and has no origin.
	Leader
	// Mark holds nothing and has no origin. Every node takes a digest of its state there.
	Mark
)

// HasOrigin tells a member's entries from those that a leader makes for the cluster.
func (k Kind) HasOrigin() bool { return k < Leader }

// Entry is the envelope round the payloads in one log entry.
type Entry struct {
	// Term, Stamp and Seed are set by Seal.
	Term  uint64
	Stamp int64
	Seed  uint64

	Kind   Kind
	Origin string
	Boot   uint64
	// Seq numbers the origin's entries within a boot.
	Seq uint64
	// Seen is the index that the origin had applied when it made the entry.
	Seen uint64
	// Offset and Total place a Piece within its proposal. From level 2, a Batch with an Offset goes between two pieces,
	// and keeps that many bytes of them. Any other entry of the origin drops them.
	Offset, Total uint64
	Parts         [][]byte
}

// Encode lays the entry out in a new buffer, ready for Seal.
func (e *Entry) Encode() []byte {
	size := entryHeader + 9*binary.MaxVarintLen64 + len(e.Origin)
	for _, part := range e.Parts {
		size += binary.MaxVarintLen32 + len(part)
	}
	buf := make([]byte, entryHeader, size)
	buf[0] = entryVersion
	// Format 1 holds the sequence number twice, and builds of level 1 read both.
	buf = AppendUints(buf, uint64(e.Kind), e.Boot, e.Seq, e.Seq, e.Seen, e.Offset, e.Total)
	buf = AppendBytes(buf, []byte(e.Origin))
	for _, part := range e.Parts {
		buf = AppendBytes(buf, part)
	}
	return buf
}

// Seal writes the leader's fields and the checksum into an encoded entry.
func Seal(data []byte, term uint64, stamp int64, seed uint64) {
	binary.BigEndian.PutUint64(data[sealedAt:], term)
	binary.BigEndian.PutUint64(data[sealedAt+8:], uint64(stamp))
	binary.BigEndian.PutUint64(data[sealedAt+16:], seed)
	binary.BigEndian.PutUint32(data[checksumAt:], Checksum(0, data[sealedAt:]))
}

// Decode reads a sealed entry into e, reusing its memory. Parts point into data.
func (e *Entry) Decode(data []byte) error {
	if err := e.DecodeUnsealed(data); err != nil {
		return err
	}
	if binary.BigEndian.Uint32(data[checksumAt:]) != Checksum(0, data[sealedAt:]) {
		return errors.New("checksum mismatch")
	}
	return nil
}

// DecodeUnsealed is Decode without the check of the checksum.
func (e *Entry) DecodeUnsealed(data []byte) error {
	if len(data) < entryHeader {
		return errShort
	}
	if data[0] != entryVersion {
		return fmt.Errorf("entry format %d is unknown to this build, which reads format %d", data[0], entryVersion)
	}
	e.Term = binary.BigEndian.Uint64(data[sealedAt:])
	e.Stamp = int64(binary.BigEndian.Uint64(data[sealedAt+8:]))
	e.Seed = binary.BigEndian.Uint64(data[sealedAt+16:])
	r := NewReader(data[entryHeader:])
	e.Kind = Kind(r.Uint())
	e.Boot, e.Seq, _ = r.Uint(), r.Uint(), r.Uint()
	e.Seen, e.Offset, e.Total = r.Uint(), r.Uint(), r.Uint()
	if origin := r.Bytes(); string(origin) != e.Origin {
		e.Origin = string(origin)
	}
	clear(e.Parts)
	e.Parts = e.Parts[:0]
	for r.More() {
		e.Parts = append(e.Parts, r.Bytes())
	}
	switch {
	case r.Err() != nil:
		return r.Err()
	case e.Kind < Batch || e.Kind > Mark:
		return fmt.Errorf("entry kind %d is unknown to this build", e.Kind)
	case e.Kind == Piece && len(e.Parts) != 1:
		return fmt.Errorf("a piece has %d parts", len(e.Parts))
	}
	return nil
}
