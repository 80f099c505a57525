package faults

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

// A fault harms some nodes for a while, and then undoes what can be undone.
type fault struct {
	name, about string
	inflict     func(*episode) error
	// destroys is set if the fault takes a process from its data or ends it.
	destroys bool
	// reshapes is set if it changes the members. The cluster must be whole before
	// and after, so that no more than a minority is ever lost.
	reshapes bool
	// onRequest keeps it out of the default set.
	onRequest bool
}

var allFaults = []fault{
	{name: "kill", about: "kill -9, then a restart", inflict: kill, destroys: true},
	{name: "stop", about: "SIGTERM, then a restart", inflict: stop, destroys: true},
	{name: "freeze", about: "SIGSTOP, then SIGCONT", inflict: freeze},
	{name: "partition", about: "a minority is cut off both ways", inflict: partition},
	{name: "one-way", about: "a minority cannot hear, or cannot be heard", inflict: oneWay},
	{name: "bridge", about: "two sides reach only one node between them", inflict: bridge},
	{name: "delay", about: "messages take up to 200 ms", inflict: delay},
	{name: "reset", about: "slow connections break again and again, losing replies", inflict: reset},
	{name: "clock", about: "a minority's clocks step by seconds or an hour, and one of them leads", inflict: stepClock},
	{name: "snapshot", about: "a minority is cut off until the log has left it behind", inflict: outrun},
	{name: "transfer", about: "leadership moves on, several times", inflict: transfer},
	{name: "wipe", about: "a minority loses its disks", inflict: wipe, destroys: true, reshapes: true},
	{name: "resize", about: "a node joins, or is removed", inflict: resize, destroys: true, reshapes: true},
	{name: "blackout", about: "kill -9 of every node at once", inflict: blackout, destroys: true, onRequest: true},
}

// An episode is one fault from start to end. Its choices come from a generator
// of its own, so they do not depend on how earlier episodes went.
type episode struct {
	*testbed
	rng *rand.Rand
	// victims are a minority, and more often than not include the leader.
	victims, others []*node
	length          time.Duration
	note            func(format string, args ...any)
}

// run chooses victims and inflicts f. A fault that destroys passes over spared.
func (e *episode) run(f fault, spared *node) error {
	if f.reshapes {
		if err := e.settle(); err != nil {
			return err
		}
	}
	leader, err := e.leader()
	if err != nil {
		return errors.Join(e.alive(), err)
	}
	order := e.current()
	e.rng.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
	if i := slices.Index(order, leader); e.rng.IntN(2) == 0 {
		order[0], order[i] = order[i], order[0]
	}
	if i := slices.Index(order, spared); i >= 0 && f.destroys {
		order = append(slices.Delete(order, i, i+1), spared)
	}
	count := 1 + e.rng.IntN((len(order)-1)/2)
	e.victims, e.others = order[:count], order[count:]
	// Some end within an election, and some outlast a request's timeout.
	e.length = pick[time.Duration](e.rng, 300, 700, 1000, 1400, 1900, 3000) * time.Millisecond
	e.note("%s of %v for %v; %s leads %v", f.name, e.victims, e.length, leader, e.current())

	// More is in flight on a slow network when the fault strikes.
	if e.rng.IntN(3) == 0 {
		e.note("every link is slow")
		e.net.slow(everyLink, 20*time.Millisecond)
		time.Sleep(100 * time.Millisecond)
	}
	if e.rng.IntN(5) == 0 && !f.onRequest {
		err = e.skew()
	}
	if err == nil {
		err = f.inflict(e)
	}
	e.net.heal()
	err = errors.Join(err, each(e.victims, func(n *node) error { return n.SetClock(0) }))
	if err == nil && f.reshapes {
		err = e.settle()
	}
	e.note("%s is over", f.name)
	return errors.Join(err, e.alive())
}

func (n *node) String() string { return n.Name }

func pick[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }

func everyLink(link) bool { return true }

func has(nodes []*node, index int) bool {
	return slices.ContainsFunc(nodes, func(n *node) bool { return n.index == index })
}

func towards(from, to []*node) func(link) bool {
	return func(l link) bool { return has(from, l.from) && has(to, l.to) }
}

func between(a, b []*node) func(link) bool {
	return func(l link) bool { return towards(a, b)(l) || towards(b, a)(l) }
}

// during does one thing to each victim, waits, and does another.
func (e *episode) during(begin, end func(*node) error) error {
	if err := each(e.victims, begin); err != nil {
		return err
	}
	time.Sleep(e.length)
	return each(e.victims, end)
}

func kill(e *episode) error {
	return e.during(func(n *node) error { n.Kill(); return nil }, (*node).Start)
}

func stop(e *episode) error {
	return e.during(func(n *node) error {
		// A process that has just started has yet to catch the signal.
		if err := n.WaitListening(); err != nil {
			return err
		}
		return n.Terminate()
	}, (*node).Start)
}

func blackout(e *episode) error {
	e.victims, e.length = e.current(), 0
	return kill(e)
}

func freeze(e *episode) error { return e.during((*node).Freeze, (*node).Thaw) }

func wipe(e *episode) error {
	e.length /= 4
	return e.during((*node).wipe, (*node).Start)
}

// sever cuts links for the episode. What they held then arrives late, or is lost.
func (e *episode) sever(chosen func(link) bool) error {
	e.net.cut(chosen)
	time.Sleep(e.length)
	if e.rng.IntN(2) == 0 {
		e.net.reset(chosen)
	}
	return nil
}

func partition(e *episode) error { return e.sever(between(e.victims, e.others)) }

func oneWay(e *episode) error {
	from, to := e.victims, e.others
	if e.rng.IntN(2) == 0 {
		from, to = to, from
	}
	e.note("nothing passes from %v to %v", from, to)
	return e.sever(towards(from, to))
}

func bridge(e *episode) error {
	e.note("%s is the bridge", e.others[0])
	return e.sever(between(e.victims, e.others[1:]))
}

func delay(e *episode) error {
	e.net.slow(between(e.victims, e.others), pick[time.Duration](e.rng, 50, 100, 200)*time.Millisecond)
	time.Sleep(e.length)
	return nil
}

func reset(e *episode) error {
	links := between(e.victims, e.others)
	e.net.slow(links, 16*time.Millisecond)
	for end := time.Now().Add(e.length); time.Now().Before(end); {
		time.Sleep(time.Duration(40+e.rng.IntN(160)) * time.Millisecond)
		e.net.reset(links)
	}
	return nil
}

func (e *episode) skew() error {
	offset := pick(e.rng, -time.Hour, -3*time.Second, 3*time.Second, time.Hour)
	e.note("the clocks of %v are off by %v", e.victims, offset)
	return each(e.victims, func(n *node) error { return n.SetClock(offset) })
}

// handTo asks for a transfer, which a cluster that is still recovering may decline.
func (e *episode) handTo(n *node) {
	_, err := e.others[0].ask("MAYFLY", "TRANSFER", n.Name)
	e.note("transfer to %s: error %v", n, err)
}

func stepClock(e *episode) error {
	if err := e.skew(); err != nil {
		return err
	}
	e.handTo(e.victims[0])
	// The leader reads the clocks once a second.
	time.Sleep(max(e.length, 1200*time.Millisecond))
	return nil
}

func transfer(e *episode) error {
	for range 3 {
		e.handTo(pick(e.rng, e.current()...))
		time.Sleep(e.length / 4)
	}
	return nil
}

func outrun(e *episode) error {
	links := between(e.victims, e.others)
	e.net.cut(links)
	// More than the log that a leader keeps for a follower that is catching up.
	filler := padding[:2*snapshotBytes]
	for range 6 {
		if err := harness.Poll(func() error { _, err := e.others[0].ask("DEL", filler); return err }); err != nil {
			return fmt.Errorf("the majority takes no writes: %w", err)
		}
		time.Sleep(e.length / 12)
	}
	e.net.reset(links)
	return nil
}

func resize(e *episode) error {
	members := e.current()
	if len(members) == minNodes || len(members) < maxNodes && e.rng.IntN(3) == 0 {
		joiner := e.nodes[slices.IndexFunc(e.nodes, func(n *node) bool { return !slices.Contains(members, n) })]
		e.note("%s joins", joiner)
		e.setMembers(append(members, joiner))
		return joiner.Start()
	}
	leaver := e.victims[0]
	e.note("%s is removed", leaver)
	rest := slices.DeleteFunc(members, func(n *node) bool { return n == leaver })
	err := harness.Poll(func() error {
		// An attempt that reported failure may have worked.
		if _, err := rest[0].ask("MAYFLY", "REMOVE", leaver.Name); err != nil && rest[0].seesOnly(rest) != nil {
			return err
		}
		return nil
	})
	if err != nil {
		return err
	}
	// Its clients stay with it for a while: it must not serve them stale data.
	time.Sleep(e.length / 2)
	e.setMembers(rest)
	return leaver.wipe()
}
