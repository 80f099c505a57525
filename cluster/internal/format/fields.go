package format

import (
	"encoding/binary"
	"errors"
)

var errShort = errors.New("data is cut short")

// AppendUints appends each value as a varint.
func AppendUints(buf []byte, values ...uint64) []byte {
	for _, v := range values {
		buf = binary.AppendUvarint(buf, v)
	}
	return buf
}

// AppendBytes appends a length and then the bytes.
func AppendBytes(buf, data []byte) []byte {
	return append(binary.AppendUvarint(buf, uint64(len(data))), data...)
}

// Flag is a bool as a field.
func Flag(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}

// Reader takes fields off the front of a buffer. After the first failure it
// returns zero values, so the caller checks Err once, at the end.
type Reader struct {
	rest []byte
	err  error
}

// NewReader reads from data.
func NewReader(data []byte) *Reader { return &Reader{rest: data} }

// Uint reads a varint.
func (r *Reader) Uint() uint64 {
	v, n := binary.Uvarint(r.rest)
	if n <= 0 {
		r.rest, r.err = nil, errShort
		return 0
	}
	r.rest = r.rest[n:]
	return v
}

// Bytes reads what AppendBytes wrote, without copying.
func (r *Reader) Bytes() []byte {
	n := r.Uint()
	if n > uint64(len(r.rest)) {
		r.rest, r.err = nil, errShort
		return nil
	}
	data := r.rest[:n:n]
	r.rest = r.rest[n:]
	return data
}

// More reports whether anything is left to read.
func (r *Reader) More() bool { return len(r.rest) > 0 }

// Err returns the first failure.
func (r *Reader) Err() error { return r.err }
