package consensus

import (
	"bytes"
	"reflect"
	"testing"

	"github.com/hashicorp/raft"
)

func FuzzAppend(f *testing.F) {
	f.Add(bytes.Join(encodeAppend(&raft.AppendEntriesRequest{
		Term: 3, PrevLogEntry: 7, Entries: []*raft.Log{{Term: 3, Data: []byte("x")}},
	}), nil))
	f.Add([]byte{1, 0, 0, 0, 1, 0, 0xff})
	f.Fuzz(func(t *testing.T, body []byte) {
		req, err := decodeAppend("leader", body)
		if err != nil {
			return
		}
		again, err := decodeAppend("leader", bytes.Join(encodeAppend(req), nil))
		if err != nil || !reflect.DeepEqual(again, req) {
			t.Errorf("%+v came back as %+v (%v)", req, again, err)
		}
	})
}
