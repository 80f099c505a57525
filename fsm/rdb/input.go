package rdb

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/mayfly/mayfly/keyspace/meter"
)

const (
	// maxStringBytes is Redis's own limit.
	maxStringBytes = 512 << 20
	// lzfWindow is how far back compressed data can refer.
	lzfWindow = 8 << 10
)

// FormatError says what is wrong with the input, and how far into it.
type FormatError struct {
	Offset int64
	Cause  string
	// Skippable is set if a Skipper could read the file past this fault.
	Skippable bool
}

func (e *FormatError) Error() string { return fmt.Sprintf("%s (at offset %d)", e.Cause, e.Offset) }

// input reads the format's numbers and strings. After the first failure every
// method returns zeros, so a record can be read whole and checked once; a loop
// whose count came from the input checks ok each time round.
//
// It takes from its source only what it has used, since on a replication link
// commands follow the file.
type input struct {
	// source is nil when window is all that there is.
	source *bufio.Reader
	window []byte
	used   int
	// offset and sum cover what came before the window.
	offset int64
	sum    uint64
	err    error
	// taken, if set, is given the bytes as they are taken from the source.
	taken func([]byte)
	// meter, if set, is charged for each byte that compressed data expands to.
	meter *meter.Meter

	word    [20]byte
	history []byte
}

func (in *input) ok() bool { return in.err == nil }

func (in *input) stop(err error) {
	if in.err == nil && err != nil {
		in.err, in.window = err, in.window[:in.used]
	}
}

func (in *input) fail(format string, args ...any) {
	if in.ok() {
		in.stop(&FormatError{Offset: in.offset + int64(in.used), Cause: fmt.Sprintf(format, args...)})
	}
}

// settle takes the bytes that have been used from the source.
func (in *input) settle() {
	if in.taken != nil {
		in.taken(in.window[:in.used])
	}
	in.sum = checksum(in.sum, in.window[:in.used])
	in.offset += int64(in.used)
	_, _ = in.source.Discard(in.used) // they are in its buffer
	in.window, in.used = nil, 0
}

// some returns between one and n bytes, valid until the next read, or none after a failure.
func (in *input) some(n int) []byte {
	if in.used == len(in.window) && in.ok() {
		err := io.EOF
		if in.source != nil {
			in.settle()
			_, err = in.source.Peek(1)
			in.window, _ = in.source.Peek(in.source.Buffered()) // cannot fail
		}
		if errors.Is(err, io.EOF) {
			in.fail("the data is cut short")
		}
		in.stop(err)
	}
	p := in.window[in.used:]
	p = p[:min(n, len(p))]
	in.used += len(p)
	return p
}

func (in *input) runs(n int, fn func([]byte)) {
	for n > 0 && in.ok() {
		p := in.some(n)
		n -= len(p)
		fn(p)
	}
}

// fixed returns the next n bytes, which must fit in word.
func (in *input) fixed(n int) []byte {
	clear(in.word[:n])
	for have := 0; have < n && in.ok(); {
		have += copy(in.word[have:], in.some(n-have))
	}
	return in.word[:n]
}

func (in *input) byte() byte {
	if p := in.some(1); len(p) == 1 {
		return p[0]
	}
	return 0
}

func (in *input) uint64() uint64 { return binary.LittleEndian.Uint64(in.fixed(8)) }

func (in *input) length() uint64 { return in.lengthFrom(in.byte()) }

func (in *input) lengthFrom(first byte) uint64 {
	switch {
	case first < 0x40:
		return uint64(first)
	case first < 0x80:
		return uint64(first&0x3f)<<8 | uint64(in.byte())
	case first == 0x80:
		return uint64(binary.BigEndian.Uint32(in.fixed(4)))
	case first == 0x81:
		return binary.BigEndian.Uint64(in.fixed(8))
	}
	in.fail("the byte %#x does not start a length", first)
	return 0
}

func (in *input) stringLength(n uint64) int {
	if n > maxStringBytes {
		in.fail("a string claims %d bytes, and the limit is 512 MiB", n)
		return 0
	}
	return int(n)
}

// stringRuns passes fn the next string, in runs of bounded size.
func (in *input) stringRuns(fn func([]byte)) {
	switch first := in.byte(); first {
	case 0xc0, 0xc1, 0xc2:
		n := signed(in.fixed(1 << (first & 3)))
		fn(strconv.AppendInt(in.word[:0], n, 10))
	case 0xc3:
		compressed := in.stringLength(in.length())
		in.expand(compressed, in.stringLength(in.length()), fn)
	default:
		in.runs(in.stringLength(in.lengthFrom(first)), fn)
	}
}

func (in *input) appendString(dst []byte) []byte {
	in.stringRuns(func(p []byte) { dst = append(dst, p...) })
	return dst
}

// expand undoes LZF, a sequence of literal runs and copies of earlier output.
func (in *input) expand(compressed, size int, fn func([]byte)) {
	out := in.history[:0]
	for compressed > 0 && size >= 0 && in.ok() {
		control, before := int(in.byte()), len(out)
		if control < 32 {
			in.runs(control+1, func(p []byte) { out = append(out, p...) })
			compressed -= control + 2
		} else {
			n := control >> 5
			compressed -= 2
			if n == 7 {
				n += int(in.byte())
				compressed--
			}
			from := len(out) - 1 - ((control&31)<<8 | int(in.byte()))
			if from < 0 {
				in.fail("a compressed string refers to bytes before its start")
				return
			}
			for i := range n + 2 {
				out = append(out, out[from+i])
			}
		}
		size -= len(out) - before
		in.meter.Charge(meter.Work(len(out) - before))
		if spare := len(out) - lzfWindow; spare >= 8*lzfWindow {
			fn(out[:spare])
			out = append(out[:0], out[spare:]...)
		}
	}
	in.history = out
	if compressed != 0 || size != 0 {
		in.fail("a compressed string does not have the length that it claims")
	}
	fn(out)
}

// signed reads a little-endian integer of one to eight bytes.
func signed(p []byte) int64 {
	var word [8]byte
	copy(word[8-len(p):], p)
	return int64(binary.LittleEndian.Uint64(word[:])) >> (64 - 8*len(p))
}
