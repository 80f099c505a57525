package fsm_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/keyspace"
)

// One machine replays the log and the other keeps starting over from its own
// snapshot. Watches span those snapshots, and must reach the same verdicts.
func TestTransactionsAreDeterministic(t *testing.T) {
	seed := rand.Uint64()
	t.Log("seed", seed)
	random := rand.New(rand.NewPCG(seed, 0))
	replayed, restored := newRig(t), newRig(t)
	aborted, committed := 0, 0
	for range 4000 {
		key, watch := fmt.Sprint("k", random.IntN(20)), fmt.Sprint("w", random.IntN(3))
		member := op("INCR", key)
		member.InTx = true
		ops := [][]fsm.Op{
			{fsm.WatchOp(watch, 0, [][]byte{[]byte(key)})},
			{fsm.WatchOp(watch, 1, [][]byte{[]byte(key)})},
			{fsm.ExecOp(watch, 2, 2, true), member, member},
			{fsm.UnwatchOp(watch)},
			{op("SET", key, "1", "PX", "20")},
			{op("SWAPDB", "0", "1")},
			{fsm.SetUserOp(watch, "on", "~"+key)},
		}[random.IntN(7)]
		replayed.now += keyspace.Millis(random.IntN(4))
		restored.now = replayed.now
		want, got := replayed.apply(ops...), restored.apply(ops...)
		if !bytes.Equal(want, got) {
			t.Fatalf("%q: %q after a replay, %q after snapshots", ops[0].Args, want, got)
		}
		if string(want) == "*-1\r\n" {
			aborted++
		} else if want[0] == '*' {
			committed++
		}
		if random.IntN(10) == 0 {
			restored.restart()
		}
	}
	if aborted == 0 || committed == 0 {
		t.Errorf("%d aborted and %d committed: want some of each", aborted, committed)
	}
	if !bytes.Equal(replayed.save(replayed.machine.Freeze()), restored.save(restored.machine.Freeze())) {
		t.Error("the states differ")
	}
}

func TestWatchEndsWithItsOrigin(t *testing.T) {
	r := newRig(t)
	r.apply(op("PUBLISH", "first", "entry"))
	before := r.save(r.machine.Freeze())
	r.apply(fsm.WatchOp("w", 0, [][]byte{[]byte("k")}))
	r.machine.Forget(fsm.Origin{})
	if !bytes.Equal(before, r.save(r.machine.Freeze())) {
		t.Error("the watch is still in the state")
	}
	if got := string(r.apply(fsm.ExecOp("w", 0, 0, false))); got != "*-1\r\n" {
		t.Errorf("EXEC on a lost watch gave %q", got)
	}
}
