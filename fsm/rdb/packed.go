package rdb

import (
	"encoding/binary"
	"math"
	"strconv"

	"github.com/mayfly/mayfly/fsm/resp"
)

// Redis stores a small collection as one string in one of four layouts.
type layout uint8

const (
	listpack layout = iota
	ziplist
	intset
	zipmap
)

var layoutNames = [...]string{"listpack", "ziplist", "intset", "zipmap"}

const (
	packEnd = 0xff
	// uncounted stands in a header for any number of items too large for it.
	uncounted      = math.MaxUint16
	listpackHeader = 6
	ziplistHeader  = 10
	intsetHeader   = 8
)

// cursor walks the items of a packed string, reporting damage to its input.
type cursor struct {
	in     *input
	layout layout
	rest   []byte
	// claimed is the header's count, or -1, and seen the items so far.
	claimed, seen int
	// width is that of an intset's members.
	width  int
	digits [20]byte
}

func (c *cursor) open(in *input, l layout, p []byte) {
	*c = cursor{in: in, layout: l, rest: p, claimed: -1}
	switch l {
	case intset:
		header := c.take(intsetHeader)
		c.width, c.claimed = int(signed(header[:4])), int(binary.LittleEndian.Uint32(header[4:]))
		c.require(c.width == 2 || c.width == 4 || c.width == 8)
		return
	case zipmap:
		c.take(1)
	default:
		size := listpackHeader
		if l == ziplist {
			size = ziplistHeader
		}
		header := c.take(size)
		c.require(int(binary.LittleEndian.Uint32(header)) == len(p))
		if n := binary.LittleEndian.Uint16(header[size-2:]); n != uncounted {
			c.claimed = int(n)
		}
	}
	if c.require(len(c.rest) > 0 && c.rest[len(c.rest)-1] == packEnd) {
		c.rest = c.rest[:len(c.rest)-1]
	}
}

func (c *cursor) require(sound bool) bool {
	if !sound {
		c.in.fail("a %s is damaged", layoutNames[c.layout])
		c.rest = nil
	}
	return sound
}

// take returns n bytes or, if they are not there, enough zeros for any header.
func (c *cursor) take(n int) []byte {
	if !c.require(n <= len(c.rest)) {
		return make([]byte, min(n, ziplistHeader))
	}
	p := c.rest[:n:n]
	c.rest = c.rest[n:]
	return p
}

func (c *cursor) byte() int { return int(c.take(1)[0]) }

func (c *cursor) more() bool {
	if len(c.rest) == 0 {
		c.require(c.claimed < 0 || c.claimed == c.seen)
	}
	return len(c.rest) > 0 && c.in.ok()
}

// text returns the next item, valid until the one after.
func (c *cursor) text() []byte {
	text, n := c.item()
	if text == nil {
		return strconv.AppendInt(c.digits[:0], n, 10)
	}
	return text
}

func (c *cursor) integer() int64 {
	text, n := c.item()
	if text != nil {
		var numeric bool
		n, numeric = resp.ParseInt(text)
		c.require(numeric)
	}
	return n
}

// item returns a string, or nil and an integer.
func (c *cursor) item() ([]byte, int64) {
	c.seen++
	switch c.layout {
	case intset:
		return nil, signed(c.take(c.width))
	case zipmap:
		return c.zipmapItem(), 0
	case ziplist:
		return c.ziplistItem()
	}
	before := len(c.rest)
	text, n := c.listpackItem()
	c.take(backLengthSize(before - len(c.rest)))
	return text, n
}

func (c *cursor) listpackItem() ([]byte, int64) {
	switch first := c.byte(); {
	case first < 0x80:
		return nil, int64(first)
	case first < 0xc0:
		return c.take(first & 0x3f), 0
	case first < 0xe0:
		return nil, int64(first<<8|c.byte()) << 51 >> 51 // 13 bits, signed
	case first < 0xf0:
		return c.take((first&0x0f)<<8 | c.byte()), 0
	case first == 0xf0:
		return c.take(int(binary.LittleEndian.Uint32(c.take(4)))), 0
	case first < 0xf4:
		return nil, signed(c.take(first - 0xf1 + 2))
	default:
		c.require(first == 0xf4)
		return nil, signed(c.take(8))
	}
}

var ziplistIntegerBytes = map[int]int{0xfe: 1, 0xc0: 2, 0xf0: 3, 0xd0: 4, 0xe0: 8}

func (c *cursor) ziplistItem() ([]byte, int64) {
	if previousLength := c.byte(); previousLength == 0xfe {
		c.take(4)
	}
	switch first := c.byte(); {
	case first < 0x40:
		return c.take(first), 0
	case first < 0x80:
		return c.take((first&0x3f)<<8 | c.byte()), 0
	case first < 0xc0:
		return c.take(int(binary.BigEndian.Uint32(c.take(4)))), 0
	case first >= 0xf1 && first <= 0xfd:
		return nil, int64(first - 0xf1)
	default:
		size, known := ziplistIntegerBytes[first]
		c.require(known)
		return nil, signed(c.take(size))
	}
}

func (c *cursor) zipmapItem() []byte {
	n, padding := c.byte(), 0
	if n == 0xfe {
		n = int(binary.LittleEndian.Uint32(c.take(4)))
	}
	if isValue := c.seen%2 == 0; isValue {
		padding = c.byte()
	}
	text := c.take(n)
	c.take(padding)
	return text
}

// backLengthSize is the size of the length that ends a listpack item, for walking backwards.
func backLengthSize(n int) int {
	switch {
	case n <= 127:
		return 1
	case n < 1<<14-1:
		return 2
	case n < 1<<21-1:
		return 3
	case n < 1<<28-1:
		return 4
	}
	return 5
}

// packer builds a listpack.
type packer struct {
	buf   []byte
	items int
}

func (p *packer) reset() { p.buf, p.items = append(p.buf[:0], make([]byte, listpackHeader)...), 0 }

func (p *packer) integer(n int64) {
	start := len(p.buf)
	switch {
	case n >= 0 && n < 0x80:
		p.buf = append(p.buf, byte(n))
	case n == int64(int16(n)):
		p.buf = binary.LittleEndian.AppendUint16(append(p.buf, 0xf1), uint16(n))
	default:
		p.buf = binary.LittleEndian.AppendUint64(append(p.buf, 0xf4), uint64(n))
	}
	p.endItem(start)
}

func (p *packer) text(text []byte) {
	start := len(p.buf)
	switch n := len(text); {
	case n < 1<<6:
		p.buf = append(p.buf, 0x80|byte(n))
	case n < 1<<12:
		p.buf = append(p.buf, 0xe0|byte(n>>8), byte(n))
	default:
		p.buf = binary.LittleEndian.AppendUint32(append(p.buf, 0xf0), uint32(n))
	}
	p.buf = append(p.buf, text...)
	p.endItem(start)
}

func (p *packer) endItem(start int) {
	n := len(p.buf) - start
	top := backLengthSize(n) - 1
	p.buf = append(p.buf, byte(n>>(7*top)))
	for i := top - 1; i >= 0; i-- {
		p.buf = append(p.buf, byte(n>>(7*i))|0x80)
	}
	p.items++
}

func (p *packer) finish() []byte {
	p.buf = append(p.buf, packEnd)
	binary.LittleEndian.PutUint32(p.buf, uint32(len(p.buf)))
	binary.LittleEndian.PutUint16(p.buf[4:], uint16(min(p.items, uncounted)))
	return p.buf
}
