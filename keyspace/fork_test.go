package keyspace

import (
	"bytes"
	"slices"
	"sync"
	"testing"
)

func TestForkStaysAsItWasBesideAWriter(t *testing.T) {
	const keys = 20_000
	k := filled(keys, rising)
	fork := k.Fork()
	var writer sync.WaitGroup
	writer.Go(func() {
		var key keyer
		for i := range 2 * keys {
			if i%2 == 0 {
				k.DB(0).Put(key.of(i), Entry{Type: String, Packed: bytes.Repeat([]byte("w"), 32)})
			} else if i > 1 {
				k.DB(0).Delete(key.of(i))
			}
		}
	})
	check := func() {
		var key keyer
		d, scanned := fork.Keys.DB(0), 0
		d.ScanVolatile(0, 2*keys, func([]byte, Entry) { scanned++ })
		if scanned != keys || d.Len() != keys {
			t.Errorf("the fork has %d keys and scanned %d, want %d", d.Len(), scanned, keys)
		}
		for i := range keys {
			if e, _ := d.Get(key.of(i)); !bytes.Equal(e.Packed, value32) || e.Deadline != rising(i) {
				t.Fatalf("key %d of the fork is %+v", i, e)
			}
		}
	}
	check()
	writer.Wait()
	check()

	var key keyer
	for i, want := range map[int]bool{0: true, 1: false, 3: true, keys: true, keys + 1: false} {
		if got := slices.Equal(slices.Collect(fork.Changes(k, key.of(i))), []int{0}); got != want {
			t.Errorf("key %d changed: %v, want %v", i, got, want)
		}
	}
	fork.Release()
	if k.Copied() != 0 {
		t.Errorf("%d bytes are still held for the fork", k.Copied())
	}
}

func TestSharedValuesChangeApart(t *testing.T) {
	for _, size := range []int{100, immutableBytes - 1, immutableBytes, 3*copyStep + 5} {
		d, value := New(1).DB(0), bytes.Repeat([]byte("abcdefg"), size)[:size]
		given := bytes.Clone(value)
		d.Put([]byte("a"), Entry{Type: String, Packed: given})
		clear(given)
		a, _ := d.Get([]byte("a"))
		d.Share([]byte("b"), a)
		b, _ := d.Get([]byte("b"))
		if shared := &a.Packed[0] == &b.Packed[0]; shared != (size >= immutableBytes) {
			t.Errorf("a value of %d bytes is shared: %v", size, shared)
		}
		d.Put([]byte("a"), Entry{Type: String, Packed: given[1:]})
		if b, _ := d.Get([]byte("b")); !bytes.Equal(b.Packed, value) {
			t.Errorf("a write to one key changed the %d bytes of another", size)
		}
	}
}
