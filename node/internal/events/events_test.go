package events

import (
	"testing"

	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/node/internal/events/tracking"
)

func TestALoopOfFlushesVisitsClientsAFewTimes(t *testing.T) {
	hubs, visits := New(), 0
	hubs.Tracking.Add(&tracking.Tracker{Invalidate: func([]string) { visits++ }}, nil)
	for _, flushes := range []int{1, 100_000, 0, promptReplacements} {
		visits = 0
		for range flushes {
			hubs.Replaced(0)
		}
		during := visits
		hubs.EndEntry()
		if during != min(flushes, promptReplacements) || visits != min(flushes, promptReplacements+1) {
			t.Errorf("%d flushes made %d visits during their entry, and %d in all", flushes, during, visits)
		}
	}
}

// setReady makes a wait one on this shard. It is generic because fsm does not export the type of a call.
func setReady[Call any](ready *func(Call, []byte) bool) {
	*ready = func(Call, []byte) bool { return true }
}

func TestTheLastOfManySwapsWakesAWaiter(t *testing.T) {
	hubs := New()
	wait := fsm.Wait{Keys: [][]byte{[]byte("k")}}
	setReady(&wait.Ready)
	waiter := hubs.Blocked.Enter(15, wait, true)
	for range promptReplacements {
		hubs.Replaced(0)
	}
	hubs.Replaced(15)
	hubs.EndEntry()
	go hubs.Blocked.Run(t.Context(), func(int, *fsm.Wait, []byte) int { return 1 })
	<-waiter.Turn
}
