package keyspace

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"testing"
)

// keyer makes 16-byte keys in one buffer.
type keyer [16]byte

func (k *keyer) of(i int) []byte {
	binary.BigEndian.PutUint64(k[8:], uint64(i))
	return k[:]
}

var value32 = bytes.Repeat([]byte("v"), 32)

// filled returns a keyspace in which database 0 has keys 0 to n-1, with 32-byte values.
func filled(n int, deadline func(i int) Deadline) *Keyspace {
	k := New(1)
	var key keyer
	for i := range n {
		k.DB(0).Put(key.of(i), Entry{Type: String, Packed: value32, Deadline: deadline(i)})
	}
	return k
}

func rising(i int) Deadline { return Deadline(1 + i) }

func liveHeap() int64 {
	runtime.GC()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

// expireShard deletes what is due in batches, as the expiry cycle does.
func expireShard(d *DB, partition int, now Millis) {
	var batch []keyer
	for d.NextDue(partition).Passed(now) {
		batch = batch[:0]
		d.Due(partition, now, func(key []byte, _ Entry) bool {
			batch = append(batch, keyer(key))
			return len(batch) < 500
		})
		for i := range batch {
			d.Delete(batch[i][:])
		}
	}
}

func TestGetAndOverwriteDoNotAllocate(t *testing.T) {
	d := filled(5000, rising).DB(0)
	var key keyer
	for _, value := range [][]byte{value32, make([]byte, 1024)} {
		allocs := testing.AllocsPerRun(3, func() {
			for i := range 500 {
				e, _ := d.Get(key.of(i))
				d.Put(key.of(i), Entry{Type: String, Packed: value, Deadline: e.Deadline + 5000})
			}
		})
		if allocs != 0 {
			t.Errorf("%v allocations with values of %d bytes", allocs, len(value))
		}
	}
}

func TestParallelExpiryGivesSpaceBack(t *testing.T) {
	const n = 100_000
	before := liveHeap()
	k := filled(n, rising)
	peak := liveHeap() - before
	v := k.Freeze()
	var workers sync.WaitGroup
	for partition := range Shards {
		workers.Go(func() { expireShard(k.DB(0), partition, n*9/10+1) })
	}
	seen := 0
	err := v.Each(func(int, []byte, Entry) error { seen++; return nil })
	workers.Wait()
	if err != nil || seen != n {
		t.Errorf("the view gave %d keys: %v", seen, err)
	}
	size := Entry{Packed: value32, Deadline: 1}.Size(new(keyer).of(0))
	if k.DB(0).Len() != n/10 || k.Used() != size*n/10 || k.NextDue() != n*9/10+1 {
		t.Errorf("Len, Used, NextDue = %d, %d, %d", k.DB(0).Len(), k.Used(), k.NextDue())
	}
	if left := liveHeap() - before; left > peak*3/10 {
		t.Errorf("a tenth of the keys keep %d of %d bytes", left, peak)
	}
	runtime.KeepAlive(k)
}

func TestScanReturnsLastingKeysOnceWhileTheTableChanges(t *testing.T) {
	const lasting, passing = 3000, 40_000
	d := filled(lasting, rising).DB(0)
	var key keyer
	seen := map[keyer]int{}
	cursor := uint64(0)
	for round := 0; round == 0 || cursor != 0; round++ {
		cursor = d.Scan(cursor, 2000, func(key []byte, _ Entry) { seen[keyer(key)]++ })
		for i := lasting; i < lasting+passing; i++ {
			switch round % 4 {
			case 0:
				d.Put(key.of(i), Entry{Type: String})
			case 3:
				d.Delete(key.of(i))
			}
		}
	}
	for i := range lasting {
		if n := seen[keyer(key.of(i))]; n != 1 {
			t.Fatalf("key %d was returned %d times", i, n)
		}
	}
	if next := d.Scan(CursorLimit, 1, func([]byte, Entry) { t.Error("a key past the last cursor") }); next != 0 {
		t.Errorf("cursor %d follows the limit", next)
	}
}

func TestReadersUpdateHintsTogether(t *testing.T) {
	k := filled(1, rising)
	v := k.Freeze()
	var readers sync.WaitGroup
	for range 4 {
		readers.Go(func() {
			for range 1000 {
				k.DB(0).UpdateHint(new(keyer).of(0), func(old uint32) uint32 { return old + 1 })
			}
		})
	}
	err := v.Each(func(int, []byte, Entry) error { return nil })
	readers.Wait()
	if hint, _ := k.DB(0).Hint(new(keyer).of(0)); hint != 4000 || err != nil {
		t.Errorf("hint is %d, want 4000 (view: %v)", hint, err)
	}
}

func TestCopiedFollowsWhatOnlyViewsHold(t *testing.T) {
	const n, large = 20_000, 1 << 20
	k := filled(n, rising)
	d, key := k.DB(0), new(keyer)
	d.Put(key.of(n), Entry{Type: String, Packed: make([]byte, large)})
	d.Put(key.of(n+1), Entry{Type: String, Packed: make([]byte, large)})
	v := k.Freeze()

	e, _ := d.Get(key.of(n))
	e.Deadline = 5
	d.Put(key.of(n), e)
	if got := k.Copied(); got <= 0 || got > large/8 {
		t.Errorf("Copied = %d after a new deadline on a large value", got)
	}
	d.Delete(key.of(n + 1))
	if got := k.Copied(); got < large {
		t.Errorf("Copied = %d after deleting %d bytes", got, large)
	}
	d.Flush()
	all := k.Copied()
	if all < 2*large+n*64 || all > 2*large+n*100 {
		t.Errorf("Copied = %d after a flush", all)
	}
	var atLastKey int64
	err := v.Each(func(int, []byte, Entry) error { atLastKey = k.Copied(); return nil })
	if err != nil || atLastKey > all*2/3 || k.Copied() != 0 {
		t.Errorf("Copied = %d at the last key and %d after it: %v", atLastKey, k.Copied(), err)
	}
}

func TestViewIsReadOnceAndCanBeReleasedMidway(t *testing.T) {
	k := filled(1000, rising)
	v, seen := k.Freeze(), 0
	visit := func(int, []byte, Entry) error { seen++; v.Release(); return nil }
	if err := v.Each(visit); !errors.Is(err, errViewSpent) || seen == 1000 {
		t.Errorf("a released view gave %d keys and %v", seen, err)
	}
	if err := v.Each(visit); !errors.Is(err, errViewSpent) {
		t.Errorf("second Each: %v", err)
	}
	unread := k.Freeze()
	unread.Release()
	unread.Release()
	if n := k.memory.views.Load(); n != 0 || v.Volatile(0) != 1000 {
		t.Errorf("%d views open, Volatile = %d", n, v.Volatile(0))
	}
}

func TestForecast(t *testing.T) {
	const n = 100_000
	k := filled(n, rising)
	size := Entry{Packed: value32, Deadline: 1}.Size(new(keyer).of(0))
	exact := Bucket{100, 100 * size}
	if got := k.Forecast(51, 100, 2); !slices.Equal(got, []Bucket{exact, exact}) {
		t.Errorf("few keys due: %v, want exactly %v twice", got, exact)
	}
	got := k.Forecast(1, n/4, 5)
	for i, b := range got[:4] {
		if b.Keys < n/4*9/10 || b.Keys > n/4*11/10 || got[4].Keys != 0 {
			t.Errorf("bucket %d of %v is not within a tenth of %d", i, got, n/4)
		}
	}
	if got := k.Forecast(1, math.MaxInt64, 2); got[0].Keys != n || got[1].Keys != 0 {
		t.Errorf("widest buckets: %v", got)
	}
}

func TestSavedBytesIgnoreHistory(t *testing.T) {
	const n = 20_000
	churned := New(1)
	var key keyer
	for _, i := range rand.New(rand.NewPCG(1, 1)).Perm(3 * n) {
		churned.DB(0).Put(key.of(i), Entry{Type: Hash, Packed: make([]byte, i%600)})
	}
	for i := range 3 * n {
		if i < n {
			churned.DB(0).Put(key.of(i), Entry{Type: String, Packed: value32, Deadline: rising(i)})
		} else {
			churned.DB(0).Delete(key.of(i))
		}
	}
	if !bytes.Equal(save(t, churned), save(t, filled(n, rising))) {
		t.Error("equal content saved different bytes")
	}
}
