package blob

import (
	"bytes"
	"math/rand/v2"
	"runtime"
	"sync"
	"testing"

	"github.com/mayfly/mayfly/keyspace"
)

func encoded(t *testing.T, write func(*keyspace.Encoder)) []byte {
	var buf bytes.Buffer
	e := keyspace.NewEncoder(&buf)
	write(e)
	if err := e.Flush(); err != nil {
		t.Error(err)
	}
	return buf.Bytes()
}

func decode(data []byte) (*Blob, error) { return Decode(keyspace.NewDecoder(bytes.NewReader(data))) }

// pair is a blob and what it should hold.
type pair struct {
	blob *Blob
	want []byte
}

func (p *pair) write(rng *rand.Rand) {
	data := bytes.Repeat([]byte{byte(rng.IntN(4))}, 1+rng.IntN(1<<rng.IntN(16)))
	off := []int{len(p.want), rng.IntN(len(p.want) + 1), groupChunks*chunkSize - rng.IntN(chunkSize)}[rng.IntN(3)]
	p.blob.WriteAt(data, off)
	p.want = extend(p.want, off+len(data))
	copy(p.want[off:], data)
}

func (p *pair) check(t *testing.T) {
	data := encoded(t, p.blob.Encode)
	if !bytes.Equal(data, encoded(t, From(p.want).Encode)) {
		t.Error("equal content has two encodings")
	}
	b, err := decode(data)
	if err != nil || b.Size() != int64(len(p.want)) || !bytes.Equal(b.AppendRange(nil, -1, MaxLen), p.want) {
		t.Errorf("content differs after a round trip: %v", err)
	}
}

func TestClonesAreIndependent(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	pairs := []*pair{{blob: From(nil)}}
	for step := range 1500 {
		p := pairs[rng.IntN(len(pairs))]
		if step%250 == 5 {
			pairs = append(pairs, &pair{p.blob.Clone().(*Blob), bytes.Clone(p.want)})
		}
		p.write(rng)
		from := rng.IntN(len(p.want))
		to := min(len(p.want), from+rng.IntN(3*chunkSize))
		if p.blob.Len() != len(p.want) || !bytes.Equal(p.blob.AppendRange(nil, from, to), p.want[from:to]) {
			t.Fatalf("step %d: bytes %d to %d differ", step, from, to)
		}
	}
	for _, p := range pairs {
		p.check(t)
	}
}

func TestCloneWhileTheOriginalIsRead(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 2))
	original := pair{blob: From(nil)}
	for range 50 {
		original.write(rng)
	}
	var reader sync.WaitGroup
	reader.Go(func() { original.check(t) })
	clone := pair{original.blob.Clone().(*Blob), bytes.Clone(original.want)}
	for range 200 {
		clone.write(rng)
	}
	reader.Wait()
	clone.check(t)
}

func TestUntouchedZerosAreFree(t *testing.T) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	b := From(nil)
	b.WriteAt([]byte("x"), MaxLen-1)
	loaded, err := decode(encoded(t, b.Clone().Encode))
	runtime.ReadMemStats(&after)
	if err != nil {
		t.Fatal(err)
	}
	if n := after.TotalAlloc - before.TotalAlloc; n > 1<<20 {
		t.Errorf("allocated %d bytes", n)
	}
	if got := loaded.AppendRange(nil, MaxLen-3, MaxLen); string(got) != "\x00\x00x" {
		t.Errorf("the string ends in %q", got)
	}
}

func TestDecodeRefusesDamage(t *testing.T) {
	for name, numbers := range map[string][]uint64{
		"too long":          {MaxLen + 1, 0},
		"cut short":         {10, 1},
		"past the end":      {1, 1, 2, 'a', 'b', 0},
		"chunk repeated":    {10, 1, 1, 'a', 1, 1, 'a', 0},
		"offset wraps back": {10, 1<<50 + 1, 1, 'a', 0},
	} {
		data := encoded(t, func(e *keyspace.Encoder) {
			for _, n := range numbers {
				e.Uint(n)
			}
		})
		if _, err := decode(data); err == nil {
			t.Errorf("%s: accepted", name)
		}
	}
}
