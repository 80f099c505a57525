package list

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"
)

// An element is stored as its length, its bytes, and its length again with the
// varint's bytes reversed, so that a run of elements can be read from either end.

func storedSize(length int) int { return length + 2*varintSize(length) }

func varintSize(n int) int { return (bits.Len(uint(n)|1) + 6) / 7 }

func appendElement(dst, element []byte) []byte {
	return appendTrailer(append(binary.AppendUvarint(dst, uint64(len(element))), element...), len(element))
}

func appendTrailer(dst []byte, n int) []byte {
	end := len(dst)
	dst = binary.AppendUvarint(dst, uint64(n))
	slices.Reverse(dst[end:])
	return dst
}

func cutTrailer(p []byte) (rest []byte, n int) {
	for shift := 0; ; shift += 7 {
		b := p[len(p)-1]
		p, n = p[:len(p)-1], n|int(b&0x7f)<<shift
		if b < 0x80 {
			return p, n
		}
	}
}

func cutFirst(p []byte) (element, rest []byte) {
	length, width := binary.Uvarint(p)
	end := width + int(length)
	return p[width:end:end], p[end+width:]
}

func cutLast(p []byte) (element, rest []byte) {
	p, length := cutTrailer(p)
	return p[len(p)-length : len(p) : len(p)], p[:len(p)-length-varintSize(length)]
}

// chunk is a run of n elements in buf[start:]. The room on both sides of them
// lets a push or pop at either end leave the others in place.
type chunk struct {
	owner    *owner
	buf      []byte
	start, n int
}

func (c *chunk) data() []byte { return c.buf[c.start:] }
func (c *chunk) size() int    { return len(c.buf) - c.start }

// offset returns where element i begins in data, walking from the nearer end.
func (c *chunk) offset(i int) int {
	p := c.data()
	if i <= c.n/2 {
		for range i {
			_, p = cutFirst(p)
		}
		return c.size() - len(p)
	}
	for range c.n - i {
		_, p = cutLast(p)
	}
	return len(p)
}

// walk yields elements from up to to, or the same ones last first. It returns
// false if yield did.
func (c *chunk) walk(from, to int, backward bool, yield func([]byte) bool) bool {
	var element, p []byte
	cut := cutFirst
	if backward {
		p, cut = c.data()[:c.offset(to)], cutLast
	} else {
		p = c.data()[c.offset(from):]
	}
	for range to - from {
		element, p = cut(p)
		if !yield(element) {
			return false
		}
	}
	return true
}

func (c *chunk) insert(i int, element []byte) {
	at, size := c.offset(i), storedSize(len(element))
	front := i == 0 && c.n > 0
	if front && c.start < size || !front && cap(c.buf)-len(c.buf) < size {
		c.grow(size, front)
	}
	if front {
		c.start -= size
	} else {
		c.buf = c.buf[:len(c.buf)+size]
		copy(c.data()[at+size:], c.data()[at:])
	}
	appendElement(c.data()[at:at], element)
	c.n++
}

// grow moves the elements to a buffer with at least so much room on one side.
// It doubles, but stops at the size of a full chunk on the way.
func (c *chunk) grow(room int, front bool) {
	size := c.size()
	if size < chunkBytes {
		room = max(room, min(size, chunkBytes-size))
	} else {
		room = max(room, size)
	}
	start := 0
	if front {
		start = room
	}
	c.buf, c.start = append(make([]byte, start, size+room), c.data()...), start
}

// cut removes elements from up to to.
func (c *chunk) cut(from, to int) {
	if from == 0 {
		c.start += c.offset(to)
	} else {
		c.buf = slices.Delete(c.buf, c.start+c.offset(from), c.start+c.offset(to))
	}
	c.n -= to - from
}

// without returns the chunk less those of elements from up to to that equal the
// given one. If there are none it is c, and otherwise a new one with no owner.
func (c *chunk) without(from, to int, element []byte) *chunk {
	var kept []byte
	data, n, copied := c.data(), c.n, 0
	p := data[c.offset(from):]
	for range to - from {
		at := len(data) - len(p)
		var next []byte
		next, p = cutFirst(p)
		if bytes.Equal(next, element) {
			kept, copied, n = append(kept, data[copied:at]...), len(data)-len(p), n-1
		}
	}
	if n == c.n {
		return c
	}
	return &chunk{buf: append(kept, data[copied:]...), n: n}
}
