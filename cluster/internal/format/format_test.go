package format

import (
	"bytes"
	"io"
	"math/rand/v2"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func sealed() (Entry, []byte) {
	e := Entry{
		Term: 3, Stamp: 1700000000000, Seed: 99, Kind: Batch, Origin: "node", Boot: 2, Seq: 300, Seen: 41,
		Parts: [][]byte{[]byte("one"), {}, []byte("three")},
	}
	data := e.Encode()
	Seal(data, e.Term, e.Stamp, e.Seed)
	return e, data
}

func TestEntryRoundTripsAndAnyDamageShows(t *testing.T) {
	want, data := sealed()
	var got Entry
	if err := got.Decode(data); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	for i := range data {
		flipped := bytes.Clone(data)
		flipped[i] ^= 0x10
		if got.Decode(flipped) == nil || got.Decode(data[:i]) == nil {
			t.Errorf("damage at byte %d went unnoticed", i)
		}
	}
}

func FuzzEntry(f *testing.F) {
	_, data := sealed()
	f.Add(data)
	f.Fuzz(func(t *testing.T, data []byte) {
		var first, second Entry
		if first.DecodeUnsealed(data) != nil {
			return
		}
		again := first.Encode()
		Seal(again, first.Term, first.Stamp, first.Seed)
		if err := second.Decode(again); err != nil || !cmp.Equal(first, second) {
			t.Errorf("%+v came back as %+v, %v", first, second, err)
		}
	})
}

func readSnapshot(stored []byte) ([]byte, error) {
	r, err := NewSnapshotReader(bytes.NewReader(stored))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(r)
}

func TestSnapshotRoundTripsAndHandsOnNoDamage(t *testing.T) {
	for _, size := range []int{0, 1, blockSize, 2*blockSize + 5} {
		data := make([]byte, size)
		_, _ = rand.NewChaCha8([32]byte{}).Read(data)
		var file bytes.Buffer
		w, err := NewSnapshotWriter(&file)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := w.Write(data); err != nil || w.Close() != nil {
			t.Fatal("cannot write the snapshot:", err)
		}
		stored := file.Bytes()
		if got, err := readSnapshot(stored); err != nil || !bytes.Equal(got, data) {
			t.Errorf("%d bytes came back as %d, %v", size, len(got), err)
		}
		for _, at := range []int{
			0, len(snapshotMagic), len(snapshotMagic) + 1, len(stored) / 2, len(stored) - blockHeader, len(stored) - 1,
		} {
			flipped := bytes.Clone(stored)
			flipped[at] ^= 1
			for _, damaged := range [][]byte{flipped, stored[:at]} {
				if got, err := readSnapshot(damaged); err == nil || !bytes.HasPrefix(data, got) {
					t.Errorf("damage at byte %d of %d was handed on: %v", at, len(stored), err)
				}
			}
		}
	}
}
