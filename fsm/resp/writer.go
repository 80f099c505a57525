// Package resp writes replies in the Redis protocol, versions 2 and 3, and
// reads numbers by Redis's rules.
package resp

import (
	"slices"
	"strconv"

	"github.com/tidwall/redcon"
)

// Error is a client's mistake. Its text starts with Redis's error code.
type Error string

func (e Error) Error() string { return string(e) }

// Writer collects replies. A RESP3 type is written in its RESP2 form unless
// RESP3 is set. The zero value is ready to use.
type Writer struct {
	Buf   []byte
	RESP3 bool
	// Discard drops everything: nodes other than a write's origin build no reply.
	Discard bool
	// Limit, if positive, is the length that strings may not take Buf past.
	// The first that would sets Overflow, and it and all after it are dropped.
	Limit    int
	Overflow bool
}

// Len is the current position, for Truncate and the Insert methods.
func (w *Writer) Len() int { return len(w.Buf) }

// Truncate drops what was written after the position.
func (w *Writer) Truncate(pos int) { w.Buf, w.Overflow = w.Buf[:pos], false }

func (w *Writer) room(n int) bool {
	if w.Discard {
		return false
	}
	if w.Limit > 0 && len(w.Buf)+n > w.Limit {
		w.Overflow = true
	}
	return !w.Overflow
}

func appendHeader(b []byte, kind byte, n int64) []byte {
	if uint64(n) < 10 {
		return append(b, kind, byte('0'+n), '\r', '\n')
	}
	return append(strconv.AppendInt(append(b, kind), n, 10), '\r', '\n')
}

func (w *Writer) header(kind byte, n int) {
	if !w.Discard {
		w.Buf = appendHeader(w.Buf, kind, int64(n))
	}
}

func (w *Writer) either(resp2, resp3 string) {
	switch {
	case w.Discard:
	case w.RESP3:
		w.Buf = append(w.Buf, resp3...)
	default:
		w.Buf = append(w.Buf, resp2...)
	}
}

// Raw appends bytes that are already in the protocol.
func (w *Writer) Raw(b []byte) {
	if w.room(len(b)) {
		w.Buf = append(w.Buf, b...)
	}
}

// OK writes +OK.
func (w *Writer) OK() { w.either("+OK\r\n", "+OK\r\n") }

// Null writes the missing string.
func (w *Writer) Null() { w.either("$-1\r\n", "_\r\n") }

// NullArray writes the missing array.
func (w *Writer) NullArray() { w.either("*-1\r\n", "_\r\n") }

// Bool writes a RESP3 boolean, which is 1 or 0 in RESP2.
func (w *Writer) Bool(b bool) {
	if b {
		w.either(":1\r\n", "#t\r\n")
	} else {
		w.either(":0\r\n", "#f\r\n")
	}
}

// Flag writes the integer 1 or 0 in either protocol.
func (w *Writer) Flag(b bool) {
	if b {
		w.Int(1)
	} else {
		w.Int(0)
	}
}

// Status writes a simple string. Line breaks in it become spaces.
func (w *Writer) Status(s string) {
	if w.room(len(s)) {
		w.Buf = redcon.AppendString(w.Buf, s)
	}
}

// Error writes an error, whose text starts with its code. Line breaks in it
// become spaces.
func (w *Writer) Error(s string) {
	if !w.Discard {
		w.Buf = redcon.AppendError(w.Buf, s)
	}
}

// Int writes an integer.
func (w *Writer) Int(n int) { w.header(':', n) }

// Int64 writes an integer.
func (w *Writer) Int64(n int64) {
	if !w.Discard {
		w.Buf = appendHeader(w.Buf, ':', n)
	}
}

// Bulk writes a binary-safe string.
func (w *Writer) Bulk(b []byte) {
	if w.room(len(b)) {
		w.Buf = append(append(appendHeader(w.Buf, '$', int64(len(b))), b...), '\r', '\n')
	}
}

// BulkString writes a binary-safe string.
func (w *Writer) BulkString(s string) {
	if w.room(len(s)) {
		w.Buf = append(append(appendHeader(w.Buf, '$', int64(len(s))), s...), '\r', '\n')
	}
}

// BulkFrom writes a string of n bytes, which fill appends to its argument.
func (w *Writer) BulkFrom(n int, fill func(dst []byte) []byte) {
	if w.room(n) {
		w.Buf = append(fill(slices.Grow(appendHeader(w.Buf, '$', int64(n)), n+2)), '\r', '\n')
	}
}

// Strings writes an array of strings.
func (w *Writer) Strings(items ...string) {
	w.Array(len(items))
	for _, s := range items {
		w.BulkString(s)
	}
}

// Text writes a report meant for people: a verbatim string in RESP3.
func (w *Writer) Text(s string) {
	if !w.RESP3 {
		w.BulkString(s)
	} else if w.room(len(s)) {
		w.Buf = append(appendHeader(w.Buf, '=', int64(len(s)+4)), "txt:"...)
		w.Buf = append(append(w.Buf, s...), '\r', '\n')
	}
}

// Double writes a floating-point number, which is a string in RESP2.
func (w *Writer) Double(f float64) {
	switch {
	case w.Discard:
	case w.RESP3:
		w.Buf = append(AppendFloat(append(w.Buf, ','), f), '\r', '\n')
	default:
		var scratch [32]byte
		w.Bulk(AppendFloat(scratch[:0], f))
	}
}

// Array starts an array of n elements.
func (w *Writer) Array(n int) { w.header('*', n) }

// Map starts a map of n pairs, which is a flat array in RESP2.
func (w *Writer) Map(n int) {
	if w.RESP3 {
		w.header('%', n)
	} else {
		w.header('*', 2*n)
	}
}

// Set starts a set of n elements.
func (w *Writer) Set(n int) { w.aggregate('~', n) }

// Push starts an out-of-band message of n elements.
func (w *Writer) Push(n int) { w.aggregate('>', n) }

func (w *Writer) aggregate(resp3 byte, n int) {
	if w.RESP3 {
		w.header(resp3, n)
	} else {
		w.header('*', n)
	}
}

// Insert moves what write produces to an earlier position. It serves headers
// whose length is known only after their elements have been written.
func (w *Writer) Insert(pos int, write func()) {
	end := len(w.Buf)
	write()
	var scratch [64]byte
	inserted := append(scratch[:0], w.Buf[end:]...)
	w.Buf = slices.Insert(w.Buf[:end], pos, inserted...)
}

// InsertArray puts the header of an array of n elements at the position.
func (w *Writer) InsertArray(pos, n int) { w.Insert(pos, func() { w.Array(n) }) }
