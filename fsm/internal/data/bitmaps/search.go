package bitmaps

import (
	"encoding/binary"
	"math/bits"

	"github.com/mayfly/mayfly/fsm/internal/data/arg"
	"github.com/mayfly/mayfly/fsm/internal/data/strs"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace"
)

// parseUnit reads an optional BYTE or BIT, and returns its size in bits.
func parseUnit(args [][]byte) (int, error) {
	switch {
	case len(args) == 0 || resp.Is(args[0], "byte"):
		return 8, nil
	case resp.Is(args[0], "bit"):
		return 1, nil
	}
	return 0, resp.ErrSyntax
}

// split cuts a half-open range of bits into the whole bytes from first up to
// last, and the fields before and after them, which may have no width.
func split(from, to int) (head field, first, last int, tail field) {
	start := min((from+7)&^7, to)
	end := max(to&^7, start)
	return field{offset: from, width: start - from}, start / 8, end / 8, field{offset: end, width: to - end}
}

func bitcount(c *engine.Call) (err error) {
	r, unit := arg.Range{Stop: -1}, 8
	switch len(c.Args) {
	case 2:
	case 4, 5:
		r, err = arg.ParseRange(c.Args[2], c.Args[3])
		if err != nil {
			return err
		}
		unit, err = parseUnit(c.Args[4:])
		if err != nil {
			return err
		}
	default:
		return resp.ErrSyntax
	}
	e, _, err := c.Typed(c.Args[1], keyspace.String)
	from, to := r.Bytes(strs.Len(e) * 8 / unit)
	c.Out.Int(count(e, from*unit, to*unit))
	return err
}

// count returns how many bits of a half-open range are set.
func count(e keyspace.Entry, from, to int) int {
	head, first, last, tail := split(from, to)
	total := bits.OnesCount64(uint64(head.get(e))) + bits.OnesCount64(uint64(tail.get(e)))
	strs.Chunks(e, first, last, func(p []byte) bool {
		n := 0
		for ; len(p) >= 8; p = p[8:] {
			n += bits.OnesCount64(binary.LittleEndian.Uint64(p))
		}
		for _, b := range p {
			n += bits.OnesCount8(b)
		}
		total += n
		return true
	})
	return total
}

// parseSearchRange reads BITPOS's optional start, end and unit.
func parseSearchRange(args [][]byte) (r arg.Range, unit int, err error) {
	r.Stop = -1
	if len(args) > 3 {
		return r, 0, resp.ErrSyntax
	}
	if len(args) > 0 {
		r.Start, err = resp.Int(args[0])
		if err != nil {
			return r, 0, err
		}
	}
	unit, err = parseUnit(args[min(2, len(args)):])
	if err == nil && len(args) > 1 {
		r.Stop, err = resp.Int(args[1])
	}
	return r, unit, err
}

func bitpos(c *engine.Call) error {
	bit, err := resp.Int(c.Args[2])
	if err != nil {
		return err
	}
	if bit&^1 != 0 {
		return resp.Error("ERR The bit argument must be 1 or 0.")
	}
	r, unit, err := parseSearchRange(c.Args[3:])
	if err != nil {
		return err
	}
	e, found, err := c.Typed(c.Args[1], keyspace.String)
	if !found {
		c.Out.Int64(-bit) // endless zeros: the first is at 0, and there is no one
		return err
	}
	n := strs.Len(e) * 8 / unit
	if r.Start < 0 {
		// Unlike BITCOUNT, two indexes before the beginning mean the first unit in either order.
		r.Start = max(r.Start+int64(n), 0)
	}
	from, to := r.Bytes(n)
	position := find(e, from*unit, to*unit, bit == 1)
	if endGiven := len(c.Args) > 4; position < 0 && bit == 0 && !endGiven && from < to {
		position = to * unit
	}
	c.Out.Int(position)
	return nil
}

// find returns the position of the first bit of a half-open range that is set,
// or that is clear, or -1.
func find(e keyspace.Entry, from, to int, wantSet bool) int {
	var unwanted uint64
	if !wantSet {
		unwanted = ^unwanted
	}
	within := func(f field) int {
		if zeros := bits.LeadingZeros64(f.toTop(f.get(e)) ^ unwanted); zeros < f.width {
			return f.offset + zeros
		}
		return -1
	}
	head, at, last, tail := split(from, to)
	if position := within(head); position >= 0 {
		return position
	}
	strs.Chunks(e, at, last, func(p []byte) bool {
		rest := p
		for len(rest) >= 8 && binary.LittleEndian.Uint64(rest) == unwanted {
			rest = rest[8:]
		}
		for len(rest) > 0 && rest[0] == byte(unwanted) {
			rest = rest[1:]
		}
		at += len(p) - len(rest)
		return len(rest) == 0
	})
	if at < last {
		return within(field{offset: at * 8, width: 8})
	}
	return within(tail)
}
