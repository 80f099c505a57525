// Package simulator runs whole clusters of real nodes in one process, in virtual time, on the network, disks and clocks
// of package cluster/sim. A seed picks the cluster, the faults and the operations. The clients and the checks of what
// they saw are those of the fault test.
//
// One goroutine runs the scenario, and alone uses the seed's generator. Each node's process has a goroutine that starts
// it and notes its end. A disk's fault can end the process on any goroutine of the node.
//
// testing/synctest works only in a test, so the command that runs seeds is this package's TestSeeds.
package simulator

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mayfly/mayfly/cluster/sim"
	"github.com/mayfly/mayfly/cmd/internal/lab/faults"
)

const (
	// Clients are busy for burstTime after each event, where the bugs are. Otherwise they are slow, which saves CPU.
	burstTime = 1200 * time.Millisecond
	idlePause = 3 * time.Second
	clientsIP = "127.0.2.1"
)

// A world is one seed's cluster, from its start to its verdict.
type world struct {
	plan
	seed     uint64
	rng      *rand.Rand
	timeline *timeline
	groups   []*group // main's is the first
	network  *sim.Network
	outside  *sim.Host // where clients are
	machines []*machine
	clients  *faults.Round
	running  sync.WaitGroup // the nodes' processes
	burst    atomic.Pointer[burst]

	// moves is nil unless there are several shards.
	moves *moves

	// steady says that the members are the cluster's voters and read replicas, and that no change to that is pending.
	steady bool
	// damaged is the one machine whose files may be damaged, or nil.
	damaged *machine
	// badClock is the one machine whose clock may be wrong in a seed that checks deadlines, or nil.
	badClock *machine

	mu      sync.Mutex // guards members
	members []*machine
}

// A burst is a time in which clients are busy. next is closed when another begins.
type burst struct {
	until time.Time
	next  chan struct{}
}

// A group is one shard's Raft group.
type group struct {
	shard string
	elections
}

func newWorld(seed uint64, draw func(*rand.Rand) plan, events *timeline) *world {
	w := &world{seed: seed, rng: rand.New(rand.NewPCG(seed, 0)), timeline: events, network: sim.NewNetwork(seed)}
	w.plan = draw(w.rng)
	w.network.SetUsual(sim.Link{Delay: w.latency, Jitter: w.latency})
	w.outside = w.network.Host(clientsIP)
	for i, size := range w.machinesByShard() {
		g := &group{shardNames[i], elections{winners: map[string]*machine{}, stood: map[string]bool{}}}
		w.groups = append(w.groups, g)
		for range size {
			w.machines = append(w.machines, newMachine(w, g, len(w.machines)))
		}
	}
	w.burst.Store(&burst{next: make(chan struct{})})
	w.clients = &faults.Round{
		Members: w.reachable, Rest: w.rest, Untimed: w.wildClocks || w.evicting, MayBeFull: w.evicting,
		Generator: func(client int) *rand.Rand { return rand.New(rand.NewPCG(seed, uint64(1+client))) },
		Skip:      w.skips,
		Observe:   func(request string) { events.detail("client", request) },
	}
	if len(w.groups) > 1 {
		w.prepareShards()
	}
	return w
}

// skips leaves out half of the workloads. ONCE needs level 2, its workload takes no refusal, and a step of cluster time
// ends the life of its tokens.
func (w *world) skips(workload string) bool {
	noOnce := w.oldLevel || w.evicting || w.wildClocks && slices.Contains(w.faults, "clock")
	return workload != "registers" && w.oneIn(2) || workload == "retries" && noOnce
}

// run plays the scenario, in a bubble of testing/synctest. The history is still to be judged.
func (w *world) run() error {
	w.note("seed %d: %+v", w.seed, w.plan)
	defer w.shutDown()
	stages := []func() error{w.bootstrap, w.clients.Prepare, w.torment, w.clients.Finish, w.converge}
	if w.moves != nil {
		stages = []func() error{
			w.bootstrapShards, w.clients.Prepare, w.torment, w.clients.Finish, w.converge,
			w.checkNothingParked, w.checkQuiet,
		}
	}
	for _, stage := range stages {
		if err := errors.Join(stage(), w.timeline.failure()); err != nil {
			w.note("FAILED: %v", err)
			return err
		}
	}
	return nil
}

func (w *world) torment() error {
	episode := w.episode
	if w.moves != nil {
		episode = w.reshard
	}
	err := w.clients.Work(func() error {
		for range w.episodes {
			if err := errors.Join(episode(), w.timeline.failure()); err != nil {
				return err
			}
		}
		return w.settle()
	})
	// A seed whose cluster was down for most of the time still has to show that it works.
	for attempt := 0; err == nil && attempt < 50 && !w.clients.Enough(); attempt++ {
		err = w.clients.Work(func() error {
			w.event("the clients need more successes")
			time.Sleep(burstTime)
			return nil
		})
	}
	return err
}

func (w *world) shutDown() {
	w.clients.Close()
	for _, m := range w.machines {
		m.crash(false)
	}
	stopped := make(chan struct{})
	go func() {
		w.running.Wait()
		close(stopped)
	}()
	select {
	case <-stopped:
	case <-time.After(time.Minute):
		var stacks strings.Builder
		_ = pprof.Lookup("goroutine").WriteTo(&stacks, 1) // a Builder cannot fail
		w.note("these goroutines are left: %s", &stacks)
		w.timeline.fail(errors.New("a node that has lost its disk and its network does not stop"))
	}
}

// note writes a line of the timeline.
func (w *world) note(format string, args ...any) { w.timeline.line("-", fmt.Sprintf(format, args...)) }

// event is a note that makes the clients busy.
func (w *world) event(format string, args ...any) {
	w.note(format, args...)
	close(w.burst.Swap(&burst{time.Now().Add(burstTime), make(chan struct{})}).next)
}

func (w *world) rest(ctx context.Context, rng *rand.Rand) {
	current, pause := w.burst.Load(), idlePause
	if time.Now().Before(current.until) {
		pause = w.clientPause
	}
	select {
	case <-time.After(time.Duration(rng.Int64N(int64(2 * pause)))):
	case <-current.next:
	case <-ctx.Done():
	}
}

func (w *world) current() []*machine {
	w.mu.Lock()
	defer w.mu.Unlock()
	return append([]*machine(nil), w.members...)
}

// membersOf returns the members of one shard.
func (w *world) membersOf(g *group) []*machine {
	return slices.DeleteFunc(w.current(), func(m *machine) bool { return m.group != g })
}

func (w *world) setMembers(members []*machine) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.members = members
}

func (w *world) reachable() (members []faults.Member) {
	for _, m := range w.current() {
		members = append(members, m)
	}
	return members
}

func (w *world) voters() (voters []*machine) {
	for _, m := range w.current() {
		if !m.readReplica {
			voters = append(voters, m)
		}
	}
	return voters
}

func pick[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }

func (w *world) oneIn(n int) bool { return w.rng.IntN(n) == 0 }

// upTo returns a time of at most the limit, and more often a short one.
func (w *world) upTo(limit time.Duration) time.Duration {
	return time.Duration(float64(limit) * w.rng.Float64() * w.rng.Float64())
}

func (w *world) shuffled(machines []*machine) []*machine {
	w.rng.Shuffle(len(machines), func(i, j int) { machines[i], machines[j] = machines[j], machines[i] })
	return machines
}
