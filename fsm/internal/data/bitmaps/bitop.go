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
	// finish, if set, makes the result of what has been folded and of other bits that were kept aside.
	// With firstAside those are the first source's, which is not folded. Otherwise they are the
	// bits that more than one source has set.
	finish     func(folded, aside uint64) uint64
	firstAside bool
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

func onlyFolded(folded, aside uint64) uint64 { return folded &^ aside }
func onlyAside(folded, aside uint64) uint64  { return aside &^ folded }
func inBoth(folded, aside uint64) uint64     { return folded & aside }

// combine replaces dst, a word at a time, by a function of it and src, which is as long.
func combine(dst, src []byte, fn func(dst, src uint64) uint64) {
	for ; len(src) >= 8 && len(dst) >= 8; dst, src = dst[8:], src[8:] {
		binary.LittleEndian.PutUint64(dst, fn(binary.LittleEndian.Uint64(dst), binary.LittleEndian.Uint64(src)))
	}
	for i, b := range src {
		dst[i] = byte(fn(uint64(dst[i]), uint64(b)))
	}
}

// noteRepeats sets in repeats the bits that src has in common with seen. Both are at least as long as src.
func noteRepeats(repeats, seen, src []byte) {
	i := 0
	for ; i+8 <= len(src); i += 8 {
		common := binary.LittleEndian.Uint64(seen[i:]) & binary.LittleEndian.Uint64(src[i:])
		binary.LittleEndian.PutUint64(repeats[i:], binary.LittleEndian.Uint64(repeats[i:])|common)
	}
	for ; i < len(src); i++ {
		repeats[i] |= seen[i] & src[i]
	}
}

func parseOperator(name []byte, sources int) (operator, error) {
	switch {
	case resp.Is(name, "diff"):
		return operator{fold: or, finish: onlyAside, firstAside: true}, nil
	case resp.Is(name, "diff1"):
		return operator{fold: or, finish: onlyFolded, firstAside: true}, nil
	case resp.Is(name, "andor"):
		return operator{fold: or, finish: inBoth, firstAside: true}, nil
	case resp.Is(name, "one"):
		return operator{fold: or, finish: onlyFolded}, nil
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
	switch {
	case err != nil:
		return err
	case c.AtLevelOne() && !op.knownAtLevelOne():
		return resp.ErrSyntax
	case op.firstAside && len(names) < 2:
		return resp.Errorf("ERR BITOP %s must be called with at least two source keys.", bytes.ToUpper(c.Args[1]))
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
	var first keyspace.Entry
	if op.firstAside {
		first, sources = sources[0], sources[1:]
	}
	slices.SortFunc(sources, func(a, b keyspace.Entry) int { return cmp.Compare(strs.Len(a), strs.Len(b)) })
	shortest, length := strs.Len(sources[0]), max(strs.Len(first), strs.Len(sources[len(sources)-1]))
	price := meter.Read(strs.Len(first))
	for _, source := range sources {
		price += meter.Read(strs.Len(source))
	}
	var aside []byte
	if op.finish != nil {
		m.Charge(price + meter.Copy(length)) // keeping bits aside, and finishing
		aside = make([]byte, min(length, windowBytes))
	}
	m.Afford(price + meter.Copy(length)) // the second write to the result commits
	result := keyspace.Entry{Type: keyspace.String, Meter: m}
	blank := bytes.Repeat([]byte{op.start}, min(length, windowBytes))
	var window []byte
	for from := 0; from < length; from += windowBytes {
		to := min(from+windowBytes, length)
		// A source that has ended costs nothing more.
		for len(sources) > 0 && strs.Len(sources[0]) <= from {
			sources = sources[1:]
		}
		window = append(window[:0], blank[:to-from]...)
		clear(aside)
		strs.AppendRange(aside[:0], first, from, to)
		for _, source := range sources {
			done := 0
			strs.Chunks(source, from, to, func(p []byte) bool {
				if op.finish != nil && !op.firstAside {
					noteRepeats(aside[done:], window[done:], p)
				}
				op.fold(window[done:], p)
				done += len(p)
				return true
			})
		}
		if op.finish != nil {
			combine(window, aside[:len(window)], op.finish)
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
