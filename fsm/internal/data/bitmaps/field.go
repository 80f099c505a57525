package bitmaps

import (
	"encoding/binary"

	"github.com/mayfly/mayfly/fsm/internal/data/strs"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/blob"
)

const (
	maxBits = blob.MaxLen * 8

	errOffset resp.Error = "ERR bit offset is not an integer or out of range"
	errType   resp.Error = "ERR Invalid bitfield type. Use something like i16 u8. " +
		"Note that u64 is not supported but i64 is."
)

// field is an integer inside a string, highest bit first. It need not start or
// end at a byte's edge, so it touches up to nine bytes. An unsigned one has at
// most 63 bits, so every value fits an int64.
type field struct {
	offset, width int
	signed        bool
}

// parseOffset reads a position that counts in steps of so many bits.
func parseOffset(arg []byte, step int) (int, error) {
	n, ok := resp.ParseInt(arg)
	if !ok || n < 0 || n > (maxBits-1)/int64(step) {
		return 0, errOffset
	}
	return int(n) * step, nil
}

// parseField reads a type such as i16, and an offset in bits or, after #, in fields.
func parseField(kind, offset []byte) (f field, err error) {
	if len(kind) == 0 || kind[0] != 'i' && kind[0] != 'u' {
		return f, errType
	}
	f.signed = kind[0] == 'i'
	width, ok := resp.ParseInt(kind[1:])
	if !ok || width < 1 || width > 64 || width == 64 && !f.signed {
		return f, errType
	}
	f.width = int(width)
	step := 1
	if len(offset) > 0 && offset[0] == '#' {
		offset, step = offset[1:], f.width
	}
	f.offset, err = parseOffset(offset, step)
	return f, err
}

// end is the length of the shortest string that holds the field.
func (f field) end() int { return (f.offset + f.width + 7) / 8 }

// limits returns the lowest and highest values.
func (f field) limits() (least, most int64) {
	if f.signed {
		least = -1 << (f.width - 1)
		return least, ^least
	}
	return 0, ^(-1 << f.width)
}

// fromTop returns the value that the highest bits of the word spell.
func (f field) fromTop(word uint64) int64 {
	if f.signed {
		return int64(word) >> (64 - f.width)
	}
	return int64(word >> (64 - f.width))
}

// toTop moves as much of the value as fits the field to the highest bits of a word.
func (f field) toTop(value int64) uint64 { return uint64(value) << (64 - f.width) }

func (f field) get(e keyspace.Entry) int64 {
	var window [9]byte
	strs.AppendRange(window[:0], e, f.offset/8, f.end())
	skip := f.offset % 8
	return f.fromTop(binary.BigEndian.Uint64(window[:])<<skip | uint64(window[8])>>(8-skip))
}

// flip inverts those bits of the field that are set in changes, and lengthens
// the string to hold the field.
func (f field) flip(e *keyspace.Entry, changes int64) error {
	var window [9]byte
	from, skip, top := f.offset/8, f.offset%8, f.toTop(changes)
	strs.AppendRange(window[:0], *e, from, f.end())
	binary.BigEndian.PutUint64(window[:], binary.BigEndian.Uint64(window[:])^top>>skip)
	window[8] ^= byte(top << (8 - skip))
	return strs.WriteAt(e, window[:f.end()-from], from)
}
