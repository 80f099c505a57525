package simulator

import (
	"math/rand/v2"
	"slices"
	"time"
)

// places is the number of machines: the most voters, and a read replica.
const mostVoters, places = 5, 6

// A plan is what a seed chooses before it begins. Each seed has only some of the faults and operations, since a bug
// that needs a few of them many times would hide among all of them.
type plan struct {
	size, episodes     int
	faults, operations []string

	latency, diskLatency, clientPause time.Duration
	snapshotBytes                     int64
	requestTimeoutMs                  int

	secret, noLease, noSync, evicting bool
	// oldLevel starts the cluster at level 1.
	oldLevel bool
	// wildClocks lets every clock be wrong, and so gives up the checks of deadlines.
	wildClocks bool

	// shardSizes has the number of nodes in each shard, and is nil for a cluster of one.
	shardSizes []int
	// lag is how far the clocks of the second shard are behind.
	lag time.Duration
}

func drawPlan(rng *rand.Rand) plan {
	const ms, us = time.Millisecond, time.Microsecond
	oneIn := func(n int) bool { return rng.IntN(n) == 0 }
	p := plan{
		size: pick(rng, 1, 3, 3, 3, 3, 3, 5, 5), episodes: 3 + rng.IntN(4),
		latency: pick(rng, 50*us, 500*us, 2*ms), diskLatency: pick(rng, 0, 200*us, 5*ms),
		clientPause:   pick(rng, 80*ms, 200*ms, 400*ms),
		snapshotBytes: pick[int64](rng, 2<<10, 8<<10, 64<<10), requestTimeoutMs: pick(rng, 300, 1000, 2500),
		secret: oneIn(12), noLease: oneIn(5), noSync: oneIn(10), evicting: oneIn(8), oldLevel: oneIn(4),
		wildClocks: oneIn(6),
	}
	for len(p.faults) == 0 {
		for _, f := range allFaults {
			if oneIn(3) {
				p.faults = append(p.faults, f.name)
			}
		}
	}
	for _, o := range allOperations {
		if oneIn(4) {
			p.operations = append(p.operations, o.name)
		}
	}
	if p.oldLevel {
		p.operations = append(p.operations, upgrade.name)
	}
	if p.wildClocks && !p.evicting && oneIn(2) {
		p.operations = append(p.operations, coldStart.name)
	}
	if p.size == mostVoters && oneIn(25) {
		p.operations = append(p.operations, longAbsence.name)
	}
	return p
}

// drawShardedPlan gives one seed in five no fault at all.
func drawShardedPlan(rng *rand.Rand) plan {
	const ms, us = time.Millisecond, time.Microsecond
	p := plan{
		episodes: pick(rng, 1, 2, 2, 3),
		latency:  pick(rng, 50*us, 500*us, 2*ms), diskLatency: pick(rng, 0, 200*us, 5*ms),
		clientPause: pick(rng, 250*ms, 500*ms), snapshotBytes: pick[int64](rng, 8<<10, 64<<10, 256<<10),
		requestTimeoutMs: pick(rng, 1000, 2500), secret: rng.IntN(25) == 0, noLease: rng.IntN(5) == 0,
		lag: pick(rng, 0, 0, 40*ms),
	}
	for range pick(rng, 2, 2, 3) {
		p.shardSizes = append(p.shardSizes, pick(rng, 1, 3))
		p.size += p.shardSizes[len(p.shardSizes)-1]
	}
	calm := rng.IntN(5) == 0
	for !calm && len(p.faults) == 0 {
		for _, f := range faultsOfShards() {
			if rng.IntN(3) == 0 {
				p.faults = append(p.faults, f.name)
			}
		}
	}
	return p
}

// machinesByShard returns how many each has.
func (p plan) machinesByShard() []int {
	if p.shardSizes == nil {
		return []int{places}
	}
	return p.shardSizes
}

// mostAddresses is how many machines may ever have a voter.
func (p plan) mostAddresses() int {
	if slices.Contains(p.operations, "resize") {
		return mostVoters
	}
	return p.size
}
