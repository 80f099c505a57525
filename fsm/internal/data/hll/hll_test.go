package hll

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/mayfly/mayfly/fsm/internal/data/strs"
	"github.com/mayfly/mayfly/keyspace"
)

func decode(e keyspace.Entry) (*registers, error) {
	h, err := readHeader(e)
	if err != nil {
		return nil, err
	}
	r := new(registers)
	return r, r.merge(h, e)
}

// FuzzDecode checks that no string makes the decoder or an edit panic or touch
// stored bytes, and that an edit of a sound value raises just its own registers.
func FuzzDecode(f *testing.F) {
	empty := emptyValue(nil).Packed
	f.Add(empty, []byte("a b c"), uint16(3000))
	f.Add(empty, []byte("a b c"), uint16(20))
	f.Add(empty[:headerLen+1], []byte("a"), uint16(3000))
	f.Add(append(bytes.Clone(empty), 0xff), []byte("a"), uint16(0))
	f.Add(append(bytes.Clone(empty[:headerLen]), bytes.Repeat([]byte{0x81}, numRegisters/2)...),
		[]byte("a b c d"), uint16(9000))
	f.Add((&registers{0: rankMask, numRegisters - 1: 1}).denseValue(header(empty)), []byte("a b"), uint16(0))
	f.Fuzz(func(t *testing.T, value, elements []byte, sparseBytes uint16) {
		stored := keyspace.Entry{Type: keyspace.String, Packed: bytes.Clone(value)}
		want, unsound := decode(stored)
		words := bytes.Fields(elements)
		ed, err := newEditor(stored, int(sparseBytes))
		if err == nil {
			_, err = ed.add(words)
		}
		if !bytes.Equal(stored.Packed, value) {
			t.Fatal("the edit wrote to storage")
		}
		if unsound != nil {
			return
		}
		if err != nil {
			t.Fatalf("a sound value cannot be edited: %v", err)
		}
		for _, word := range words {
			index, rank := locate(word)
			want[index] = max(want[index], rank)
		}
		want.estimate() // must end, whatever the registers hold
		expectRegisters(t, &ed, want)
	})
}

func expectRegisters(t *testing.T, ed *editor, want *registers) {
	t.Helper()
	e, err := ed.finish()
	if err != nil {
		t.Fatal(err)
	}
	if got, err := decode(e); err != nil || *got != *want {
		t.Fatalf("wrong registers (error %v) in %.200q", err, strs.Bytes(e))
	}
}

// The stored bytes may not depend on how edits were grouped into commands.
func TestResumingASearchChangesNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		resuming, fresh := sparse{value: emptyValue(nil).Packed}, sparse{value: emptyValue(nil).Packed}
		var want registers
		for step := range 150 {
			index, rank := (step+random.IntN(4))%40, uint8(1+random.IntN(3))
			want[index], fresh.resume = max(want[index], rank), place{}
			if resuming.raise(index, rank, maxSparseLen) != fresh.raise(index, rank, maxSparseLen) ||
				!bytes.Equal(resuming.value, fresh.value) {
				t.Fatalf("raising %d to %d gave %x, or without resuming %x", index, rank, resuming.value, fresh.value)
			}
		}
		expectRegisters(t, &editor{header: header(resuming.value), sparse: resuming}, &want)
	}
}

func TestEveryDenseRegisterHoldsEveryBit(t *testing.T) {
	ed, err := newEditor(emptyValue(nil), 3000)
	if err != nil {
		t.Fatal(err)
	}
	var want registers
	for _, rank := range []uint8{maxSparseRank + 1, 42, 53, rankMask} {
		for index := range want {
			if (index+int(rank))%3 == 0 {
				continue
			}
			if raised, err := ed.raise(index, rank); err != nil || !raised {
				t.Fatalf("raising %d to %d: %v, %v", index, rank, raised, err)
			}
			want[index] = rank
		}
		expectRegisters(t, &ed, &want)
	}
}
