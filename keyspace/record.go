package keyspace

import (
	"encoding/binary"
	"sync/atomic"
	"unsafe"
)

// record is one key and its entry, packed in a page. The slice runs on to the end of the page.
//
//	4 bytes   hint
//	4         header
//	8         if timed: the deadline in the top 48 bits, over the record's place in the timer heap
//	16        if wide: Deadline and FieldDeadline in full, for when those 48 bits cannot say it all
//	          the key
//	2 + n     if hasChannel: the channel's length, then the channel
//	          the value, unless spilled
//	0-3       padding, which keeps the next record's hint aligned for atomic access
type record []byte

// header holds, from the low bits up: the Type, five flags, the key's length in 11 bits, and in 12
// more the value's length or, if spilled, the number of the record's spill.
type header uint32

const (
	timed header = 1 << (4 + iota)
	wide
	hasChannel
	spilled
	// longNames means that the key and the channel are in the spill too.
	longNames

	typeMask = timed - 1
	flagMask = timed | wide | hasChannel | spilled | longNames

	keyShift   = 9
	valueShift = 20
	lengthMask = 1<<11 - 1
)

const (
	recordAlign = 4
	// maxRecord bounds both the cost of moving a record and the waste at the end of a page.
	maxRecord = 512

	headerAt = 4
	timerAt  = 8
	wideAt   = 16
)

var le = binary.LittleEndian

func (h header) has(flag header) bool { return h&flag != 0 }
func (h header) keyLen() int          { return int(h >> keyShift & lengthMask) }
func (h header) valueLen() int        { return int(h >> valueShift) }
func (h header) spill() int           { return int(h >> valueShift) }

func (h header) withSpill(i int) header { return h&(1<<valueShift-1) | header(i)<<valueShift }

// keyAt returns the offset of the key in the record.
func (h header) keyAt() int {
	switch {
	case h.has(wide):
		return wideAt + 16
	case h.has(timed):
		return wideAt
	}
	return timerAt
}

func aligned(n int) int { return (n + recordAlign - 1) &^ (recordAlign - 1) }

// layout returns the header and the size of the record for an entry, with no spill number yet.
func layout(key []byte, e *Entry) (header, int) {
	h := header(e.Type) & typeMask
	if e.FieldDeadline != 0 || uint64(e.Deadline) >= 1<<48 {
		h |= timed | wide
	} else if e.Deadline != 0 {
		h |= timed
	}
	size := h.keyAt() + len(key)
	if e.Channel != nil {
		size += 2 + len(e.Channel)
	}
	if size > maxRecord {
		return h | spilled | longNames, h.keyAt()
	}
	h |= header(len(key)) << keyShift
	if e.Channel != nil {
		h |= hasChannel
	}
	if e.Object != nil || size+len(e.Packed) > maxRecord {
		return h | spilled, aligned(size)
	}
	return h | header(len(e.Packed))<<valueShift, aligned(size + len(e.Packed))
}

// write fills in all but the hint and the place in the timer heap.
func (r record) write(h header, key []byte, e *Entry) {
	r.setHeader(h)
	if h.has(timed) {
		le.PutUint64(r[timerAt:], uint64(e.Deadline)<<16|uint64(r.timer()))
	}
	if h.has(wide) {
		le.PutUint64(r[wideAt:], uint64(e.Deadline))
		le.PutUint64(r[wideAt+8:], uint64(e.FieldDeadline))
	}
	if h.has(longNames) {
		return
	}
	at := h.keyAt()
	at += copy(r[at:], key)
	if h.has(hasChannel) {
		le.PutUint16(r[at:], uint16(len(e.Channel)))
		at += 2 + copy(r[at+2:], e.Channel)
	}
	if !h.has(spilled) {
		copy(r[at:], e.Packed)
	}
}

// read fills in a zero Entry with what the record itself holds, and returns the key.
func (r record) read(e *Entry) (key []byte) {
	h := r.header()
	e.Type = Type(h & typeMask)
	if h.has(timed) {
		e.Deadline, e.FieldDeadline = r.deadlines()
	}
	key = r.cut(h.keyAt(), h.keyLen())
	at := h.keyAt() + len(key)
	if h.has(hasChannel) {
		e.Channel = r.cut(at+2, int(le.Uint16(r[at:])))
		at += 2 + len(e.Channel)
	}
	if !h.has(spilled) {
		e.Packed = r.cut(at, h.valueLen())
	}
	return key
}

// cut leaves no spare capacity, so that a caller's append cannot run over the next record.
func (r record) cut(at, n int) []byte { return r[at : at+n : at+n] }

func (r record) size() int {
	h := r.header()
	n := h.keyAt() + h.keyLen()
	if h.has(hasChannel) {
		n += 2 + int(le.Uint16(r[n:]))
	}
	if !h.has(spilled) {
		n += h.valueLen()
	}
	return aligned(n)
}

func (r record) header() header     { return header(le.Uint32(r[headerAt:])) }
func (r record) setHeader(h header) { le.PutUint32(r[headerAt:], uint32(h)) }

// The hint and the place in the timer heap change while a view shares the page. Views read neither.
func (r record) hint() *atomic.Uint32 { return (*atomic.Uint32)(unsafe.Pointer(&r[0])) }

// setHint is for the writer, which has no reader to race with.
func (r record) setHint(hint uint32) { binary.NativeEndian.PutUint32(r, hint) }

// The methods below are for timed records only.

func (r record) timer() int     { return int(le.Uint16(r[timerAt:])) }
func (r record) setTimer(i int) { le.PutUint16(r[timerAt:], uint16(i)) }

func (r record) deadlines() (key, field Deadline) {
	if r.header().has(wide) {
		return Deadline(le.Uint64(r[wideAt:])), Deadline(le.Uint64(r[wideAt+8:]))
	}
	return Deadline(le.Uint16(r[timerAt+2:])) | Deadline(le.Uint32(r[timerAt+4:]))<<16, 0
}

func (r record) due() Deadline { return earlier(r.deadlines()) }
