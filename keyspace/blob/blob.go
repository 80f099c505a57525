// Package blob holds large strings that are edited in place.
package blob

import (
	"bytes"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/mayfly/mayfly/keyspace"
)

// MaxLen is the length of the longest string.
const MaxLen = 512 << 20

const (
	// chunkSize is part of the encoded form.
	chunkSize   = 16 << 10
	groupChunks = 128
)

// zeros stands in for whatever has never been written.
var zeros [chunkSize]byte

// owners numbers the blobs, from one.
var owners atomic.Uint64

// Blob is a string of up to MaxLen bytes, as a keyspace.Object.
//
// It is a two-level tree of chunks. Any list in the tree may stop short, and the bytes that it
// leaves out are zero, so a write far past the end costs one chunk. Each chunk and each group of
// chunks bears the number of the one blob that may change it in place. Clone gives both blobs new
// numbers, after which each copies what it touches.
type Blob struct {
	length int
	groups []group
	// owner is atomic because Clone changes it, and to its callers Clone is a read.
	owner atomic.Uint64
}

type group struct {
	owner  uint64
	chunks []chunk
}

type chunk struct {
	owner uint64
	data  []byte
}

// From returns a blob that holds a copy of p.
func From(p []byte) *Blob {
	b := new(Blob)
	b.owner.Store(owners.Add(1))
	b.WriteAt(p, 0)
	return b
}

// Len returns the length of the string.
func (b *Blob) Len() int { return b.length }

// Size returns the length too: which zeros take up memory is a matter of history, not of content.
func (b *Blob) Size() int64 { return int64(b.length) }

// Clone returns a *Blob that shares every chunk with b until one of the two writes to it.
func (b *Blob) Clone() keyspace.Object {
	c := From(nil)
	c.length, c.groups = b.length, slices.Clone(b.groups)
	b.owner.Store(owners.Add(1))
	return c
}

// WriteAt copies p to offset off, padding the string with zeros if it is shorter than that. An
// empty p changes nothing. The caller must keep the result within MaxLen.
func (b *Blob) WriteAt(p []byte, off int) {
	if len(p) == 0 {
		return
	}
	if off < 0 || off > MaxLen-len(p) {
		panic(fmt.Sprintf("blob: write of %d bytes at offset %d is out of range", len(p), off))
	}
	b.length = max(b.length, off+len(p))
	for len(p) > 0 {
		at := off % chunkSize
		n := copy(b.edit(off/chunkSize, min(chunkSize, at+len(p)))[at:], p)
		p, off = p[n:], off+n
	}
}

// Byte returns the byte at an offset, or zero past the end.
func (b *Blob) Byte(off int) byte {
	if data := b.stored(off / chunkSize); off%chunkSize < len(data) {
		return data[off%chunkSize]
	}
	return 0
}

// Or sets bits in the byte at an offset within the string.
func (b *Blob) Or(off int, bits byte) { b.edit(off/chunkSize, off%chunkSize+1)[off%chunkSize] |= bits }

// edit returns chunk i for writing, at least size bytes long.
func (b *Blob) edit(i, size int) []byte {
	owner := b.owner.Load()
	b.groups = extend(b.groups, i/groupChunks+1)
	g := &b.groups[i/groupChunks]
	if g.owner != owner {
		*g = group{owner, slices.Clone(g.chunks)}
	}
	g.chunks = extend(g.chunks, i%groupChunks+1)
	c := &g.chunks[i%groupChunks]
	size = max(size, len(c.data))
	if c.owner != owner || size > cap(c.data) {
		room := min(chunkSize, max(size, 2*len(c.data)))
		*c = chunk{owner, append(make([]byte, 0, room), c.data...)}
	}
	// A chunk never shrinks, so its spare capacity is still zero.
	c.data = c.data[:size]
	return c.data
}

// extend pads s with zero values to a length of at least n.
func extend[T any](s []T, n int) []T { return append(s, make([]T, max(0, n-len(s)))...) }

// stored returns the part of chunk i that is in memory.
func (b *Blob) stored(i int) []byte {
	if i/groupChunks < len(b.groups) {
		if chunks := b.groups[i/groupChunks].chunks; i%groupChunks < len(chunks) {
			return chunks[i%groupChunks].data
		}
	}
	return nil
}

// Chunks passes fn the bytes from offset from up to but not including to, in read-only pieces,
// until it returns false. The range is clipped to the string. Where one piece ends and the next
// begins is a matter of layout, on which no result may depend.
func (b *Blob) Chunks(from, to int, fn func([]byte) bool) {
	for from, to = max(from, 0), min(to, b.length); from < to; {
		data, at := b.stored(from/chunkSize), from%chunkSize
		if at >= len(data) {
			data = zeros[:]
		}
		end := min(len(data), at+to-from)
		if !fn(data[at:end:end]) {
			return
		}
		from += end - at
	}
}

// AppendRange appends to dst the bytes that Chunks would visit.
func (b *Blob) AppendRange(dst []byte, from, to int) []byte {
	from, to = max(from, 0), min(to, b.length)
	if from < to {
		dst = slices.Grow(dst, to-from)
	}
	b.Chunks(from, to, func(p []byte) bool {
		dst = append(dst, p...)
		return true
	})
	return dst
}

// Encode writes the length; then, for each chunk that is not all zeros, its number counted from one
// and its bytes without trailing zeros; then a zero.
func (b *Blob) Encode(e *keyspace.Encoder) {
	e.Uint(uint64(b.length))
	for i, g := range b.groups {
		for j, c := range g.chunks {
			if data := bytes.TrimRight(c.data, "\x00"); len(data) > 0 {
				e.Uint(uint64(i*groupChunks + j + 1))
				e.Bytes(data)
			}
		}
	}
	e.Uint(0)
}

// Decode reads what Encode wrote.
func Decode(d *keyspace.Decoder) (*Blob, error) {
	length := d.Uint()
	if length > MaxLen {
		d.Fail(fmt.Errorf("string of %d bytes is over the limit of %d", length, MaxLen))
	}
	b := From(nil)
	for last, number := uint64(0), d.Uint(); number != 0; last, number = number, d.Uint() {
		data := d.Bytes()
		off := (number - 1) * chunkSize
		if number <= last || number > MaxLen/chunkSize || len(data) > chunkSize || off+uint64(len(data)) > length {
			d.Fail(fmt.Errorf("chunk %d is out of place in a string of %d bytes", number, length))
			break
		}
		b.WriteAt(data, int(off))
	}
	if err := d.Err(); err != nil {
		return nil, err
	}
	b.length = int(length)
	return b, nil
}
