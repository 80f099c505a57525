package route

import (
	"context"
	"encoding/json"
	"testing"
	"time"

	"github.com/mayfly/mayfly/fsm/shard"
	"github.com/mayfly/mayfly/node/internal/session"
)

func twoShards(epoch uint32) *shard.Map {
	return &shard.Map{Epoch: epoch, Spread: true, Shards: []shard.Shard{
		{Name: "b", Slots: shard.Range(0, 99)}, {Name: shard.Main, Slots: shard.Range(100, shard.Slots-1)},
	}}
}

// unstarted returns the remote for main of a router in the shard b. It has no replica and no goroutines.
func unstarted(t *testing.T) *remote {
	r := &Router{remotes: map[string]*remote{}}
	r.ctx, r.stop = context.WithCancel(t.Context())
	r.placed(&shard.Standing{Name: "b", Map: *twoShards(1)})
	return r.remotes[shard.Main]
}

func TestAMemberThatLagsCannotTakeTheMapBack(t *testing.T) {
	m := unstarted(t)
	newer := twoShards(3)
	newer.Shards = append(newer.Shards, shard.Shard{Name: "new"})
	m.hear(&Report{Map: newer})
	added := m.router.remotes["new"]
	m.hear(&Report{Map: twoShards(2)})
	if epoch := m.router.Map().Epoch; epoch != 3 || added.ctx.Err() != nil {
		t.Errorf("the map is at epoch %d, and the way to its newest shard has ended with %v", epoch, added.ctx.Err())
	}
	m.hear(&Report{Group: "recovered", Map: twoShards(2)})
	if epoch := m.router.Map().Epoch; epoch != 2 {
		t.Errorf("the map is at epoch %d, and not at that of a recovered main", epoch)
	}
}

// A leader's duties go on for a moment after the router has closed, and may hear of a shard only then.
func TestACallFailsOnceTheRouterHasClosed(t *testing.T) {
	m := unstarted(t)
	m.router.stop()
	c := &call{done: make(chan struct{}, 1), deadline: time.Now()}
	m.enqueue(c, true)
	if len(c.done) == 0 || !session.IsDown(c.err) {
		t.Errorf("the call waits for ever, or has ended with %v", c.err)
	}
}

// Whatever report is accepted must give a view in which each slot has a shard.
func FuzzReport(f *testing.F) {
	claim := shard.Claim{Served: shard.Range(9, 99)}
	text, err := json.Marshal(Report{Name: shard.Main, Map: twoShards(2), Claim: claim})
	if err != nil {
		f.Fatal(err)
	}
	f.Add(text)
	f.Add([]byte(`{"map":{"epoch":2}}`))
	f.Add([]byte(`{"map":{"epoch":9,"spread":true,"shards":[{"name":"main"},{"name":"main","slots":"7"}]}}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		m := unstarted(t)
		report, err := m.parseReport(text)
		if err != nil {
			return
		}
		m.hear(report)
		v := m.router.view.Load()
		v.cover()
		for slot := range shard.Slots {
			if h, _ := v.ofSlot(slot); h == nil {
				t.Fatalf("slot %d has no shard", slot)
			}
		}
	})
}
