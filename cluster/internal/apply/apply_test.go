package apply

import (
	"bytes"
	"testing"

	"github.com/mayfly/mayfly/cluster/internal/format"
)

func TestSessionRefusesStrangersAndEntriesFromAnEarlierMembership(t *testing.T) {
	entry := &format.Entry{Boot: 1, Seq: 7, Seen: 10}
	if (*session)(nil).admits(entry) {
		t.Error("a non-member's entry was admitted")
	}
	if (&session{since: 11}).admits(entry) {
		t.Error("an entry made before the member was added again was admitted")
	}
	piece := &format.Entry{Kind: format.Piece, Boot: 1, Seq: 7, Seen: 10, Offset: 3}
	if (&session{since: 10}).admits(piece) {
		t.Error("a piece was admitted without those before it")
	}
	if !(&session{since: 10}).admits(entry) {
		t.Error("a new member's entry was refused")
	}
}

func FuzzSnapshotHeader(f *testing.F) {
	seed := header{index: 9, logTime: 1e12, admission: Admission{Level: 2, barred: []string{"gone"}},
		sessions: map[string]*session{"a": {since: 1, boot: 2, last: 3, partial: []byte("half")}}}
	encode := func(h header) []byte { return bytes.Join(h.encode(), nil) }
	f.Add(encode(seed))
	f.Add([]byte{1, 1, 1, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x7f})
	f.Fuzz(func(t *testing.T, data []byte) {
		h, err := decodeHeader(data)
		if err != nil {
			return
		}
		if again, err := decodeHeader(encode(h)); err != nil || !bytes.Equal(encode(again), encode(h)) {
			t.Errorf("%+v came back as %+v (%v)", h, again, err)
		}
	})
}
