package fsm_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/level"
	"github.com/mayfly/mayfly/fsm/shard"
)

func routed(seq uint64, ops ...fsm.Op) []byte {
	return fsm.AppendRouted(nil, &fsm.Routed{
		From: fsm.Origin{ID: "origin", Boot: 1}, Seq: seq, Payloads: [][]byte{fsm.AppendPayload(nil, ops...)},
	})
}

func (r *rig) applyPayload(payload []byte) error {
	return r.machine.Apply(&fsm.Entry{Level: level.Newest, Time: r.now, Parts: []fsm.Part{{Payload: payload}}})
}

func TestARoutedBatchIsAppliedOnceAndNeverLate(t *testing.T) {
	r := newRig(t)
	for _, seq := range []uint64{1, 1, 3, 2, 3, 4} {
		r.check(r.applyPayload(routed(seq, op("append", "k", strconv.FormatUint(seq, 10)))))
		r.restart()
	}
	r.expect(`"134"`, "get", "k")
}

func TestADecoderKeepsTheArgumentsOfEachCommandApart(t *testing.T) {
	var decoder fsm.PayloadDecoder
	for _, counts := range [][]int{{1, 2, 3}, {30, 1, 9, 9, 9, 200, 2}, {8, 8, 8, 8, 8, 1}} {
		var want []fsm.Op
		for i, count := range counts {
			want = append(want, op(slices.Repeat([]string{strconv.Itoa(i)}, count)...))
		}
		got, err := decoder.Decode(fsm.AppendPayload(nil, want...))
		if err != nil || fmt.Sprint(got) != fmt.Sprint(want) {
			t.Errorf("commands of %v arguments came back as %v, %v", counts, got, err)
		}
	}
}

// What decodes must come out the same when it is encoded and decoded again, and none of it may cause a panic.
func FuzzRouted(f *testing.F) {
	placed := op("set", "k", "v")
	placed.Place, placed.Token, placed.User = shard.InSlot(7), []byte("token"), "user"
	f.Add(routed(1, placed, op("get", "k")))
	f.Add(routed(1 << 63))
	f.Fuzz(func(t *testing.T, encoded []byte) {
		batch, err := fsm.DecodeRouted(encoded)
		if err != nil {
			return
		}
		again, err := fsm.DecodeRouted(fsm.AppendRouted(nil, &batch))
		if err != nil || fmt.Sprint(again) != fmt.Sprint(batch) {
			t.Fatalf("%v came back as %v, %v", batch, again, err)
		}
		for _, payload := range batch.Payloads {
			ops, err := new(fsm.PayloadDecoder).Decode(payload)
			if err != nil {
				continue
			}
			again, err := new(fsm.PayloadDecoder).Decode(fsm.AppendPayload(nil, ops...))
			if err != nil || fmt.Sprint(again) != fmt.Sprint(ops) {
				t.Fatalf("%v came back as %v, %v", ops, again, err)
			}
		}
	})
}

// A chunk is refused with an error that is no panic, or else leaves a state that a snapshot holds and a move can read.
func FuzzChunk(f *testing.F) {
	p := &busyPair{pair: newPair(f)}
	p.work(shard.Open)
	p.expect("(integer) 1", "rpush", moving+"list", strings.Repeat("long", 3000))
	p.expect(`"1-1"`, "xadd", moving+"stream", "1-1", "f", "v")
	p.tell(shard.Order{Kind: shard.Rebalance})
	move := *p.main.machine.Standing().Map.Moving()
	p.b.order(shard.Order{Kind: shard.Open, Move: move, Databases: shard.Range(0, 0)}, nil)
	opened := p.b.save(p.b.machine.Freeze())
	chunk, err := p.main.machine.Copy(move.Slots).Next()
	p.main.check(err)
	f.Add(chunk)
	// A token that is alive, and in no slot.
	f.Add(slices.Concat([]byte{2, 27, 27}, make([]byte, 14), []byte{1}, make([]byte, 8), []byte{2, 0xff, 0xff, 0}))
	f.Fuzz(func(t *testing.T, chunk []byte) {
		r := newRig(t)
		r.check(r.machine.Restore(bytes.NewReader(opened)))
		order := fsm.ShardOp(&shard.Order{Kind: shard.Chunk, Move: move, Number: 1}, chunk)
		if err := r.applyPayload(fsm.AppendPayload(nil, order)); err != nil {
			if _, panicked := errors.AsType[*engine.Panic](err); panicked {
				t.Fatal(err)
			}
			return
		}
		want := r.save(r.machine.Freeze())
		r.restart()
		if !bytes.Equal(r.save(r.machine.Freeze()), want) {
			t.Fatal("the state differs after a restart")
		}
		r.apply(fsm.ShardOp(&shard.Order{Kind: shard.Own, Move: move, Number: 1}, nil))
		_, err := r.machine.Copy(move.Slots).Next()
		r.check(err)
	})
}
