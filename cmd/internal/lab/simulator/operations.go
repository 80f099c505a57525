package simulator

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mayfly/mayfly/cluster"
	"github.com/mayfly/mayfly/cluster/sim"
	"github.com/mayfly/mayfly/cmd/internal/lab/faults"
	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

// An operation is something that an operator does, or a loss of data. Each begins on a healthy cluster, so that no more
// than a minority of the voters ever lack what they have acknowledged. Faults may then strike in the middle of it.
type operation struct {
	name string
	run  func(*world) error
}

var (
	allOperations = []operation{
		{"transfer", (*world).transfer},
		{"resize", (*world).resize},
		{"wipe", (*world).wipe},
		{"flipped bit", (*world).flipBit},
		{"read replica", (*world).addReadReplica},
		{"slow snapshot", (*world).slowSnapshot},
		{"recover", (*world).recover},
		{"other majority", (*world).otherMajority},
	}
	upgrade     = operation{"upgrade", (*world).upgrade}
	coldStart   = operation{"cold start", (*world).coldStart}
	longAbsence = operation{"long absence", (*world).longAbsence}
)

// knownOperations adds those that only some plans can have.
func knownOperations() []operation {
	return append(slices.Clone(allOperations), upgrade, coldStart, longAbsence)
}

func (w *world) operate(name string) error {
	if err := w.settle(); err != nil {
		return err
	}
	if w.damaged != nil {
		// Damage may lie unseen, and would add to what the operation takes away.
		w.event("%s gets a new disk", w.damaged)
		w.damaged.wipe()
		w.damaged = nil
		return w.operate(name)
	}
	w.event("operation: %s", name)
	w.timeline.count("operation: " + name)
	known := knownOperations()
	return known[slices.IndexFunc(known, func(o operation) bool { return o.name == name })].run(w)
}

// tell sends a command that faults may well defeat, and does not wait for it.
func (w *world) tell(m *machine, args ...string) {
	w.running.Go(func() {
		reply, err := faults.Ask(m, args...)
		w.note("%v: %s %v", args, reply, err)
	})
}

func (w *world) transfer() error {
	for range 1 + w.rng.IntN(3) {
		w.tell(pick(w.rng, w.current()...), "MAYFLY", "TRANSFER", pick(w.rng, w.voters()...).name)
		time.Sleep(w.upTo(200 * time.Millisecond))
	}
	w.meanwhile()
	return nil
}

func (w *world) resize() error {
	if len(w.voters()) == mostVoters {
		return w.shrink()
	}
	return w.grow()
}

// grow adds two voters. An old one may miss that, and then has to help elect a leader whom it has never heard of.
func (w *world) grow() error {
	voters, present := w.shuffled(w.voters()), w.current()
	absent := len(voters) > 1 && w.oneIn(2)
	if absent {
		w.note("%s is away", voters[0])
		voters[0].crash(false)
	}
	free := slices.DeleteFunc(w.others(present), func(m *machine) bool { return m == w.machines[mostVoters] })
	w.setMembers(append(present, free[:2]...))
	w.steady = false
	for _, m := range free[:2] {
		m.wipe()
		m.level = voters[0].level
		m.start()
	}
	if !absent {
		w.meanwhile()
		return nil
	}
	if err := harness.Poll(func() error { return w.checkMembers(voters[1], false) }); err != nil {
		return fmt.Errorf("the cluster does not grow: %w", err)
	}
	return w.checkMajorityServes(slices.Concat(free[:2], voters))
}

func (w *world) shrink() error {
	for _, leaver := range w.shuffled(w.voters())[:2] {
		rest := slices.DeleteFunc(w.current(), func(m *machine) bool { return m == leaver })
		w.event("%s is removed", leaver)
		leaver.allowStop()
		w.tell(pick(w.rng, w.current()...), "MAYFLY", "REMOVE", leaver.name)
		w.meanwhile()
		time.Sleep(w.upTo(2 * time.Second))
		w.setMembers(rest)
		w.heal(w.machines)
		err := harness.Poll(func() error {
			w.reviveAll()
			_, err := faults.Ask(rest[0], "MAYFLY", "REMOVE", leaver.name)
			if unfinished := w.checkMembers(rest[0], false); unfinished != nil {
				return errors.Join(err, unfinished)
			}
			return nil
		})
		if err != nil {
			return fmt.Errorf("%s cannot be removed: %w", leaver, err)
		}
		leaver.crash(false)
	}
	return nil
}

// wipe loses the disks of a minority. Under --fsync never, a power cut is such a loss.
func (w *world) wipe() error {
	minority := len(w.voters()) / 2
	if minority == 0 {
		return nil
	}
	w.steady = false
	for _, m := range w.victims(minority) {
		w.event("%s loses its data", m)
		if w.noSync {
			m.crash(true)
			m.lives.Add(1)
		} else {
			m.wipe()
		}
		if !w.oneIn(4) {
			m.start()
		}
	}
	w.meanwhile()
	return nil
}

func (w *world) flipBit() error {
	if len(w.voters()) < 3 {
		return nil
	}
	m := w.victims(1)[0]
	w.damaged, w.steady = m, false
	m.allowStop()
	m.mu.Lock()
	path := m.disk.FlipBit()
	m.mu.Unlock()
	w.event("a bit flips in %s of %s", path, m)
	time.Sleep(w.upTo(time.Second))
	restart(w, m)
	w.meanwhile()
	return nil
}

func (w *world) addReadReplica() error {
	m := w.machines[mostVoters]
	if !m.readReplica {
		m.readReplica, m.level, w.steady = true, w.voters()[0].level, false
		w.setMembers(append(w.current(), m))
		m.start()
	}
	w.meanwhile()
	return nil
}

// addBallast makes snapshots large, and fills the memory of a seed that evicts.
func (w *world) addBallast() error {
	if !w.evicting && !slices.Contains(w.operations, "slow snapshot") {
		return nil
	}
	m := pick(w.rng, w.voters()...)
	for range 12 {
		command := []string{"SET", "ballast:" + strconv.Itoa(w.rng.IntN(16)), strings.Repeat("x", 4<<10)}
		if w.evicting {
			command = []string{"SET", command[1], strings.Repeat("x", 32<<10), "EX", "100000"}
		}
		_, _ = faults.Ask(m, command...) // no check rests on it
	}
	info, err := faults.Ask(m, "INFO", "stats")
	if err == nil && strings.Contains(info, "evicted_keys:") && !strings.Contains(info, "evicted_keys:0") {
		w.timeline.count(keysEvicted)
	}
	return nil
}

// slowSnapshot leaves a member behind the log, and then lets a snapshot trickle to it.
func (w *world) slowSnapshot() error {
	behind := w.victims(1)
	w.setLinks(behind, w.others(behind), cut, cut)
	time.Sleep(burstTime)
	if err := w.addBallast(); err != nil {
		return err
	}
	overtaken := w.oneIn(2)
	if overtaken {
		// The member's own snapshot is still being written when the leader's has been installed.
		stall := 3*time.Second + w.upTo(5*time.Second)
		behind[0].troubleDisk(func(t *diskTrouble) { t.saveStall = stall })
	}
	for _, m := range w.current() {
		if !overtaken {
			slowDisk(w, m)
		}
		w.tell(m, "SAVE")
	}
	time.Sleep(w.upTo(2 * time.Second))
	w.event("%v is back, on a slow link", behind)
	slow := sim.Link{Delay: w.latency, BytesPerSecond: pick(w.rng, 50<<10, 500<<10)}
	w.setLinks(behind, w.others(behind), slow, slow)
	w.meanwhile()
	return nil
}

// recover stops all nodes, and makes a new cluster of the one with the best log, which has all that was acknowledged.
func (w *world) recover() error {
	w.rightClocks() // the survivor's will be the only one
	var survivor *machine
	var best cluster.Salvage
	for _, m := range w.current() {
		m.crash(w.powerCut())
	}
	for _, m := range w.voters() {
		found, err := cluster.Recovery{Dir: dataDir, Disk: m.disk}.Examine()
		if err != nil {
			return fmt.Errorf("examine %s: %w", m, err)
		}
		if cmp.Or(cmp.Compare(found.Term, best.Term), cmp.Compare(found.Index, best.Index)) > 0 {
			survivor, best = m, found
		}
	}
	w.groups[0].mu.Lock()
	clear(w.groups[0].winners) // the new cluster may use again a term that the survivor never saw
	w.groups[0].mu.Unlock()
	w.event("%s is recovered, at index %d", survivor, best.Index)
	if err := survivor.recover(1 + w.rng.IntN(100)); err != nil {
		w.note("the recovery is run again after: %v", err)
		w.timeline.count(recoveryInterrupted)
		if err := survivor.recover(0); err != nil {
			return fmt.Errorf("recover %s: %w", survivor, err)
		}
	}
	for _, m := range w.others([]*machine{survivor}) {
		m.wipe()
	}
	return w.settle()
}

// recover crashes at a call of the disk, unless that is 0 or never comes. No process may be running.
func (m *machine) recover(cutAt int) error {
	m.lives.Add(1)
	m.disk.SetFault(func(sim.DiskOp, string) error {
		cutAt--
		if cutAt == 0 {
			m.crash(!m.world.noSync)
		}
		return nil
	})
	_, err := cluster.Recovery{Dir: dataDir, Disk: m.disk}.Run()
	m.crash(false)
	return err
}

// upgrade restarts each node at the newest level, after which the cluster's level rises.
func (w *world) upgrade() error {
	for _, m := range w.shuffled(w.current()) {
		if m.level != 0 {
			m.level = 0
			m.stop()
			m.start()
			time.Sleep(w.upTo(2 * time.Second))
		}
	}
	for _, m := range w.current() {
		if w.oneIn(2) {
			armCrash(w, m)
		}
	}
	w.meanwhile()
	return nil
}

// coldStart stops all nodes, and starts a bare majority, one of them with a slow clock. Cluster time may then be
// behind, so only a seed that checks no other deadline does this. A TTL must still run its full length.
func (w *world) coldStart() error {
	const down, slowBy, ttl = 20 * time.Second, 15 * time.Second, 12 * time.Second
	blackout(w, nil)
	for _, m := range w.machines {
		m.clock.SetRate(1)
	}
	time.Sleep(down)
	w.rightClocks()
	voters := w.shuffled(w.voters())
	voters[0].clock.SetOffset(-slowBy)
	for _, m := range voters[:len(voters)/2+1] {
		m.start()
	}
	var set time.Time
	err := harness.Poll(func() (err error) {
		set = time.Now()
		_, err = faults.Ask(voters[0], "SET", "canary", "alive", "PX", fmt.Sprint(ttl.Milliseconds()))
		return err
	})
	if err := errors.Join(err, w.settle()); err != nil {
		return err
	}
	time.Sleep(3 * time.Second)
	value, err := faults.Ask(voters[0], "GET", "canary")
	if err == nil && value == "" && time.Since(set) < ttl {
		return fmt.Errorf("a key with a TTL of %v is gone after %v", ttl, time.Since(set))
	}
	return nil
}

// otherMajority lets a bare majority take writes, and then hands over to another that shares one node with it. That
// node's disk is slow and loses power, so whatever it has vouched for without a sync is lost.
func (w *world) otherMajority() error {
	shared := w.victims(1)[0]
	rest := slices.DeleteFunc(w.shuffled(w.voters()), func(m *machine) bool { return m == shared })
	if shared.readReplica || len(rest) == 0 {
		return nil
	}
	behind := rest[:len(rest)/2]
	w.setLinks(behind, w.others(behind), cut, cut)
	slow := 20*time.Millisecond + w.upTo(time.Second)
	shared.troubleDisk(func(t *diskTrouble) { t.slowAt, t.slow = "", slow })
	w.event("%v are cut off, and a sync of %s takes %v", behind, shared, slow)
	time.Sleep(100*time.Millisecond + w.upTo(burstTime))
	w.note("%s goes down", shared)
	shared.crash(!w.noSync)
	return w.checkMajorityServes(append([]*machine{shared}, rest...))
}

// longAbsence keeps one of five voters away until the others have removed it. It must then be taken back.
func (w *world) longAbsence() error {
	const deadAfter = 5 * time.Minute
	if len(w.voters()) < mostVoters {
		return nil
	}
	w.steady = false
	away := w.victims(1)
	if w.oneIn(2) {
		w.setLinks(away, w.others(away), cut, cut)
	} else {
		away[0].crash(w.powerCut())
	}
	time.Sleep(deadAfter + 10*time.Second)
	w.event("%v is back", away)
	w.heal(away)
	w.meanwhile()
	// It takes too long to do twice.
	w.operations = slices.DeleteFunc(w.operations, func(name string) bool { return name == "long absence" })
	return nil
}
