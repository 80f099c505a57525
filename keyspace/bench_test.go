package keyspace

import (
	"bytes"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"testing"
)

var benchKeys = flag.Int("keys", 1_000_000, "number of keys in the benchmarks")

// BenchmarkHeap reports live heap for each key after filling, after as many keys again have come
// and gone, and after nine in ten have expired.
func BenchmarkHeap(b *testing.B) {
	n := *benchKeys
	for b.Loop() {
		before := liveHeap()
		k := filled(n, rising)
		d, key := k.DB(0), new(keyer)
		report := func(unit string) { b.ReportMetric(float64(liveHeap()-before)/float64(d.Len()), unit) }
		report("B/key-filled")
		for i := range n {
			d.Delete(key.of(i))
			d.Put(key.of(n+i), Entry{Type: String, Packed: value32, Deadline: rising(i)})
		}
		report("B/key-churned")
		for partition := range Shards {
			expireShard(d, partition, Millis(n*9/10))
		}
		report("B/key-expired")
	}
}

func BenchmarkGet(b *testing.B) {
	d, key := filled(*benchKeys, rising).DB(0), new(keyer)
	b.ReportAllocs()
	for b.Loop() {
		d.Get(key.of(rand.IntN(*benchKeys)))
	}
}

func BenchmarkInsert(b *testing.B) {
	b.ReportAllocs()
	filled(b.N, rising)
}

func BenchmarkOverwrite(b *testing.B) {
	for _, c := range []struct{ least, most int }{{32, 32}, {16, 48}, {1024, 1024}} {
		b.Run(fmt.Sprintf("%d-%dB", c.least, c.most), func(b *testing.B) {
			n := *benchKeys * 48 / (16 + c.most)
			d, key, value, now := New(1).DB(0), new(keyer), make([]byte, c.most), Deadline(0)
			put := func(i int) {
				now++
				size := c.least + rand.IntN(c.most-c.least+1)
				d.Put(key.of(i), Entry{Type: String, Packed: value[:size], Deadline: now})
			}
			for i := range n {
				put(i)
			}
			b.ReportAllocs()
			for b.Loop() {
				put(rand.IntN(n))
			}
		})
	}
}

// BenchmarkMassExpiry finds and deletes 500,000 keys that have one deadline.
func BenchmarkMassExpiry(b *testing.B) {
	for b.Loop() {
		b.StopTimer()
		d := filled(500_000, func(int) Deadline { return 1 }).DB(0)
		b.StartTimer()
		for partition := range Shards {
			expireShard(d, partition, 2)
		}
	}
}

func BenchmarkSnapshot(b *testing.B) {
	k := filled(*benchKeys, rising)
	b.Run("Freeze", func(b *testing.B) {
		for b.Loop() {
			k.Freeze().Release()
		}
	})
	b.Run("Save", func(b *testing.B) {
		for b.Loop() {
			if err := k.Freeze().Save(NewEncoder(io.Discard)); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("Load", func(b *testing.B) {
		saved := save(b, k)
		for b.Loop() {
			if _, err := Load(NewDecoder(bytes.NewReader(saved)), 1, nil); err != nil {
				b.Fatal(err)
			}
		}
	})
}

// BenchmarkRefresh gives keys a later deadline, in batches that are warmed in one way or another.
func BenchmarkRefresh(b *testing.B) {
	n := *benchKeys
	d, now := filled(n, rising).DB(0), rising(n)
	for _, c := range []struct {
		name string
		add  func(*Warmer, *DB, []byte)
	}{
		{"cold", func(*Warmer, *DB, []byte) {}}, {"Add", (*Warmer).Add}, {"AddForWrite", (*Warmer).AddForWrite},
	} {
		b.Run(c.name, func(b *testing.B) {
			var keyers [WarmKeys]keyer
			var keys [WarmKeys][]byte
			for b.Loop() {
				var w Warmer
				for i := range keys {
					keys[i] = keyers[i].of(rand.IntN(n))
					c.add(&w, d, keys[i])
				}
				w.Warm()
				for _, key := range keys {
					now++
					d.Put(key, Entry{Type: String, Packed: value32, Deadline: now})
				}
			}
		})
	}
}
