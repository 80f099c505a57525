// Package resp writes replies in the Redis protocol, versions 2 and 3, and
// reads numbers by Redis's rules.
package resp

import (
	"iter"
	"strconv"
	"strings"

	"github.com/mayfly/mayfly/keyspace/meter"
)

// Error is a client's mistake. Its text starts with Redis's error code.
type Error string

func (e Error) Error() string { return string(e) }

// Writer collects replies. A RESP3 type is written in its RESP2 form unless
// RESP3 is set. The zero value is ready to use.
type Writer struct {
	// Buf holds what has been written. With a Quota it is only the last chunk.
	Buf   []byte
	RESP3 bool
	// Discard drops everything: nodes other than a write's origin build no reply.
	Discard bool
	// Limit, if positive, is the length that strings may not take Len past.
	// The first that would sets Overflow, and it and all after it are dropped.
	Limit    int
	Overflow bool
	// Quota, if set before the first write, is asked for all memory, and makes the
	// Writer keep its bytes in chunks. Read them with Bytes, Move or Drain.
	Quota Quota
	// Meter, if set, is charged for strings and floating-point numbers, also when they are dropped,
	// so that a node that builds no reply counts what the one that builds it does.
	Meter *meter.Meter
	// Peak is the greatest length that Truncate has met.
	Peak int

	sealed []chunk // the chunks before Buf
	start  int     // the position of Buf's first byte
}

// Len is the current position, for Truncate and the Insert methods.
func (w *Writer) Len() int { return w.start + len(w.Buf) }

// Truncate drops what was written after the position.
func (w *Writer) Truncate(pos int) {
	w.Peak = max(w.Peak, w.Len())
	if pos < w.start {
		w.unseal(pos)
	}
	w.Buf, w.Overflow = w.Buf[:pos-w.start], false
}

// framingBytes is enough for any number, or for what surrounds a string.
const framingBytes = 40

// allows reports whether a string of n bytes is to be written.
func (w *Writer) allows(n int) bool {
	w.Meter.Charge(meter.Reply + meter.Copy(n))
	return w.keeps(n)
}

// keeps is allows for a string that has been paid for.
func (w *Writer) keeps(n int) bool {
	if w.Discard {
		return false
	}
	if w.Limit > 0 && w.Len()+n > w.Limit {
		w.Overflow = true
	}
	return !w.Overflow
}

// fits reports whether Buf has room for n bytes and their framing as it is.
func (w *Writer) fits(n int) bool { return n <= ChunkBytes && n+framingBytes <= cap(w.Buf)-len(w.Buf) }

// ready makes room in Buf for a number or a header, unless replies are dropped.
func (w *Writer) ready() bool { return !w.Discard && (w.fits(0) || w.grow(framingBytes)) }

func appendHeader(b []byte, kind byte, n int64) []byte {
	if uint64(n) < 10 {
		return append(b, kind, byte('0'+n), '\r', '\n')
	}
	return append(strconv.AppendInt(append(b, kind), n, 10), '\r', '\n')
}

func (w *Writer) header(kind byte, n int) {
	if w.ready() {
		w.Buf = appendHeader(w.Buf, kind, int64(n))
	}
}

func (w *Writer) either(resp2, resp3 string) {
	switch {
	case !w.ready():
	case w.RESP3:
		w.Buf = append(w.Buf, resp3...)
	default:
		w.Buf = append(w.Buf, resp2...)
	}
}

func (w *Writer) endLine() { w.either("\r\n", "\r\n") }

// Raw appends bytes that are already in the protocol.
func (w *Writer) Raw(b []byte) {
	if w.allows(len(b)) {
		write(w, b)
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
	if w.allows(len(s)) {
		w.line('+', s)
	}
}

// Error writes an error, whose text starts with its code. Line breaks in it
// become spaces.
func (w *Writer) Error(s string) { w.line('-', s) }

var lineBreaks = strings.NewReplacer("\r", " ", "\n", " ")

func (w *Writer) line(kind byte, s string) {
	if w.ready() {
		w.Buf = append(w.Buf, kind)
		write(w, lineBreaks.Replace(s))
		w.endLine()
	}
}

// Int writes an integer.
func (w *Writer) Int(n int) { w.header(':', n) }

// Int64 writes an integer.
func (w *Writer) Int64(n int64) {
	if w.ready() {
		w.Buf = appendHeader(w.Buf, ':', n)
	}
}

// Bulk writes a binary-safe string.
func (w *Writer) Bulk(b []byte) { bulk(w, b) }

// BulkString writes a binary-safe string.
func (w *Writer) BulkString(s string) { bulk(w, s) }

func bulk[T string | []byte](w *Writer, s T) {
	if w.allows(len(s)) {
		writeBulk(w, s)
	}
}

func writeBulk[T string | []byte](w *Writer, s T) {
	if w.fits(len(s)) {
		w.Buf = append(append(appendHeader(w.Buf, '$', int64(len(s))), s...), '\r', '\n')
		return
	}
	w.header('$', len(s))
	write(w, s)
	w.endLine()
}

// BulkFrom writes a string of n bytes, which fill appends to its argument. A long
// string is better written with BulkPieces, which needs no buffer of its size.
func (w *Writer) BulkFrom(n int, fill func(dst []byte) []byte) {
	switch {
	case !w.allows(n):
	case w.fits(n):
		w.Buf = append(fill(appendHeader(w.Buf, '$', int64(n))), '\r', '\n')
	default:
		writeBulk(w, fill(make([]byte, 0, n)))
	}
}

// BulkPieces writes a string of n bytes, which the pieces add up to.
func (w *Writer) BulkPieces(n int, pieces iter.Seq[[]byte]) {
	if !w.allows(n) {
		return
	}
	w.header('$', n)
	for piece := range pieces {
		write(w, piece)
	}
	w.endLine()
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
	} else if w.allows(len(s)) {
		w.header('=', len("txt:")+len(s))
		write(w, "txt:")
		write(w, s)
		w.endLine()
	}
}

// Double writes a floating-point number, which is a string in RESP2.
func (w *Writer) Double(f float64) {
	w.Meter.Charge(meter.Reply + meter.Float)
	switch {
	case !w.ready():
	case w.RESP3:
		w.Buf = append(AppendFloat(append(w.Buf, ','), f), '\r', '\n')
	default:
		var scratch [32]byte
		if text := AppendFloat(scratch[:0], f); w.keeps(len(text)) {
			writeBulk(w, text)
		}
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
	end := w.Len()
	write()
	if w.Discard {
		return
	}
	var scratch [64]byte
	inserted := append(scratch[:0], w.Bytes(end, w.Len())...)
	overflow := w.Overflow
	w.Truncate(end)
	w.Overflow = overflow
	w.insert(pos, inserted)
}

// InsertArray puts the header of an array of n elements at the position.
func (w *Writer) InsertArray(pos, n int) { w.Insert(pos, func() { w.Array(n) }) }
