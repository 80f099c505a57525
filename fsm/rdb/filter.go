package rdb

import (
	"bufio"
	"io"
	"math"
)

// HoldsModule reports whether a DUMP payload is that of a JSON document or a Bloom filter, or a piece of one.
// Only a server with those modules takes it.
func HoldsModule(payload []byte) bool { return len(payload) > 0 && payload[0] == typeModule }

// CopyWithoutModules copies a file that a Writer has made, less its JSON documents and Bloom filters.
// It calls skipped for each of those, and holds no more of the file in memory than ReadFile does.
func CopyWithoutModules(w io.Writer, r *bufio.Reader, skipped func(*Key)) error {
	f, out := &fileReader{visitor: passerBy{}}, &Writer{out: output{sink: w}}
	var inModule bool
	f.decoder = newDecoder(input{source: r}, math.MaxInt64, func(_ *Value, first bool) error {
		if inModule && first {
			skipped(&f.key)
		}
		return out.out.err
	})
	// A key's channel and deadline come before its type, and must be left out with it.
	var held []byte
	hold := func(p []byte) { held = append(held, p...) }
	release := func() {
		out.out.raw(held)
		held = held[:0]
	}

	f.taken = out.out.raw
	f.magic()
	f.settle()
	for f.ok() {
		f.taken = hold
		kind := f.byte()
		f.settle()
		inModule = kind == typeModule
		switch {
		case !f.ok():
			return f.err
		case kind == opEnd:
			f.verify()
			if !f.ok() {
				return f.err
			}
			return out.Close()
		case inModule:
			held, f.taken = held[:0], nil
		case kind != opAux && kind != opDeadlineMs:
			release()
			f.taken = out.out.raw
		}
		f.record(kind)
		f.settle()
		if f.key.Channel == nil && f.key.Deadline == 0 {
			release()
		}
	}
	return f.err
}

// passerBy is the Visitor that does nothing.
type passerBy struct{}

func (passerBy) Piece(*Key, *Value, bool) error { return nil }
func (passerBy) Function([]byte) error          { return nil }
func (passerBy) Feed(int, [][]byte) error       { return nil }
