package zset

import (
	"encoding/binary"
	"math"
	"math/bits"
)

// packed is a run of members in order. Each is its length as a varint, its
// bytes, the width of its score, and so many leading bytes of the score's
// big-endian form: the rest are zero, as most are for a whole number.
type packed []byte

func appendPair(dst, member []byte, score float64) []byte {
	if score == 0 {
		score = 0 // as in Redis, only the large form keeps the sign of -0
	}
	raw := math.Float64bits(score)
	width := 8 - bits.TrailingZeros64(raw)/8
	dst = append(append(binary.AppendUvarint(dst, uint64(len(member))), member...), byte(width))
	return binary.BigEndian.AppendUint64(dst, raw)[:len(dst)+width]
}

// member returns the member at an offset, and the offsets of its score and of the next member.
func (p packed) member(at int) (member []byte, score, next int) {
	length, width := int(p[at]), 1
	if length >= 0x80 {
		long, n := binary.Uvarint(p[at:])
		length, width = int(long), n
	}
	end := at + width + length
	return p[at+width : end : end], end + 1, end + 1 + int(p[end])
}

// pair is member with the score read.
func (p packed) pair(at int) (member []byte, score float64, next int) {
	member, at, next = p.member(at)
	var raw uint64
	if at+8 <= len(p) {
		raw = binary.BigEndian.Uint64(p[at:]) &^ (math.MaxUint64 >> uint(8*(next-at)))
	} else {
		var padded [8]byte
		copy(padded[:], p[at:next])
		raw = binary.BigEndian.Uint64(padded[:])
	}
	return member, math.Float64frombits(raw), next
}

// skip returns the offset n members on from another.
func (p packed) skip(at, n int) int {
	for range n {
		_, _, at = p.member(at)
	}
	return at
}

// find returns a member's score and the offsets between which it lies.
func (p packed) find(member []byte) (score float64, at, next int, found bool) {
	for ; at < len(p); at = next {
		var m []byte
		m, _, next = p.member(at)
		if string(m) == string(member) {
			_, score, _ = p.pair(at)
			return score, at, next, true
		}
	}
	return 0, at, at, false
}

// search returns the rank and offset of the first member for which reached is true.
func (p packed) search(reached func(member []byte, score float64) bool) (rank, at int) {
	for ; at < len(p); rank++ {
		member, score, next := p.pair(at)
		if reached(member, score) {
			break
		}
		at = next
	}
	return rank, at
}

func (p packed) walk(from, to int, backward bool, yield func([]byte, float64) bool) {
	offsets := make([]int, 0, 128)
	for at := p.skip(0, from); from < to; from++ {
		member, score, next := p.pair(at)
		if backward {
			offsets = append(offsets, at)
		} else if !yield(member, score) {
			return
		}
		at = next
	}
	for i := len(offsets) - 1; i >= 0; i-- {
		if member, score, _ := p.pair(offsets[i]); !yield(member, score) {
			return
		}
	}
}
