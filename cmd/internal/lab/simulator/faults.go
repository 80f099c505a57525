package simulator

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/mayfly/mayfly/cluster/sim"
	"github.com/mayfly/mayfly/cmd/internal/lab/faults"
)

// A fault harms some machines until they are healed. None loses what a node has promised to keep, so any number of them
// may strike any number of machines at once.
type fault struct {
	name    string
	inflict func(w *world, victims []*machine)
}

var allFaults = []fault{
	{"kill", each(func(_ *world, m *machine) { m.crash(false) })},
	{"power cut", each(func(w *world, m *machine) { m.crash(!w.noSync) })},
	{"stop", each(func(_ *world, m *machine) { m.stop() })},
	{"restart", each(restart)},
	{"blackout", blackout},
	{"crash at a disk call", each(armCrash)},
	{"crash in a vote", crashInVote},
	{"crash in a start", each(crashInStart)},
	{"full disk", onDisk(func(t *diskTrouble) { t.full = true })},
	{"failed sync", onDisk(func(t *diskTrouble) { t.syncFails = true })},
	{"hung disk", onDisk((*diskTrouble).hang)},
	{"slow disk", each(slowDisk)},
	{"partition", func(w *world, victims []*machine) { w.setLinks(victims, w.others(victims), cut, cut) }},
	{"cut with resets", cutAndReset},
	{"one-way cut", cutOneWay},
	{"bridge", bridge},
	{"delay and loss", degrade},
	{"reset", reset},
	{"pause", each(pause)},
	{"clock", wrongClocks},
	{"swapped addresses", swapAddresses},
}

var cut = sim.Link{Cut: true}

func each(harm func(*world, *machine)) func(*world, []*machine) {
	return func(w *world, victims []*machine) {
		for _, m := range victims {
			harm(w, m)
		}
	}
}

func onDisk(edit func(*diskTrouble)) func(*world, []*machine) {
	return each(func(_ *world, m *machine) { m.troubleDisk(edit) })
}

// powerCut chooses between that and a kill. A node that does not sync promises nothing through a power cut.
func (w *world) powerCut() bool { return !w.oneIn(4) && !w.noSync }

func restart(w *world, m *machine) {
	m.crash(w.powerCut())
	m.revive()
}

func blackout(w *world, _ []*machine) {
	powerCut := w.powerCut()
	for _, m := range w.current() {
		m.crash(powerCut)
	}
}

func (m *machine) crashAt(path string, call int, powerCut bool) {
	m.troubleDisk(func(t *diskTrouble) { t.crashAt, t.crashIn, t.powerCut = path, call, powerCut })
}

func armCrash(w *world, m *machine) {
	m.crashAt(pick(w.rng, "", "log", "snapshots"), 1+w.rng.IntN(16), w.powerCut())
}

// crashInVote causes an election, in which the victims crash as they store a term or a vote, and come back at once.
func crashInVote(w *world, victims []*machine) {
	for _, m := range victims {
		m.crashAt("vote", 1+w.rng.IntN(8), w.powerCut())
	}
	if leader := w.leader(); leader != nil {
		restart(w, leader)
	}
	for range 100 {
		time.Sleep(10 * time.Millisecond)
		for _, m := range victims {
			m.revive()
		}
	}
}

func crashInStart(w *world, m *machine) {
	m.crash(w.powerCut())
	m.crashAt("", 1+w.rng.IntN(60), w.powerCut())
	m.revive()
}

func slowDisk(w *world, m *machine) {
	where, delay := pick(w.rng, "", "snapshots"), w.upTo(time.Second)
	m.troubleDisk(func(t *diskTrouble) { t.slowAt, t.slow = where, delay })
}

func (w *world) others(victims []*machine) []*machine {
	return slices.DeleteFunc(slices.Clone(w.machines), func(m *machine) bool { return slices.Contains(victims, m) })
}

func (w *world) setLinks(victims, others []*machine, out, in sim.Link) {
	for _, victim := range victims {
		for _, other := range others {
			w.network.SetLink(victim.address(), other.address(), out)
			w.network.SetLink(other.address(), victim.address(), in)
		}
	}
}

func (w *world) usualLink() sim.Link { return sim.Link{Delay: w.latency} }

// longestDelay is what the checks of deadlines allow for.
const longestDelay = 200 * time.Millisecond

// cutOneWay may first slow the other way, so that the two sides last hear of each other at different times.
func cutOneWay(w *world, victims []*machine) {
	usual := w.usualLink()
	open := pick(w.rng, usual, sim.Link{Delay: longestDelay})
	if w.oneIn(3) {
		w.setLinks(victims, w.others(victims), open, cut)
		return
	}
	w.setLinks(victims, w.others(victims), usual, open)
	time.Sleep(open.Delay)
	w.setLinks(victims, w.others(victims), cut, open)
}

// cutAndReset passes for the victims' death. If one leads, the others replace it as soon as its lease allows, and well
// before it steps down.
func cutAndReset(w *world, victims []*machine) {
	w.setLinks(victims, w.others(victims), cut, cut)
	for _, victim := range victims {
		for _, other := range w.others(victims) {
			w.network.Reset(victim.address(), other.address())
		}
	}
	writer, key := pick(w.rng, w.current()...), fmt.Sprint("fresh:", w.rng.Uint64())
	w.running.Go(func() { w.checkFreshRead(writer, victims[0], key) })
}

// checkFreshRead reads a key the moment that its write is acknowledged, which clients do only by luck.
func (w *world) checkFreshRead(writer, reader *machine, key string) {
	if _, err := faults.Ask(writer, "SET", key, "written"); err != nil {
		return
	}
	if value, err := faults.Ask(reader, "GET", key); err == nil && value == "" {
		w.timeline.fail(fmt.Errorf("a stale read: %s lacks %s, which %s has acknowledged", reader, key, writer))
	}
}

// bridge leaves one node that reaches both sides.
func bridge(w *world, victims []*machine) {
	spared := append(slices.Clone(victims), pick(w.rng, w.current()...))
	w.setLinks(victims, w.others(spared), cut, cut)
}

func degrade(w *world, victims []*machine) {
	loss, most := pick(w.rng, 0, 0, 0.02, 0.3), longestDelay/2
	if loss > 0 && !w.clients.Untimed {
		most /= 5 // a loss is a long delay already
	}
	link := sim.Link{
		Delay: w.latency + w.upTo(most), Jitter: w.upTo(most), Loss: loss, BytesPerSecond: pick(w.rng, 0, 1<<20),
	}
	w.setLinks(victims, w.others(victims), link, link)
}

func reset(w *world, victims []*machine) {
	for range 1 + w.rng.IntN(100) {
		time.Sleep(w.upTo(40 * time.Millisecond))
		for _, victim := range victims {
			for _, other := range w.current() {
				w.network.Reset(victim.address(), other.address())
			}
		}
	}
}

// pause holds up all that a process sends, receives and stores. Its timers run on, which those of a frozen one do not.
func pause(w *world, m *machine) {
	w.setLinks([]*machine{m}, w.others([]*machine{m}), cut, cut)
	w.network.SetLink(m.address(), clientsIP, cut)
	w.network.SetLink(clientsIP, m.address(), cut)
	m.troubleDisk((*diskTrouble).hang)
	// The lease is promised only to a leader whose clocks run.
	if w.wildClocks && w.noLease {
		m.clock.SetRate(0)
	}
}

// wrongClocks keeps to what the guarantees allow, unless the seed checks no deadlines: one clock of three or more.
func wrongClocks(w *world, victims []*machine) {
	if !w.wildClocks {
		// It is always the same one, or a poll that spanned a change could find two wrong.
		w.badClock = cmp.Or(w.badClock, victims[0])
		if len(w.voters()) >= 3 && (w.size >= 3 || w.steady) {
			offset := pick(w.rng, 3*time.Second, time.Hour, -time.Hour)
			w.note("the clock of %s is off by %v", w.badClock, offset)
			w.badClock.clock.SetOffset(offset)
		}
		return
	}
	for _, m := range victims {
		offset, rate := pick(w.rng, -1, time.Duration(1))*w.upTo(time.Hour), pick(w.rng, 0.88, 1, 1.12)
		w.note("the clock of %s is off by %v, and runs at %v", m, offset, rate)
		m.clock.SetOffset(offset)
		m.clock.SetRate(rate)
	}
}

func (w *world) rightClocks() {
	for _, m := range w.machines {
		m.clock.SetOffset(0)
	}
}

// swapAddresses has a victim and another node come back at each other's addresses.
func swapAddresses(w *world, victims []*machine) {
	a, b := victims[0], pick(w.rng, w.voters()...)
	if a == b || a.readReplica {
		return
	}
	a.crash(w.powerCut())
	b.crash(w.powerCut())
	ofA, ofB := a.address(), b.address()
	for m, ip := range map[*machine]string{a: ofB, b: ofA} {
		m.mu.Lock()
		m.ip = ip
		m.mu.Unlock()
	}
	a.revive()
	b.revive()
}

// heal undoes the faults of the machines, and of the links among them. It leaves a clock wrong.
func (w *world) heal(machines []*machine) {
	members := w.current()
	for _, m := range machines {
		for _, other := range machines {
			w.network.Mend(m.address(), other.address())
		}
		w.network.Mend(m.address(), clientsIP)
		w.network.Mend(clientsIP, m.address())
		m.troubleDisk((*diskTrouble).mend)
		if w.noLease {
			m.clock.SetRate(1)
		}
		if slices.Contains(members, m) {
			m.revive()
		}
	}
}
