package consensus

import (
	"testing"

	"github.com/hashicorp/raft"
)

func FuzzMemberRecord(f *testing.F) {
	f.Add(string(Member{ID: "other", Name: "a \"b\"", Addr: "[::1]:7379", Level: 3, ReadReplica: true}.Address()))
	f.Add(`{"level":-1`)
	f.Fuzz(func(t *testing.T, address string) {
		read := func(address raft.ServerAddress) Member {
			server := raft.Server{ID: "id", Suffrage: raft.Nonvoter, Address: address}
			return MembersOf(raft.Configuration{Servers: []raft.Server{server}})[0]
		}
		if s := read(raft.ServerAddress(address)); s.ID != "id" || s.Voter || read(s.Address()) != s {
			t.Errorf("%q was read as %+v", address, s)
		}
	})
}
