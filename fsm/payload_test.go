package fsm

import (
	"reflect"
	"testing"
)

func decodePayload(payload []byte) (ops []Op, err error) {
	rest, err := openPayload(payload)
	for err == nil && len(rest) > 0 {
		var op Op
		rest, err = decodeOp(rest, &op)
		ops = append(ops, op)
	}
	return ops, err
}

// Whatever can be read must be written again as the same commands.
func FuzzPayload(f *testing.F) {
	whole := AppendPayload(nil, ExpireOp(15, [][]byte{[]byte("key"), {}}),
		Op{Args: [][]byte{[]byte("ping")}, User: "app", RESP3: true, InTx: true, NoTouch: true})
	for end := range len(whole) + 1 {
		f.Add(whole[:end])
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		ops, err := decodePayload(payload)
		if err != nil {
			return
		}
		if again, err := decodePayload(AppendPayload(nil, ops...)); err != nil || !reflect.DeepEqual(again, ops) {
			t.Errorf("%+v came back as %+v, %v", ops, again, err)
		}
	})
}
