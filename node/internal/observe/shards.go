package observe

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/mayfly/mayfly/node/internal/replica"
)

// SlotsToMove counts those of the moves that are in progress or planned, as far as this node knows.
func (n *Node) SlotsToMove() (slots int) {
	for _, move := range n.Router.Map().Plan {
		slots += move.Slots.Len()
	}
	return slots
}

// infoShards waits for nobody.
func (n *Node) infoShards(r *report) {
	all := n.Router.Shards()
	r.flag("sharded", n.Router.Sharded())
	r.text("shard_name", all[0].Name)
	r.int("shard_slots", all[0].Slots.Len())
	r.int("shard_count", len(all))
	r.int("slots_to_move", n.SlotsToMove())
	for i, s := range all {
		state := "down"
		if s.Up {
			state = "up"
		}
		r.text("shard"+strconv.Itoa(i), fmt.Sprintf("name=%s,state=%s,slots=%d", s.Name, state, s.Slots.Len()))
	}
}

func (n *Node) infoRouting(r *report) {
	r.int64("cross_slot_commands", n.Sessions.Counters.CrossSlot.Load())
	r.int64("routed_commands", n.Router.Routed.Load())
	r.int64("redirected_commands", n.Router.Redirected.Load())
}

// allDatabases adds up the shards that answer. A client of the cluster port does that itself.
func (n *Node) allDatabases(r *report) []replica.Database {
	if !n.Router.Sharded() || r.client.OnClusterPort() {
		return n.Replica.Count().Databases
	}
	totals := map[int]replica.Database{}
	for _, s := range n.Router.Survey(n.Sessions.Context()) {
		if s.Report == nil || s.Report.Usage == nil {
			continue
		}
		for _, db := range s.Report.Usage.Databases {
			total := totals[db.Number]
			total.Number, total.Keys, total.Volatile = db.Number, total.Keys+db.Keys, total.Volatile+db.Volatile
			weight := float64(db.Volatile) / float64(max(total.Volatile, 1))
			total.MeanTTLMs += int64(weight * float64(db.MeanTTLMs-total.MeanTTLMs))
			totals[db.Number] = total
		}
	}
	return slices.SortedFunc(maps.Values(totals), func(a, b replica.Database) int { return a.Number - b.Number })
}
