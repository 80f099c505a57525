package simulator

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mayfly/mayfly/cluster/sim"
	"github.com/mayfly/mayfly/node"
)

const dataDir, clientPort, peerPort = "/var/mayfly", ":6379", ":7379"

// A machine is a place for a node. Its disk and its clock outlive the node's processes.
type machine struct {
	world *world
	group *group
	name  string
	clock *sim.Clock
	lives atomic.Int32

	// These say how the next process starts. Only the scenario uses them.
	expect      int
	readReplica bool
	level       uint32

	mu      sync.Mutex // guards the fields below
	ip      string
	disk    *sim.Disk // as the next process, or the running one, sees it
	process *process  // nil while there is none
	trouble diskTrouble
	// exit is why the last process stopped by itself.
	exit error
	// mayStop says that its files are damaged or that it has been removed, so that it has reason to stop.
	mayStop bool
}

// A process is one run of a node.
//
// Goroutines cannot be killed. So a crash takes the network and the disk from them, after which nothing that they do
// can be seen, and then asks the node to stop.
type process struct {
	host    *sim.Host
	stop    func()
	ended   chan struct{} // closed once it no longer has the machine
	crashed atomic.Bool
	// diskFailed says that its disk has failed or hung, so that it has reason to stop.
	diskFailed atomic.Bool
	// loaded is the index of the last snapshot that it has loaded.
	loaded atomic.Uint64
}

func newMachine(w *world, g *group, index int) *machine {
	m := &machine{
		world: w, group: g, name: fmt.Sprint("n", index+1), ip: fmt.Sprint("127.0.1.", index+1),
		clock: sim.NewClock(), disk: sim.NewDisk(w.rng.Uint64()),
	}
	if w.oldLevel {
		m.level = 1
	}
	return m
}

func (m *machine) String() string { return m.name }

// Life implements faults.Member.
func (m *machine) Life() string { return fmt.Sprintf("%s/%d", m.name, m.lives.Load()) }

// Dial implements faults.Member.
func (m *machine) Dial() (net.Conn, error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	ip := m.address()
	conn, err := m.world.outside.Dial(ctx, ip+clientPort)
	if err == nil && ip != m.address() {
		_ = conn.Close() // it cannot fail
		return nil, fmt.Errorf("%s has moved", m.name)
	}
	return conn, err
}

func (m *machine) address() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.ip
}

func (m *machine) running() *process {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.process
}

// config needs m.mu.
func (m *machine) config(p *process) node.Config {
	w := m.world
	cfg := node.Config{
		ID: m.name, Dir: dataDir, Listen: m.ip + clientPort, HTTPListen: m.ip + ":8379", PeerListen: m.ip + peerPort,
		BootstrapExpect: m.expect, ReadReplica: m.readReplica, NoReadLease: w.noLease, SnapshotBytes: w.snapshotBytes,
		Settings: map[string]string{"request-timeout": strconv.Itoa(w.requestTimeoutMs)},
		Logger:   slog.New(nodeLog{w.timeline, m, p}),
		Host:     node.Host{Network: p.host, Disk: m.disk, Clock: m.clock, Level: m.level},
	}
	for i, other := range w.machines[:w.mostAddresses()] {
		if other.group == m.group || other.group == w.groups[0] || slices.Contains(w.faults, "swapped addresses") {
			cfg.Join = append(cfg.Join, fmt.Sprint("127.0.1.", i+1, peerPort))
		}
	}
	if w.moves != nil {
		cfg.Shard = m.group.shard
		cfg.Host.AfterMoveStep = func(step string) { w.afterMoveStep(m, p, step) }
	}
	if w.secret {
		cfg.ClusterSecret = "a secret of the simulator"
	}
	if w.noSync {
		cfg.Fsync = "never"
	}
	if w.evicting {
		// Only the ballast has deadlines in such a seed.
		cfg.Settings["maxmemory"], cfg.Settings["maxmemory-policy"] = "256kb", "volatile-lru"
	}
	return cfg
}

// start begins a process unless there is one, and does not wait for it.
func (m *machine) start() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.process != nil {
		return
	}
	m.world.timeline.line(m.name, "starts at "+m.ip)
	if err := m.group.checkStoredVote(m.disk); err != nil && !m.mayStop {
		m.world.timeline.fail(fmt.Errorf("%s: %w", m.name, err))
	}
	if m.mayStop {
		m.lives.Add(1) // it may set its files aside
	}
	ctx, stop := context.WithCancel(context.Background())
	p := &process{host: m.world.network.Host(m.ip), stop: stop, ended: make(chan struct{})}
	m.process, m.exit = p, nil
	m.disk.SetFault(func(op sim.DiskOp, path string) error { return m.beforeDiskCall(p, op, path) })
	cfg := m.config(p)
	m.world.running.Go(func() {
		n, err := node.Start(cfg)
		if err == nil {
			select {
			case <-ctx.Done():
			case <-n.Done():
			}
			err = n.Close()
		}
		m.exited(p, err)
	})
}

func (m *machine) exited(p *process, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.process != p {
		return
	}
	m.world.timeline.line(m.name, fmt.Sprint("exits: ", err))
	if err != nil && !m.mayStop && !p.diskFailed.Load() {
		m.world.timeline.fail(fmt.Errorf("%s stopped by itself: %w", m.name, err))
	}
	m.exit = err
	m.end(false)
}

// end needs m.mu.
func (m *machine) end(powerCut bool) {
	p := m.process
	if p != nil {
		m.process = nil
		p.crashed.Store(true)
		if powerCut {
			p.host.CutPower()
		}
		p.host.Kill()
		defer p.stop()
		defer close(p.ended)
	}
	if powerCut {
		m.disk = m.disk.CutPower()
	} else {
		m.disk = m.disk.Kill()
	}
}

// crash kills the process, or cuts the machine's power.
func (m *machine) crash(powerCut bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.end(powerCut)
}

// stop is a clean stop. As a service manager would, it kills a process that takes too long.
func (m *machine) stop() {
	if p := m.running(); p != nil {
		p.stop()
		select {
		case <-p.ended:
		case <-time.After(10 * time.Second):
			m.crash(false)
		}
	}
}

// wipe gives the machine an empty disk. The node then only joins.
func (m *machine) wipe() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.end(false)
	m.disk, m.expect, m.mayStop, m.exit = sim.NewDisk(m.world.seed+uint64(m.lives.Add(1))), 0, false, nil
}

func (m *machine) allowStop() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.mayStop = true
}

// revive does what an operator would: it starts a node that has stopped, on an empty disk if its own is damaged.
func (m *machine) revive() {
	m.mu.Lock()
	unusable := m == m.world.damaged && m.exit != nil
	m.mu.Unlock()
	if unusable {
		m.world.timeline.line(m.name, "is wiped because of its damage")
		m.wipe()
	}
	m.start()
}
