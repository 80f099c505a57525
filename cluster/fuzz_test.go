package cluster

import (
	"bytes"
	"testing"

	"github.com/hashicorp/raft"
)

func FuzzSnapshotHeader(f *testing.F) {
	seed := header{index: 9, logTime: 1e12, roster: &roster{level: 2, barred: []string{"gone"}},
		sessions: map[string]*session{"a": {since: 1, boot: 2, last: 3, partial: []byte("half")}}}
	f.Add(seed.encode())
	f.Add([]byte{1, 1, 1, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x7f})
	f.Fuzz(func(t *testing.T, data []byte) {
		h, err := decodeHeader(data)
		if err != nil {
			return
		}
		if again, err := decodeHeader(h.encode()); err != nil || !bytes.Equal(again.encode(), h.encode()) {
			t.Errorf("%+v came back as %+v (%v)", h, again, err)
		}
	})
}

func FuzzSeat(f *testing.F) {
	f.Add(string(seat{ID: "other", Name: "a \"b\"", Addr: "[::1]:7379", Level: 3, ReadReplica: true}.address()))
	f.Add(`{"level":-1`)
	f.Fuzz(func(t *testing.T, address string) {
		read := func(address raft.ServerAddress) seat {
			return seatsOf(raft.Configuration{Servers: []raft.Server{{ID: "id", Suffrage: raft.Nonvoter, Address: address}}})[0]
		}
		if s := read(raft.ServerAddress(address)); s.ID != "id" || s.voter || read(s.address()) != s {
			t.Errorf("%q was read as %+v", address, s)
		}
	})
}
