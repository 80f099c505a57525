package fsm_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/fsm"
)

func TestMovingALargeStringCopiesNothing(t *testing.T) {
	const size = 8 << 20
	r := newRig(t)
	r.expect("OK", "SET", "a", strings.Repeat("v", size))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	r.expect("OK", "RENAME", "a", "b")
	r.expect("(integer) 1", "COPY", "b", "c")
	r.expect("(integer) 1", "EXPIRE", "c", "100")
	r.expect("(integer) 1", "MOVE", "b", "1")
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > size/2 {
		t.Errorf("allocated %d bytes", allocated)
	}
	r.expect(fmt.Sprint("(integer) ", size), "STRLEN", "c")
}

func TestGreedyWatchersLeaveRoomForOthers(t *testing.T) {
	const refusal = "-ERR too many keys are being watched in the cluster\r\n"
	r := newRig(t)
	padding, next := strings.Repeat("k", 1<<20-200), 0
	watch := func(name string) string {
		next++
		return string(r.apply(fsm.WatchOp(name, 0, [][]byte{fmt.Append(nil, padding, next)})))
	}
	// Each takes all that it may, in keys of almost 1 MiB.
	for _, share := range []int{64, 32, 16} {
		for i := range share {
			if got := watch(fmt.Sprint("greedy", share)); got != "+OK\r\n" {
				t.Fatalf("key %d of %d: %q", i, share, got)
			}
		}
	}
	if got := watch("greedy16"); got != refusal {
		t.Fatalf("one more key gave %q", got)
	}
	if got := watch("modest"); got != "+OK\r\n" {
		t.Errorf("another client's WATCH gave %q", got)
	}
	r.restart()
	for name, want := range map[string]string{"greedy16": "*-1\r\n", "greedy64": "*0\r\n", "modest": "*0\r\n"} {
		if got := string(r.apply(fsm.ExecOp(name, 0, 0, false))); got != want {
			t.Errorf("EXEC of %s gave %q, want %q", name, got, want)
		}
	}
}
