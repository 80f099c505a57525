package hll

import "slices"

// The sparse form lists the registers as runs of one rank:
//
//	00nnnnnn           n+1 empty registers
//	01nnnnnn nnnnnnnn  n+1 empty registers
//	1rrrrrnn           n+1 registers of rank r+1
//
// The same registers can be spelled in many ways. Edits split and join runs
// just where Redis does, so that both reach the same bytes and turn dense at
// the same moment.
const (
	longGapBit = 0x40
	rankedBit  = 0x80

	maxShortGap   = 64
	maxRankedRun  = 4
	maxSparseRank = 32

	// maxSparseLen spends two bytes on every register. A longer value is corrupt.
	maxSparseLen = headerLen + 2*numRegisters
	// joinSteps is how far past an edit neighbouring runs are joined.
	joinSteps = 5
)

type run struct {
	rank   uint8
	length int
}

// readRun returns the run at the front of p and its size in bytes, which is
// zero if no whole run is there.
func readRun(p []byte) (r run, size int) {
	switch {
	case len(p) == 0:
	case p[0] >= rankedBit:
		return run{p[0]>>2&(maxSparseRank-1) + 1, int(p[0]&(maxRankedRun-1)) + 1}, 1
	case p[0] < longGapBit:
		return run{0, int(p[0]) + 1}, 1
	case len(p) > 1:
		return run{0, int(p[0]-longGapBit)<<8 + int(p[1]) + 1}, 2
	}
	return run{}, 0
}

// appendTo writes nothing for a run of no length.
func (r run) appendTo(p []byte) []byte {
	switch n := r.length - 1; {
	case n < 0:
		return p
	case r.rank > 0:
		return append(p, rankedBit|(r.rank-1)<<2|byte(n))
	case n < maxShortGap:
		return append(p, byte(n))
	default:
		return append(p, longGapBit|byte(n>>8), byte(n))
	}
}

// mergeSparse fails unless the runs cover the registers exactly.
func (r *registers) mergeSparse(body []byte) error {
	rest := r[:]
	for len(body) > 0 {
		next, size := readRun(body)
		if size == 0 || next.length > len(rest) {
			return errCorrupt
		}
		if next.rank > 0 {
			for i := range next.length {
				rest[i] = max(rest[i], next.rank)
			}
		}
		body, rest = body[size:], rest[next.length:]
	}
	if len(rest) > 0 {
		return errCorrupt
	}
	return nil
}

// place is where a run starts: at a byte of the value, and at a register.
type place struct{ at, index int }

// sparse is a private copy of a sparse value, header and all, being edited.
type sparse struct {
	value []byte
	// resume is a run at or before the last edit. Searching from it makes a
	// series of edits in ascending order take one pass.
	resume place
}

// outcome is how an attempt to raise a register ended.
type outcome uint8

const (
	unchanged outcome = iota
	raised
	needsDense
	corrupt
)

// seek returns the run that holds the register and the one before it. For the
// first run, the two are the same.
func (s *sparse) seek(index int) (before, here place, found bool) {
	here = s.resume
	if r, _ := readRun(s.value[here.at:]); here.at == 0 || index < here.index+r.length {
		here = place{at: headerLen}
	}
	for before = here; ; {
		r, size := readRun(s.value[here.at:])
		if size == 0 || index < here.index+r.length {
			return before, here, size > 0
		}
		before, here = here, place{here.at + size, here.index + r.length}
	}
}

// raise lifts a register to the rank, unless the value would grow past maxLen.
func (s *sparse) raise(index int, rank uint8, maxLen int) outcome {
	if rank > maxSparseRank {
		return needsDense
	}
	before, here, found := s.seek(index)
	if !found {
		return corrupt
	}
	s.resume = before
	old, size := readRun(s.value[here.at:])
	if old.rank >= rank {
		return unchanged
	}
	var scratch [5]byte
	pieces := run{old.rank, index - here.index}.appendTo(scratch[:0])
	pieces = run{rank, 1}.appendTo(pieces)
	pieces = run{old.rank, here.index + old.length - index - 1}.appendTo(pieces)
	if growth := len(pieces) - size; growth > 0 && len(s.value)+growth > maxLen {
		return needsDense
	}
	s.value = slices.Replace(s.value, here.at, here.at+size, pieces...)
	s.join(before.at)
	return raised
}

// join makes one run of neighbours that have the same rank, from a byte on.
func (s *sparse) join(at int) {
	for range joinSteps {
		left, size := readRun(s.value[at:])
		right, _ := readRun(s.value[at+size:])
		both := run{left.rank, left.length + right.length}
		if left.rank > 0 && left.rank == right.rank && both.length <= maxRankedRun {
			s.value = append(both.appendTo(s.value[:at]), s.value[at+2:]...)
		} else {
			at += size
		}
	}
}
