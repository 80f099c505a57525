package hll

import (
	"encoding/binary"

	"github.com/mayfly/mayfly/fsm/internal/data/strs"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/meter"
)

// The header is the magic word, the form, three unused bytes, and a cached
// count whose highest bit marks it as stale. The dense form follows it with
// six bits for each register, lowest bit first; sparse.go has the other form.
const (
	magic     = "HYLL"
	formAt    = 4
	cacheAt   = 8
	staleAt   = 15
	staleBit  = 0x80
	headerLen = 16
	denseLen  = headerLen + numRegisters*rankBits/8

	denseForm  = 0
	sparseForm = 1
)

const (
	errNotHLL  resp.Error = "WRONGTYPE Key is not a valid HyperLogLog string value."
	errCorrupt resp.Error = "INVALIDOBJ Corrupted HLL object detected"
)

// registersPrice is the price of one pass over all the registers.
const registersPrice meter.Work = numRegisters

type header [headerLen]byte

// readHeader fails unless the string looks like a HyperLogLog.
func readHeader(e keyspace.Entry) (h header, err error) {
	strs.AppendRange(h[:0], e, 0, headerLen)
	if strs.Len(e) < headerLen || string(h[:formAt]) != magic || h[formAt] > sparseForm ||
		h.dense() && strs.Len(e) != denseLen {
		return h, errNotHLL
	}
	return h, nil
}

func (h *header) dense() bool { return h[formAt] == denseForm }

// cached returns the count that a Redis left in the header, if it still holds.
func (h *header) cached() (count int64, valid bool) {
	return int64(binary.LittleEndian.Uint64(h[cacheAt:])), h[staleAt]&staleBit == 0
}

// emptyValue returns a HyperLogLog that has seen nothing.
func emptyValue(m *meter.Meter) keyspace.Entry {
	h := header{formAt: sparseForm}
	copy(h[:], magic)
	return keyspace.Entry{Type: keyspace.String, Packed: run{length: numRegisters}.appendTo(h[:]), Meter: m}
}

// merge raises the registers to those of a value with this header.
func (r *registers) merge(h header, e keyspace.Entry) error {
	e.Meter.Charge(registersPrice)
	if h.dense() {
		var body [denseLen - headerLen]byte
		r.mergeDense(strs.AppendRange(body[:0], e, headerLen, denseLen))
		return nil
	}
	if strs.Len(e) > maxSparseLen {
		return errCorrupt
	}
	e.Meter.ChargeEach(strs.Len(e), meter.Step)
	return r.mergeSparse(strs.Bytes(e)[headerLen:])
}

func (r *registers) mergeDense(body []byte) {
	for to := r[:]; len(to) >= 4 && len(body) >= 3; to, body = to[4:], body[3:] {
		four := uint32(body[0]) | uint32(body[1])<<8 | uint32(body[2])<<16
		to[0] = uint8(max(uint32(to[0]), four&rankMask))
		to[1] = uint8(max(uint32(to[1]), four>>rankBits&rankMask))
		to[2] = uint8(max(uint32(to[2]), four>>(2*rankBits)&rankMask))
		to[3] = uint8(max(uint32(to[3]), four>>(3*rankBits)))
	}
}

// denseValue packs the registers behind the header.
func (r *registers) denseValue(h header) []byte {
	h[formAt] = denseForm
	value := append(make([]byte, 0, denseLen), h[:]...)
	for p := r[:]; len(p) >= 4; p = p[4:] {
		four := uint32(p[0]) | uint32(p[1])<<rankBits | uint32(p[2])<<(2*rankBits) | uint32(p[3])<<(3*rankBits)
		value = append(value, byte(four), byte(four>>8), byte(four>>16))
	}
	return value
}

// raiseDense lifts one register of a dense value to the rank, if it is lower,
// touching only the bytes that hold it.
func raiseDense(e *keyspace.Entry, index int, rank uint8) (raised bool, err error) {
	var window [2]byte
	at, shift := headerLen+index*rankBits/8, index*rankBits%8
	n := len(strs.AppendRange(window[:0], *e, at, at+2)) // the last register has only one
	pair := binary.LittleEndian.Uint16(window[:])
	if uint8(pair>>shift&rankMask) >= rank {
		return false, nil
	}
	binary.LittleEndian.PutUint16(window[:], pair&^(rankMask<<shift)|uint16(rank)<<shift)
	return true, strs.WriteAt(e, window[:n], at)
}
