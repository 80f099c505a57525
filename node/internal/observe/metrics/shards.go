package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/mayfly/mayfly/fsm/shard"
)

// labelled gives all that is registered the label shard, unless that is main. Rules can then tell the shards apart,
// and main's series stay the same when a second shard is added.
func labelled(name string, r prometheus.Registerer) prometheus.Registerer {
	if name == shard.Main {
		return r
	}
	return prometheus.WrapRegistererWith(prometheus.Labels{"shard": name}, r)
}

func (c collector) shards(out sink) {
	all := c.Router.Shards()
	out.gauge("shards", "Shards in the cluster.", float64(len(all)))
	for _, s := range all {
		out.gauge("shard_up", "Whether this node reaches the named shard, and that has a leader.", one(s.Up),
			"name", s.Name)
		out.gauge("shard_slots", "Slots that the named shard has, as far as this node knows.", float64(s.Slots.Len()),
			"name", s.Name)
	}
	out.gauge("slots_to_move", "Slots in the move that is in progress, and in those that wait.",
		float64(c.SlotsToMove()))
	out.counter("routed_commands_total", "Commands that this node has sent to other shards.",
		float64(c.Router.Routed.Load()))
	out.counter("redirected_commands_total", "Commands that got MOVED on the cluster port.",
		float64(c.Router.Redirected.Load()))
	out.counter("cross_slot_commands_total", "Commands and transactions that shards refuse with CROSSSLOT, or would.",
		float64(c.Sessions.Counters.CrossSlot.Load()))
	out.gauge("feed_unforwarded_records", "Records of feeds that have yet to reach the shard of their stream.",
		float64(c.Replica.Summary().Unforwarded))
}
