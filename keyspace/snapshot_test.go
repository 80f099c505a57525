package keyspace

import (
	"bytes"
	"encoding/hex"
	"errors"
	"io"
	"math"
	"runtime"
	"strings"
	"testing"
)

// everyKind has one key in each of its first databases, between them using every stored flag.
func everyKind() *Keyspace {
	k := New(1)
	k.DB(0).Put([]byte("a"), Entry{Type: String, Packed: []byte("x")})
	k.DB(1).Put([]byte("b"), Entry{Type: Hash, Deadline: 2, FieldDeadline: 1, Channel: []byte("c")})
	k.DB(2).Put(nil, Entry{Type: List, Object: &box{[]byte("y")}, Channel: []byte{}})
	return k
}

func TestSnapshotFormatIsStable(t *testing.T) {
	want := "01" + "010101" + strings.Repeat("00", 13) + "0101610178" + "6d01620402016300" + "5200000179"
	if got := hex.EncodeToString(save(t, everyKind())); got != want {
		t.Errorf("saved %s\n want %s", got, want)
	}
}

func TestHashIsStable(t *testing.T) {
	// The order of keys in a snapshot, and every cursor, depends on it.
	if got := New(1).hash([]byte("mayfly")); got != 0xb70354a513dd0282 {
		t.Errorf("hash = %#x", got)
	}
}

func TestLoadNamesWhatIsWrong(t *testing.T) {
	good := save(t, everyKind())
	for n := range good {
		if _, err := Load(NewDecoder(bytes.NewReader(good[:n])), 1, decodeBox); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("cut to %d bytes: %v", n, err)
		}
	}
	header := good[: 1+Databases : 1+Databases]
	for want, data := range map[string][]byte{
		"format version is 3": {3},
		"unknown type":        append(header, 0x81, 1),
		"too long":            append(header, 1, 0xff, 0xff, 0xff, 0xff, 0x7f),
		"hash seed is wrong":  save(t, filled(100, rising)),
		"no decoder":          good,
	} {
		_, err := Load(NewDecoder(bytes.NewReader(data)), 2, nil)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestCodecRoundTrip(t *testing.T) {
	long := bytes.Repeat([]byte("0123456789"), 100_000)
	var buf bytes.Buffer
	e := NewEncoder(&buf)
	e.Uint(math.MaxUint64)
	e.Int(math.MinInt64)
	e.Float(-1.5)
	e.Bytes(long)
	e.Bytes(nil)
	e.String("end")
	if err := e.Flush(); err != nil {
		t.Fatal(err)
	}
	d := NewDecoder(&buf)
	if d.Uint() != math.MaxUint64 || d.Int() != math.MinInt64 || d.Float() != -1.5 ||
		!bytes.Equal(d.Bytes(), long) || d.Bytes() == nil || d.String() != "end" || d.Err() != nil {
		t.Errorf("values changed on the way: %v", d.Err())
	}
}

func TestFalseLengthAllocatesLittle(t *testing.T) {
	d := NewDecoder(bytes.NewReader([]byte{0xff, 0xff, 0xff, 0xff, 0x07, 'x'}))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	p := d.Bytes()
	runtime.ReadMemStats(&after)
	if n := after.TotalAlloc - before.TotalAlloc; p != nil || d.Err() == nil || n > 1<<20 {
		t.Errorf("read %d bytes, allocated %d, error %v", len(p), n, d.Err())
	}
}

func TestSaveStopsAtAWriteError(t *testing.T) {
	r, w := io.Pipe()
	full := errors.New("disk full")
	r.CloseWithError(full)
	k := filled(5000, rising)
	if err := k.Freeze().Save(NewEncoder(w)); !errors.Is(err, full) || k.memory.viewed() {
		t.Errorf("Save: %v; view still open: %v", err, k.memory.viewed())
	}
}

// FuzzLoad checks that whatever Load accepts is a working keyspace.
func FuzzLoad(f *testing.F) {
	f.Add(save(f, everyKind()))
	f.Add(save(f, filled(20, rising)))
	f.Fuzz(func(t *testing.T, data []byte) {
		k, err := Load(NewDecoder(bytes.NewReader(data)), 1, decodeBox)
		if err != nil {
			return
		}
		saved := save(t, k)
		again, err := Load(NewDecoder(bytes.NewReader(saved)), 1, decodeBox)
		if err != nil || !bytes.Equal(save(t, again), saved) {
			t.Fatalf("a second round trip differs: %v", err)
		}
		err = k.Freeze().Each(func(db int, key []byte, _ Entry) error {
			if !k.DB(db).Delete(key) {
				t.Errorf("key %q cannot be found", key)
			}
			return nil
		})
		if err != nil || k.Used() != 0 || k.NextDue() != 0 {
			t.Errorf("emptied: Used = %d, NextDue = %d, %v", k.Used(), k.NextDue(), err)
		}
	})
}
