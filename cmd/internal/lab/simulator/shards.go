package simulator

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/mayfly/mayfly/cmd/internal/lab/faults"
	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
	"github.com/mayfly/mayfly/fsm/shard"
)

// This file is the scenario of a cluster of several shards. strike.go has the faults that are aimed at a move.

var shardNames = []string{shard.Main, "b", "c"}

// What this scenario counts.
const (
	calmSeed      = "seed with no fault"
	othersServed  = "the others served with a shard down"
	moveWaited    = "a move waited for its target"
	planCancelled = "plan cancelled"
	drainedToMain = "drained back to main"
	grownBack     = "grown again from main"
)

func (w *world) calm() bool { return len(w.faults) == 0 }

func (w *world) prepareShards() {
	w.moves = &moves{rng: rand.New(rand.NewPCG(w.rng.Uint64(), 0))}
	w.clients.Prefix = fmt.Sprint(w.seed, ":") // so that the keys are in other slots for each seed
	w.clients.Sharding = &faults.Sharding{Calm: w.calm(), AwaitFeeds: w.awaitFeeds}
}

// bootstrapShards starts all nodes in any order, so a shard may be up before main.
func (w *world) bootstrapShards() error {
	w.setMembers(slices.Clone(w.machines))
	for _, m := range w.shuffled(w.current()) {
		m.expect = len(w.membersOf(m.group))
		if m.group == w.groups[1] {
			m.clock.SetOffset(-w.lag)
		}
		m.start()
		time.Sleep(w.upTo(100 * time.Millisecond))
	}
	if w.calm() {
		w.timeline.count(calmSeed)
	} else {
		w.meanwhile()
	}
	_, err := w.settleShards()
	return err
}

// reshard is an episode: an order, with faults while it is carried out. It ends with all healed and no move left.
func (w *world) reshard() error {
	order := w.nextOrder()
	before := w.moves.slots
	w.event("order: %v", order)
	var next *strike
	if !w.calm() {
		next = w.aim()
	}
	if err := w.order(order...); err != nil {
		return err
	}
	for range 2 {
		if next == nil || !w.awaitStrike(next) {
			break
		}
		w.meanwhile()
		time.Sleep(w.upTo(4 * time.Second))
		next = w.aim()
		w.event("all is healed")
		w.heal(w.machines)
	}
	w.moves.arm(nil)
	cancels := w.oneIn(5)
	if cancels {
		time.Sleep(w.upTo(time.Second))
		w.heal(w.machines)
		if err := w.order("CANCEL"); err != nil {
			return err
		}
	}
	failure, err := w.settleShards()
	switch {
	case err != nil:
		return err
	case cancels && strings.Contains(failure, "cancelled"):
		w.timeline.count(planCancelled)
	case failure != "":
		return fmt.Errorf("the plan was given up: %s", failure)
	case !cancels:
		err = w.checkCarriedOut(order, before)
	}
	if err == nil && !w.calm() && w.oneIn(6) {
		err = w.checkOthersServe(pick(w.rng, w.groups...))
	}
	return err
}

// nextOrder returns one that has slots to move.
func (w *world) nextOrder() []string {
	var holders []string
	for _, g := range w.groups {
		if w.moves.slots[g.shard] > 0 {
			holders = append(holders, g.shard)
		}
	}
	if len(holders) == 1 || (len(holders) < len(w.groups) && w.oneIn(2)) {
		return []string{"REBALANCE"}
	}
	return []string{"DRAIN", pick(w.rng, holders...)}
}

// order gives an order through any node. Faults may hide the reply, so it is given until it is surely taken.
func (w *world) order(words ...string) error {
	return harness.Poll(func() error {
		_, err := faults.Ask(pick(w.rng, w.current()...), append([]string{"MAYFLY", "SHARDS"}, words...)...)
		switch {
		case err == nil || strings.Contains(err.Error(), "being moved already"):
			return nil
		case w.calm():
			w.timeline.fail(fmt.Errorf("an error with no fault: %w", err))
		}
		w.heal(w.machines)
		return err
	})
}

func (w *world) checkCarriedOut(order []string, before map[string]int) error {
	after := w.moves.slots
	for _, g := range w.groups {
		uneven := order[0] == "REBALANCE" && after[g.shard] < shard.Slots/len(w.groups)
		if uneven || (order[0] == "DRAIN" && order[1] == g.shard && after[g.shard] > 0) {
			return fmt.Errorf("after %v the shards have these slots: %v", order, after)
		}
	}
	switch {
	case after[shard.Main] == shard.Slots:
		w.moves.drained = true
		w.timeline.count(drainedToMain)
	case before[shard.Main] == shard.Slots && w.moves.drained:
		w.timeline.count(grownBack)
	}
	return nil
}

func overview(m *machine) (o shard.Overview, err error) {
	text, err := faults.Ask(m, "MAYFLY", "SHARDS")
	if err == nil {
		err = json.Unmarshal([]byte(text), &o)
	}
	return o, err
}

// settleShards heals everything, and waits until no move is left and each node reaches every slot. It returns why the
// latest plan was given up, if it was.
func (w *world) settleShards() (failure string, err error) {
	if err := w.settle(); err != nil {
		return "", err
	}
	err = harness.Poll(func() error {
		w.reviveAll()
		for _, m := range w.current() {
			o, err := overview(m)
			if err == nil {
				err = w.checkSettled(m, &o)
			}
			if err != nil && w.timeline.failure() == nil {
				time.Sleep(250 * time.Millisecond)
				return err
			}
			failure = o.Map.Failure
		}
		return nil
	})
	if err != nil {
		return "", fmt.Errorf("the shards have not settled: %w", err)
	}
	w.note("the shards have settled: %v", w.moves.slots)
	return failure, w.timeline.failure()
}

// checkSettled also notes how many slots each shard has.
func (w *world) checkSettled(m *machine, o *shard.Overview) error {
	if move := o.Map.Moving(); move != nil {
		return fmt.Errorf("%s sees that move %d, from %s to %s, is stuck", m, move.ID, move.From, move.To)
	}
	var all shard.Set
	slots := map[string]int{}
	for _, s := range o.Shards {
		if !s.Up || all.Overlaps(s.Slots) {
			return fmt.Errorf("%s sees that the shard %s is down, or has another's slots", m, s.Name)
		}
		all, slots[s.Name] = all.With(s.Slots), s.Slots.Len()
	}
	if len(slots) != len(w.groups) || all != shard.AllSlots() {
		return fmt.Errorf("%s sees only these slots: %v", m, slots)
	}
	w.moves.slots = slots
	// That was the map. This has a reply only while the shards' own claims have each slot once.
	_, err := faults.Ask(m, "DBSIZE")
	return err
}

func (w *world) awaitFeeds() error {
	return harness.Poll(func() error {
		o, err := overview(w.current()[0])
		for _, s := range o.Shards {
			if !s.Up || s.Unforwarded > 0 {
				return fmt.Errorf("the shard %s is down, or has %d records to forward", s.Name, s.Unforwarded)
			}
		}
		return err
	})
}

// checkOthersServe stops a whole shard. The keys of the others must be served, and its own get an error that names it.
func (w *world) checkOthersServe(down *group) error {
	o, err := overview(w.current()[0])
	if err != nil {
		return err
	}
	w.event("the shard %s is down", down.shard)
	for _, m := range w.membersOf(down) {
		m.crash(w.powerCut())
	}
	asked := pick(w.rng, w.others(w.membersOf(down))...)
	for _, s := range o.Shards {
		if s.Slots.Empty() {
			continue
		}
		_, err := faults.Ask(asked, "DEL", keyIn(s.Slots))
		named := err != nil && strings.Contains(err.Error(), "shard "+down.shard+" ")
		if (s.Name == down.shard && !named) || (s.Name != down.shard && err != nil) {
			return fmt.Errorf("with the shard %s down, a key of %s got this error: %w", down.shard, s.Name, err)
		}
	}
	w.timeline.count(othersServed)
	if down.shard != shard.Main && w.moves.slots[down.shard] == 0 {
		err = w.checkMoveWaits(asked)
	}
	if err == nil {
		_, err = w.settleShards()
	}
	return err
}

// checkMoveWaits orders slots to a shard that is down. The move must wait for it, and not be tried again and again.
func (w *world) checkMoveWaits(asked *machine) error {
	if _, err := faults.Ask(asked, "MAYFLY", "SHARDS", "REBALANCE"); err != nil {
		return err
	}
	var epochs [2]uint32
	for i, wait := range []time.Duration{10 * time.Second, 2 * time.Second} {
		time.Sleep(wait)
		o, err := overview(asked)
		if err != nil {
			return err
		}
		epochs[i] = o.Map.Epoch
	}
	if epochs[0] != epochs[1] {
		return fmt.Errorf("the map has gone from epoch %d to %d while the target is down", epochs[0], epochs[1])
	}
	w.timeline.count(moveWaited)
	return nil
}

func keyIn(slots shard.Set) string {
	for i := 0; ; i++ {
		if key := fmt.Sprint("probe:", i); slots.Has(shard.Slot([]byte(key))) {
			return key
		}
	}
}

// checkNothingParked deletes each key that a client can find. No node may then store any.
func (w *world) checkNothingParked() error {
	if err := w.clients.DeleteKeys(); err != nil {
		return err
	}
	return harness.Poll(func() error {
		holders, err := digests(w.current())
		delete(holders, strings.Repeat("0", 40))
		if len(holders) > 0 {
			return fmt.Errorf("these nodes have keys that no client can reach: %v", holders)
		}
		return err
	})
}

// checkQuiet fails if a node goes on talking to another shard when there is nothing to do, which no client would see.
func (w *world) checkQuiet() error {
	// This leaves room for polls, and for the handshakes of gossip's attempts to join.
	const most, span = 30, 500 * time.Millisecond
	before := map[[2]*machine]int{}
	for _, from := range w.machines {
		for _, to := range w.others(w.membersOf(from.group)) {
			before[[2]*machine{from, to}] = w.network.Writes(from.address(), to.address())
		}
	}
	time.Sleep(span)
	for pair, writes := range before {
		if sent := w.network.Writes(pair[0].address(), pair[1].address()) - writes; sent > most {
			return fmt.Errorf("%s has written to %s %d times in %v, with nothing to do", pair[0], pair[1], sent, span)
		}
	}
	return nil
}
