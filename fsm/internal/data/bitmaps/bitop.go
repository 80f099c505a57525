package bitmaps

import (
	"bytes"
	"cmp"
	"crypto/subtle"
	"encoding/binary"
	"slices"

	"github.com/mayfly/mayfly/fsm/internal/data/keys"
	"github.com/mayfly/mayfly/fsm/internal/data/strs"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/fsm/setting"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/meter"
)

const (
	// maxSourceBytes bounds BITOP's work: one long string can be named many times.
	maxSourceBytes = 4 << 30
	// windowBytes of the result are worked out at a time.
	windowBytes = 16 << 10
)

var zeroWindow [windowBytes]byte

// operator folds sources into a result, a piece at a time.
type operator struct {
	// start is every byte of the result before the first source.
	start byte
	// fold combines src into dst, which is at least as long.
	fold func(dst, src []byte)
	// zeroClears is set if the zeros past a source's end clear the result.
	zeroClears bool
}

func and(dst, src []byte) {
	for ; len(src) >= 8 && len(dst) >= 8; dst, src = dst[8:], src[8:] {
		binary.LittleEndian.PutUint64(dst, binary.LittleEndian.Uint64(dst)&binary.LittleEndian.Uint64(src))
	}
	for i, b := range src {
		dst[i] &= b
	}
}

func or(dst, src []byte) {
	for ; len(src) >= 8 && len(dst) >= 8; dst, src = dst[8:], src[8:] {
		binary.LittleEndian.PutUint64(dst, binary.LittleEndian.Uint64(dst)|binary.LittleEndian.Uint64(src))
	}
	for i, b := range src {
		dst[i] |= b
	}
}

func xor(dst, src []byte) { subtle.XORBytes(dst, dst, src) }

func parseOperator(name []byte, sources int) (operator, error) {
	switch {
	case resp.Is(name, "and"):
		return operator{start: 0xff, fold: and, zeroClears: true}, nil
	case resp.Is(name, "or"):
		return operator{fold: or}, nil
	case resp.Is(name, "xor"):
		return operator{fold: xor}, nil
	case !resp.Is(name, "not"):
		return operator{}, resp.ErrSyntax
	case sources != 1:
		return operator{}, resp.Error("ERR BITOP NOT must be called with a single source key.")
	}
	return operator{start: 0xff, fold: xor}, nil
}

func bitop(c *engine.Call) error {
	target, names := c.Args[2], c.Args[3:]
	op, err := parseOperator(c.Args[1], len(names))
	if err != nil {
		return err
	}
	sources, total := make([]keyspace.Entry, len(names)), 0
	for i, name := range names {
		e, found, err := c.Typed(name, keyspace.String)
		keys.CountRead(c, name, found || err != nil)
		if err != nil {
			return err
		}
		sources[i], total = e, total+strs.Len(e)
	}
	if total > maxSourceBytes {
		return resp.Error("ERR the sources of BITOP are larger than 4 GiB in all")
	}
	result, err := op.apply(c.Meter(), sources)
	if err != nil {
		return err
	}
	c.Out.Int(strs.Len(result))
	if _, exists := c.Lookup(target); total > 0 {
		c.Store(target, result)
		c.Notify(setting.EventString, "set", target)
	} else if exists {
		c.Delete(target)
	}
	return nil
}

// apply returns a string as long as the longest source. Long runs of zeros in
// it take no memory.
func (op operator) apply(m *meter.Meter, sources []keyspace.Entry) (keyspace.Entry, error) {
	slices.SortFunc(sources, func(a, b keyspace.Entry) int { return cmp.Compare(strs.Len(a), strs.Len(b)) })
	shortest, length := strs.Len(sources[0]), strs.Len(sources[len(sources)-1])
	price := meter.Copy(length)
	for _, source := range sources {
		price += meter.Read(strs.Len(source))
	}
	m.Afford(price) // the second write to the result commits
	result := keyspace.Entry{Type: keyspace.String, Meter: m}
	blank := bytes.Repeat([]byte{op.start}, min(length, windowBytes))
	var window []byte
	for from := 0; from < length; from += windowBytes {
		to := min(from+windowBytes, length)
		// A source that has ended costs nothing more.
		for strs.Len(sources[0]) <= from {
			sources = sources[1:]
		}
		window = append(window[:0], blank[:to-from]...)
		for _, source := range sources {
			rest := window
			strs.Chunks(source, from, to, func(p []byte) bool {
				op.fold(rest, p)
				rest = rest[len(p):]
				return true
			})
		}
		if op.zeroClears && shortest < to {
			clear(window[max(shortest-from, 0):])
		}
		if to == length || !bytes.Equal(window, zeroWindow[:]) {
			if err := strs.WriteAt(&result, window, from); err != nil {
				return result, err
			}
		}
	}
	return result, nil
}
