package pubsub

import "testing"

type listener struct{ disconnected bool }

func (*listener) Push([]byte)         {}
func (*listener) RESP3() bool         { return false }
func (l *listener) Disconnect(string) { l.disconnected = true }

func TestThePatternBudgetIsForOneRound(t *testing.T) {
	var hub Hub
	l := new(listener)
	hub.Subscribe(l, Pattern, "*x")
	channel := make([]byte, 1<<10)
	// publish uses three fifths of the budget.
	publish := func() {
		for range MaxPatternSteps * 3 / 5 / len(channel) {
			hub.Publish(channel, nil, false)
		}
	}
	publish()
	hub.NextRound()
	publish()
	if l.disconnected {
		t.Fatal("one round's steps counted in the next")
	}
	publish()
	if !l.disconnected || hub.Publish([]byte("x"), nil, false) != 0 {
		t.Error("the subscriber is still served past its budget")
	}
	hub.Unsubscribe(l, Pattern, "*x")
	if len(hub.budgets) != 0 {
		t.Error("the budget outlives the subscriptions")
	}
}
