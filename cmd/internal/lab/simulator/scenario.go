package simulator

import (
	"slices"
	"time"
)

// bootstrap forms the cluster, in half of the seeds through faults.
func (w *world) bootstrap() error {
	founders := slices.Clone(w.machines[:w.size])
	w.setMembers(founders)
	troubled := w.oneIn(2)
	for _, m := range founders {
		m.expect = w.size
	}
	for _, m := range w.shuffled(w.current()) {
		if troubled && w.oneIn(2) {
			// A node that does not sync would set its files aside after a power cut, and then found nothing.
			m.crashAt(pick(w.rng, "", "vote", "log", "node.json"), 1+w.rng.IntN(pick(w.rng, 12, 60)), w.powerCut())
		}
		m.start()
		time.Sleep(w.upTo(300 * time.Millisecond))
	}
	if troubled {
		time.Sleep(w.upTo(2 * time.Second))
		// A slow clock at the first start has no log to show it up, and nothing is promised then.
		if name := pick(w.rng, w.faults...); name != "clock" {
			w.inflict(name)
		}
		time.Sleep(w.upTo(2 * time.Second))
	}
	if err := w.settle(); err != nil {
		return err
	}
	return w.addBallast()
}

// episode is an operation or some faults. What it breaks may stay broken into the next.
func (w *world) episode() error {
	if len(w.operations) > 0 && w.oneIn(2) {
		if err := w.operate(pick(w.rng, w.operations...)); err != nil {
			return err
		}
	} else {
		for range 1 + w.rng.IntN(3) {
			w.inflict(pick(w.rng, w.faults...))
			time.Sleep(w.upTo(time.Second))
		}
	}
	time.Sleep(w.upTo(4 * time.Second))
	switch {
	case w.oneIn(60):
		// Long enough for a hung disk to stop its node, for dead members to go, and for an audit.
		w.note("a long wait")
		time.Sleep(65 * time.Second)
		return w.settle()
	case w.steady && w.oneIn(2):
		if err := w.checkMajorityServes(w.shuffled(w.voters())); err != nil {
			return err
		}
	}
	if !w.oneIn(4) {
		w.event("all is healed")
		w.heal(w.machines)
		time.Sleep(w.upTo(3 * time.Second))
	}
	return nil
}

func (w *world) inflict(name string) {
	victims := w.victims(len(w.current()))
	w.event("fault: %s %v", name, victims)
	w.timeline.count("fault: " + name)
	known := slices.Concat(allFaults, shardFaults)
	known[slices.IndexFunc(known, func(f fault) bool { return f.name == name })].inflict(w, victims)
}

// meanwhile adds a fault to half of the operations.
func (w *world) meanwhile() {
	if w.oneIn(2) {
		time.Sleep(w.upTo(time.Second))
		w.inflict(pick(w.rng, w.faults...))
	}
}

// victims returns some members, but no more than most. They are usually few, and often begin with the leader.
func (w *world) victims(most int) []*machine {
	members, leaderFirst := w.shuffled(w.current()), w.oneIn(2)
	if i := slices.Index(members, w.leader()); i >= 0 && leaderFirst {
		members[0], members[i] = members[i], members[0]
	}
	return members[:1+min(w.rng.IntN(most), w.rng.IntN(most))]
}

// leader returns the member that won the latest election in one of the shards, or nil.
func (w *world) leader() *machine {
	g := w.groups[0]
	if len(w.groups) > 1 {
		g = pick(w.rng, w.groups...)
	}
	if leader := g.leader(); slices.Contains(w.current(), leader) {
		return leader
	}
	return nil
}
