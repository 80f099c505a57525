package resp

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

type quota struct{ used, peak, limit int }

func (q *quota) Reserve(n int) bool {
	if q.used+n > q.limit {
		return false
	}
	q.used += n
	q.peak = max(q.peak, q.used)
	return true
}

func (q *quota) Release(n int) { q.used -= n }

func drained(w *Writer) (all []byte) {
	w.Drain(func(data []byte) {
		all = append(all, data...)
		Recycle(data)
	})
	return all
}

var noise = func() []byte {
	b := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return b
}()

// scribble makes the same random calls for the same seed, and returns where each reply ends.
func scribble(w *Writer, seed uint64) (ends []int) {
	random := rand.New(rand.NewPCG(seed, 0))
	var reply func(depth int)
	reply = func(depth int) {
		text := noise[random.IntN(100):][:random.IntN(1<<random.IntN(19))]
		start := w.Len()
		switch kind := random.IntN(12); {
		case kind == 0:
			w.BulkPieces(len(text), slices.Chunk(text, 5000))
		case kind == 1:
			w.BulkFrom(len(text), func(dst []byte) []byte { return append(dst, text...) })
		case kind == 2:
			w.Error(string(text))
		case kind == 3:
			w.Text(string(text))
		case kind == 4:
			w.Raw(text)
		case kind == 5:
			for range len(text) / 50 {
				w.Int64(math.MinInt64)
				w.Double(-math.SmallestNonzeroFloat64 * 12345678901234567)
			}
		case kind == 6 && depth < 3:
			reply(depth + 1)
			w.Truncate(start)
		case kind <= 9 && depth < 3:
			n := random.IntN(4)
			for range n {
				reply(depth + 1)
			}
			w.InsertArray(start, n)
		default:
			w.Bulk(text)
		}
	}
	w.RESP3 = seed%2 == 0
	for range 20 {
		reply(0)
		ends = append(ends, w.Len())
	}
	return ends
}

func TestChunksHoldWhatOneBufferWould(t *testing.T) {
	for seed := range uint64(200) {
		q := &quota{limit: math.MaxInt}
		plain, built, sent := Writer{}, Writer{Quota: q}, Writer{Quota: q}
		scribble(&plain, seed)
		start := 0
		for _, end := range scribble(&built, seed) {
			if !bytes.Equal(built.Bytes(start, end), plain.Buf[start:end]) {
				t.Fatalf("seed %d: the reply from %d to %d differs", seed, start, end)
			}
			sent.Move(&built, start, end)
			start = end
		}
		built.Truncate(0)
		built.OK()
		if !bytes.Equal(drained(&sent), plain.Buf) || string(drained(&built)) != "+OK\r\n" {
			t.Fatalf("seed %d: other bytes came out than went in", seed)
		}
		if q.used != 0 {
			t.Fatalf("seed %d: %d bytes are still reserved", seed, q.used)
		}
	}
}

func TestRefusedWriterDiscardsAndReportsNoOverflow(t *testing.T) {
	refused := 0
	for seed := range uint64(200) {
		q := &quota{limit: int(seed) * 2000}
		built, sent := Writer{Quota: q}, Writer{Quota: q}
		scribble(&built, seed)
		if !built.Discard {
			continue
		}
		refused++
		sent.Move(&built, 0, built.Len())
		if built.Overflow || q.used != 0 || sent.Len() != 0 {
			t.Fatalf("seed %d: overflow %v, %d bytes reserved, %d moved", seed, built.Overflow, q.used, sent.Len())
		}
	}
	if refused < 100 {
		t.Errorf("only %d Writers were refused", refused)
	}
}

func TestLargeReplyIsHeldOnce(t *testing.T) {
	q := &quota{limit: math.MaxInt}
	built, sent := Writer{Quota: q}, Writer{Quota: q}
	for range 20 {
		built.Bulk(noise)
	}
	sent.Move(&built, 0, built.Len())
	if spare := q.peak - sent.Len(); spare < 0 || spare > 3*ChunkBytes {
		t.Errorf("a reply of %d bytes took %d", sent.Len(), q.peak)
	}
}

func TestAppend(t *testing.T) {
	if got := Append(Append([]byte("a"), noise), "z"); string(got) != "a"+string(noise)+"z" {
		t.Error("got other bytes")
	}
}
