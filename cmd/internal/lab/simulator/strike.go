package simulator

import (
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/mayfly/mayfly/fsm/shard"
)

// shardFaults need several shards.
var shardFaults = []fault{
	{"shard down", func(w *world, victims []*machine) {
		for _, m := range w.membersOf(victims[0].group) {
			m.crash(w.powerCut())
		}
	}},
	{"cut between shards", func(w *world, victims []*machine) {
		own := w.membersOf(victims[0].group)
		other := w.membersOf(pick(w.rng, w.others(own)...).group)
		w.setLinks(own, other, cut, pick(w.rng, cut, cut, w.usualLink()))
	}},
}

// faultsOfShards leaves out wrong clocks, for which a move is rightly refused.
func faultsOfShards() []fault {
	return slices.DeleteFunc(slices.Concat(allFaults, shardFaults), func(f fault) bool { return f.name == "clock" })
}

// The steps are those of node.Host.AfterMoveStep, and the roles say whose leader is struck.
var (
	moveSteps = []string{"opened", "copied", "sealed", "drained", "decided", "settled"}
	roles     = []string{"source", "target", shard.Main}
)

func struck(role, step string) string { return "struck: the leader of " + role + ", once " + step }

// A blow is a fault that takes no time and no random number, so that a node's goroutine can deal it.
type blow struct {
	name string
	deal func(w *world, m *machine)
}

var blows = []blow{
	{"kill", func(_ *world, m *machine) { m.crash(false) }},
	{"power cut", func(_ *world, m *machine) { m.crash(true) }},
	{"cut off", func(w *world, m *machine) { w.cutOff(m, w.machines) }},
	// The old leader goes on talking to other shards while its own replaces it.
	{"cut off from its shard", func(w *world, m *machine) { w.cutOff(m, w.membersOf(m.group)) }},
	{"cut off from other shards", func(w *world, m *machine) { w.cutOff(m, w.others(w.membersOf(m.group))) }},
}

func (w *world) cutOff(m *machine, from []*machine) {
	w.setLinks([]*machine{m}, slices.DeleteFunc(slices.Clone(from), func(o *machine) bool { return o == m }), cut, cut)
}

// A strike is a blow that waits for a step of a move.
type strike struct {
	blow
	role, step string
	// spared counts the moves that may still pass the step.
	spared int
	// hold is how long the move stands still after the blow. A long one lets a new leader overtake it.
	hold  time.Duration
	dealt chan struct{}
}

// moves is what a world of several shards knows of its moves.
type moves struct {
	// slots counts each shard's when they last settled. drained says that main has had all of them again.
	// Only the scenario uses these.
	slots   map[string]int
	drained bool

	mu    sync.Mutex // guards the fields below
	rng   *rand.Rand
	armed *strike
}

func (v *moves) arm(s *strike) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.armed = s
}

// pass returns the strike that is due at a step, or nil, and how long the move is to pause there.
func (v *moves) pass(step string) (due *strike, pause time.Duration) {
	v.mu.Lock()
	defer v.mu.Unlock()
	// Computing takes no virtual time, so without a pause no client would come between two steps.
	longest := 40 * time.Millisecond
	if step == "copied" {
		longest *= 4 // what is written now is left for the last round
	}
	pause = time.Duration(v.rng.Int64N(int64(longest)))
	s := v.armed
	switch {
	case s == nil || s.step != step:
	case s.spared > 0:
		s.spared--
	default:
		due, v.armed = s, nil
	}
	return due, pause
}

// aim arms a strike for one of the next moves.
func (w *world) aim() *strike {
	s := &strike{
		blow: pick(w.rng, blows...), role: pick(w.rng, roles...), step: pick(w.rng, moveSteps...),
		spared: w.rng.IntN(3), hold: pick(w.rng, 0, w.upTo(3*time.Second)), dealt: make(chan struct{}),
	}
	w.moves.arm(s)
	return s
}

// awaitStrike reports whether it came. It does not if the plan has ended first.
func (w *world) awaitStrike(s *strike) bool {
	select {
	case <-s.dealt:
		return true
	case <-time.After(5 * time.Second):
		return false
	}
}

// afterMoveStep runs on the goroutine that drives a move.
func (w *world) afterMoveStep(source *machine, p *process, step string) {
	if p.crashed.Load() {
		return
	}
	w.event("%s has %s a move", source, step)
	s, pause := w.moves.pass(step)
	time.Sleep(pause)
	if s == nil {
		return
	}
	if victim := w.leaderIn(s.role, source); victim != nil && victim.running() != nil && !p.crashed.Load() {
		w.event("%s: %s, the leader of %s", s.name, victim, s.role)
		w.timeline.count(struck(s.role, step))
		w.timeline.count("blow: " + s.name)
		s.deal(w, victim)
	}
	close(s.dealt)
	time.Sleep(s.hold)
}

// leaderIn returns the leader of the shard that has a role in the source's move, or nil if that is not known.
func (w *world) leaderIn(role string, source *machine) *machine {
	switch role {
	case "source":
		return source
	case shard.Main:
		return w.groups[0].leader()
	}
	o, err := overview(source)
	if err != nil || o.Map.Moving() == nil {
		return nil
	}
	return w.groups[slices.Index(shardNames, o.Map.Moving().To)].leader()
}
