package route

import (
	"bytes"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/fsm"
)

func payloadOf(commands ...string) []byte {
	var ops []fsm.Op
	for _, command := range commands {
		ops = append(ops, fsm.Op{Args: bytes.Fields([]byte(command))})
	}
	return fsm.AppendPayload(nil, ops...)
}

// The guest has no replica, so a batch that got as far as the log would end in a panic.
func TestAWriteThatWouldStopTheShardIsRefused(t *testing.T) {
	whole := payloadOf("set k v")
	for _, c := range []struct {
		payload []byte
		reason  string
	}{
		{whole[:len(whole)-1], "malformed"},
		{append([]byte{9}, whole[1:]...), "malformed"},
		{payloadOf("set k v", "newer k"), "unknown command 'newer'"},
		{payloadOf("set k"), "wrong number of arguments"},
	} {
		head := fields(nil).int(1000).int(0).int(2).int(2).int(0).int(0)
		request := fsm.AppendRouted(head, &fsm.Routed{Seq: 1, Payloads: [][]byte{whole, c.payload}})
		_, err := new(guest).write(&reader{rest: request})
		if err == nil || !strings.Contains(err.Error(), c.reason) {
			t.Errorf("%q gave %v, want %q", c.payload, err, c.reason)
		}
	}
}

func TestAWriteAmongRoutedReadsIsRefused(t *testing.T) {
	var decoder fsm.PayloadDecoder
	if ops, err := decodeCommands(&decoder, payloadOf("get a", "mget b c"), askRead); err != nil || len(ops) != 2 {
		t.Errorf("two reads gave %d commands and %v", len(ops), err)
	}
	if _, err := decodeCommands(&decoder, payloadOf("get a", "del a"), askRead); err != errMalformed {
		t.Errorf("a DEL gave %v", err)
	}
}
