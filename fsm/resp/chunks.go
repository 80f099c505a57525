package resp

import (
	"slices"
	"sort"
	"sync"
)

// A client's replies are kept as a list of chunks, for three reasons. A buffer
// that doubles needs twice the reply's size. Chunks can be handed on, from the
// state machine to the socket, without a copy. And Go cannot interrupt a copy, so
// one of many megabytes holds up the collector, which by then has stopped every
// other goroutine, Raft's heartbeats included.

// ChunkBytes is the size of a full chunk, and of the longest single copy.
const ChunkBytes = 64 << 10

// firstBytes is the size of a Writer's first buffer.
const firstBytes = 128

// Quota accounts for the memory of a client's Writers.
//
// It is one node's own, so it must not change what a command does. A Writer that
// is refused therefore reports no error. It drops all that it holds and sets
// Discard for good, and the command runs on as it does on the nodes that build no
// reply. Whoever refused closes the connection.
type Quota interface {
	// Reserve asks for n more bytes.
	Reserve(n int) bool
	// Release gives n bytes back.
	Release(n int)
}

// chunk is the only user of its array. Its data is nil once it has been moved.
type chunk struct {
	data  []byte
	start int // the position of its first byte
}

var spareChunks = sync.Pool{New: func() any { return new([ChunkBytes]byte) }}

// Recycle offers a chunk from Drain for reuse. The caller must not touch it again.
func Recycle(data []byte) {
	if cap(data) == ChunkBytes {
		spareChunks.Put((*[ChunkBytes]byte)(data[:ChunkBytes]))
	}
}

// Append is append for slices that may be huge: it can be interrupted after each
// ChunkBytes. If dst is too small its capacity doubles.
func Append[T string | []byte](dst []byte, src T) []byte {
	if len(src) > cap(dst)-len(dst) {
		dst = Append(make([]byte, 0, max(len(dst)+len(src), 2*cap(dst))), dst)
	}
	for len(src) > 0 {
		n := min(len(src), ChunkBytes)
		dst, src = appendPiece(dst, src[:n]), src[n:]
	}
	return dst
}

// appendPiece is not inlined, since a call is where the scheduler can step in.
//
//go:noinline
func appendPiece[T string | []byte](dst []byte, src T) []byte { return append(dst, src...) }

// write appends s, across as many chunks as it takes.
func write[T string | []byte](w *Writer, s T) {
	for len(s) > 0 && !w.Discard {
		if len(w.Buf) == cap(w.Buf) && !w.grow(len(s)) {
			return
		}
		n := min(len(s), cap(w.Buf)-len(w.Buf), ChunkBytes)
		w.Buf, s = appendPiece(w.Buf, s[:n]), s[n:]
	}
}

// grow makes room in Buf for n more bytes, unless the Quota refuses. With a
// Quota the room ends with the chunk, and is at least the lesser of n and framingBytes.
func (w *Writer) grow(n int) bool {
	size := max(len(w.Buf)+n+framingBytes, 2*cap(w.Buf), firstBytes)
	if w.Quota == nil {
		w.Buf = Append(make([]byte, 0, size), w.Buf)
		return true
	}
	if len(w.Buf)+framingBytes > ChunkBytes {
		w.seal()
	}
	if size > ChunkBytes/2 || len(w.sealed) > 0 {
		size = ChunkBytes
	}
	return w.resize(&w.Buf, size)
}

// resize moves a chunk's data to an array of the size, unless the Quota refuses.
func (w *Writer) resize(data *[]byte, size int) bool {
	if !w.Quota.Reserve(size) {
		w.drop()
		return false
	}
	old := *data
	if size == ChunkBytes {
		*data = append(spareChunks.Get().(*[ChunkBytes]byte)[:0], old...)
	} else {
		*data = append(make([]byte, 0, size), old...)
	}
	w.free(old)
	return true
}

func (w *Writer) free(data []byte) {
	if cap(data) > 0 {
		w.Quota.Release(cap(data))
		Recycle(data)
	}
}

// drop frees everything and discards what follows. Len stays as it is, so that
// positions taken earlier remain valid.
func (w *Writer) drop() {
	end := w.Len()
	w.Drain(Recycle)
	w.start, w.Discard = end, true
}

// seal ends the last chunk.
func (w *Writer) seal() {
	if len(w.Buf) > 0 {
		w.sealed = append(w.sealed, chunk{w.Buf, w.start})
		w.Buf, w.start = nil, w.Len()
	}
}

// unseal frees chunks from the end until the position is in Buf.
func (w *Writer) unseal(pos int) {
	for pos < w.start {
		w.free(w.Buf)
		last := chunk{start: pos} // a Writer that was refused has no chunks
		if n := len(w.sealed); n > 0 {
			last = w.sealed[n-1]
			w.sealed = slices.Delete(w.sealed, n-1, n)
		}
		w.Buf, w.start = last.data, last.start
	}
	if len(w.sealed) == 0 {
		w.sealed = nil
	}
}

// find returns the index of the chunk that holds the position, or len(w.sealed) for Buf.
func (w *Writer) find(pos int) int {
	if pos >= w.start {
		return len(w.sealed)
	}
	return sort.Search(len(w.sealed), func(i int) bool { return w.sealed[i].start > pos }) - 1
}

// piece returns as much of the range, from its beginning, as lies in one chunk.
func (w *Writer) piece(from, to int) []byte {
	c := chunk{w.Buf, w.start}
	if i := w.find(from); i < len(w.sealed) {
		c = w.sealed[i]
	}
	return c.data[from-c.start : min(to-c.start, len(c.data))]
}

// insert puts a few bytes at the position, in the chunk that holds it.
func (w *Writer) insert(pos int, b []byte) {
	i := w.find(pos)
	data, start := &w.Buf, w.start
	if i < len(w.sealed) {
		data, start = &w.sealed[i].data, w.sealed[i].start
	}
	if size := len(*data) + len(b); w.Quota != nil && size > cap(*data) && !w.resize(data, size) {
		return
	}
	*data = slices.Insert(*data, pos-start, b...)
	if i < len(w.sealed) {
		for later := i + 1; later < len(w.sealed); later++ {
			w.sealed[later].start += len(b)
		}
		w.start += len(b)
	}
}

// Bytes returns what lies between two positions, valid until the next write. A
// range that spans chunks is copied. It is empty if the Writer discards.
func (w *Writer) Bytes(from, to int) []byte {
	if w.Discard {
		return nil
	}
	b := w.piece(from, to)
	if len(b) < to-from {
		b = make([]byte, 0, to-from)
		for len(b) < to-from {
			b = append(b, w.piece(from+len(b), to)...)
		}
	}
	return b
}

// Move appends what lies between two positions of another Writer. If the two
// share a Quota, whole chunks change hands with no copy. The range must not be
// read again, and the source must be emptied with Truncate(0) before it is written to.
func (w *Writer) Move(source *Writer, from, to int) {
	for from < to && !source.Discard && !w.Discard {
		piece, i := source.piece(from, to), source.find(from)
		from += len(piece)
		if i == len(source.sealed) || len(piece) < len(source.sealed[i].data) || w.Quota != source.Quota {
			write(w, piece)
			continue
		}
		w.seal()
		w.sealed = append(w.sealed, chunk{piece, w.start})
		w.start += len(piece)
		source.sealed[i].data = nil
	}
}

// Drain empties the Writer. It gives each chunk in turn to take, which owns it
// from then on and may end by calling Recycle.
func (w *Writer) Drain(take func(data []byte)) {
	chunks := append(w.sealed, chunk{data: w.Buf})
	w.Buf, w.sealed, w.start, w.Overflow = nil, nil, 0, false
	for i, c := range chunks {
		chunks[i].data = nil
		if w.Quota != nil {
			w.Quota.Release(cap(c.data))
		}
		if len(c.data) > 0 {
			take(c.data)
		}
	}
}
