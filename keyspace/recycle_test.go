package keyspace

import (
	"bytes"
	"fmt"
	"testing"
)

// churn replaces the oldest of a thousand keys, again and again, as eviction does.
func churn(k *Keyspace, size int) (replaceOne func()) {
	const keys = 1000
	db, value, next := k.DB(0), make([]byte, size), 0
	name := make([]byte, 0, 16)
	replaceOne = func() {
		db.Delete(fmt.Append(name, next%(2*keys)))
		k.Recycle()
		db.Put(fmt.Append(name, (next+keys)%(2*keys)), Entry{Type: String, Packed: value})
		next++
	}
	for range 4 * keys {
		replaceOne()
	}
	return replaceOne
}

func TestAFullCacheOfLongValuesMakesLittleGarbage(t *testing.T) {
	k := New(1)
	// Each size follows one that has left the recycler full of buffers that do not fit.
	for _, size := range []int{20_000, 600, 5000} {
		replaceOne, buffers := churn(k, size), map[*byte]bool{}
		for range 5 {
			k.DB(0).Scan(0, 2000, func(_ []byte, e Entry) { buffers[&e.Packed[0]] = true })
			for range 1000 {
				replaceOne()
			}
		}
		if len(buffers) > 1100 {
			t.Errorf("5,000 values of %d bytes, 1,000 at a time, have had %d buffers", size, len(buffers))
		}
		for key := range 2000 {
			k.DB(0).Delete(fmt.Append(nil, key))
		}
		if held := k.memory.values.bytes; held > recycledBytes {
			t.Errorf("the recycler holds %d bytes", held)
		}
	}
}

func TestADeletedValueStaysWholeUntilRecycle(t *testing.T) {
	db, first := New(1).DB(0), bytes.Repeat([]byte("1"), 600)
	db.Put([]byte("first"), Entry{Type: String, Packed: first})
	held, _ := db.Get([]byte("first"))
	db.Delete([]byte("first"))
	db.Put([]byte("second"), Entry{Type: String, Packed: bytes.Repeat([]byte("2"), 600)})
	if !bytes.Equal(held.Packed, first) {
		t.Errorf("the deleted value has become %.10q", held.Packed)
	}
}
