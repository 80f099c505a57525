// Package fsm is Mayfly's deterministic state machine: the format of commands in
// the log, the table of the commands that touch data, and snapshots. It reads no
// clock and does no I/O of its own.
package fsm

import (
	"errors"
	"fmt"
	"io"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/mayfly/mayfly/fsm/acl"
	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/internal/meta/access"
	"github.com/mayfly/mayfly/fsm/internal/meta/once"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/fsm/setting"
	"github.com/mayfly/mayfly/fsm/shard"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/meter"
)

// The engine's types that the node needs.
type (
	// Op is one command with its connection's state.
	Op = engine.Op
	// Origin is the sender of an entry.
	Origin = engine.Origin
	// Observer is told what happens to the state.
	Observer = engine.Observer
	// Client is the sender of a batch, on its own node.
	Client = engine.Client
	// ScriptWatcher is a Client that is told of its scripts' commands.
	ScriptWatcher = engine.ScriptWatcher
	// ScriptCall is one such command.
	ScriptCall = engine.ScriptCall
	// Outcome is how a command ended.
	Outcome = engine.Outcome
	// Wait describes a blocked command.
	Wait = engine.Wait
	// Stats are this node's counters.
	Stats = engine.Stats
	// Layers holds the replicated settings.
	Layers = engine.Layers
	// Frozen is the state at one moment.
	Frozen = engine.Frozen
)

// The outcomes.
const (
	Succeeded = engine.Succeeded
	Failed    = engine.Failed
	Skipped   = engine.Skipped
	Deferred  = engine.Deferred
	Panicked  = engine.Panicked
	Rejected  = engine.Rejected
)

// Machine is the state behind one lock. Entries are applied by one goroutine,
// and any number may read between them.
type Machine struct {
	host engine.Host
	// configured is called, under the lock, when the replicated settings change.
	configured   func(Layers)
	readPanicked func(error)

	// placed is called, under the lock, when the standing changes.
	placed func(*shard.Standing)

	users    atomic.Pointer[acl.Users]
	standing atomic.Pointer[shard.Standing]

	// longReads holds a token for each long read that is running. Each keeps a
	// processor busy, and some must be left for the log and for heartbeats.
	longReads chan struct{}
	// postponedForks counts the forks that the postponed reads of all clients hold.
	postponedForks atomic.Int32

	mu    sync.RWMutex
	state *engine.State
	// loading is set while a snapshot replaces the state, which is then empty.
	loading bool
	// index is that of the latest entry, or zero if none has followed the start or a snapshot.
	index uint64

	// Reused by Apply.
	step    engine.Step
	ops     [keyspace.WarmKeys]Op
	discard resp.Writer
	once    once.Runner
	// entryWork is the work of the parts of the entry that have been applied.
	entryWork meter.Work
	// readWork is the work of the part's reads so far.
	readWork meter.Work
}

// Options connect a Machine to the node around it. All are optional.
type Options struct {
	Observer Observer
	// Configured is called, under the lock, when the replicated settings change.
	Configured func(Layers)
	// Placed is called, under the lock, when the shard's standing changes.
	Placed func(*shard.Standing)
	// ReadPanicked is called when a read inside an entry has panicked. The entry goes on.
	ReadPanicked func(error)
	// NodeCommands are the commands that the node serves itself, so that a
	// script that calls one gets the right refusal.
	NodeCommands []command.Spec
}

// New returns a machine that has applied nothing.
func New(o Options) *Machine {
	m := &Machine{configured: o.Configured, readPanicked: o.ReadPanicked, discard: resp.Writer{Discard: true}}
	m.placed = o.Placed
	m.longReads = make(chan struct{}, max(2, runtime.GOMAXPROCS(0)/2))
	m.host.Catalog, m.host.Observer = catalog, o.Observer
	if o.Observer == nil {
		m.host.Observer = Unobserved{}
	}
	for _, spec := range o.NodeCommands {
		m.host.NodeCommands.Add(spec, struct{}{})
	}
	m.state = engine.NewState(&m.host)
	m.users.Store(access.Users(m.state))
	m.standing.Store(m.state.Standing)
	return m
}

// Entry is a committed log entry.
type Entry struct {
	// Index is the entry's place in the log. Only mirrors need it.
	Index uint64
	Time  keyspace.Millis
	Seed  uint64
	// Level selects the rules by which the entry is applied. See package level.
	Level  uint32
	Origin Origin
	Parts  []Part
}

// Part is the payload of one client's batch. On its origin, Client and Out are
// set and the replies are written.
type Part struct {
	Payload []byte
	Client  Client
	Out     *resp.Writer
	// Postponed, if set beside Client, takes the part's long reads.
	Postponed *Postponed
	// Relay, if set, takes the replies of a payload from AppendRouted.
	Relay Relay
	// Spare is set if the replies are wanted only should another node fail. A long read then gets an error.
	Spare bool
}

// Apply applies an entry. After an error the state is not to be trusted. A command that panics
// gives an error that names it.
func (m *Machine) Apply(e *Entry) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	settings := m.state.Settings
	m.state.Advance(e.Time, e.Seed, e.Level)
	m.state.Keys.Recycle()
	m.enter(e.Index)
	once.Of(m.state).Purge(m.state.Time)
	m.entryWork = 0
	for i := range e.Parts {
		apply := m.applyPart
		if isRouted(e.Parts[i].Payload) {
			apply = m.applyRouted
		}
		if err := apply(e, &e.Parts[i], i); err != nil {
			return err
		}
	}
	m.publish(settings)
	return nil
}

// applyPart takes a number that no other part of the entry has.
func (m *Machine) applyPart(e *Entry, part *Part, i int) error {
	step := &m.step
	step.State, step.Now, step.Origin, step.Seed, step.Part = m.state, m.state.Time, e.Origin, e.Seed, i
	step.EntryWork = m.entryWork
	defer step.End()
	if part.Client != nil {
		step.Client, m.readWork = part.Client, 0
		part.Client.Started()
	}
	rest, err := openPayload(part.Payload)
	for position := 0; err == nil && len(rest) > 0; {
		count := 0
		for ; err == nil && len(rest) > 0 && count < len(m.ops); count++ {
			rest, err = decodeOp(rest, &m.ops[count])
		}
		step.Warm(m.ops[:count])
		for i := range count {
			op := &m.ops[i]
			if err == nil {
				err = m.run(part, position, op)
				position++
			}
			clear(op.Args)
			op.Token = nil
			if cap(op.Args) > 1<<12 {
				op.Args = nil
			}
		}
	}
	m.entryWork += step.Work()
	return err
}

// run runs one command of an entry, and tells its client how it ended.
func (m *Machine) run(part *Part, position int, op *Op) error {
	if part.Client == nil {
		_, err := m.execute(position, op, &m.discard)
		return err
	}
	out := part.Out
	if part.Postponed.waiting() {
		out = &part.Postponed.replies
	}
	var postponable bool
	m.step.Allowance, postponable = m.allowance(part)
	outcome, err := m.execute(position, op, out)
	if m.step.Reading() {
		// A read that has run out is charged for work that it has not done.
		m.readWork += min(m.step.Meter().Used(), m.step.Allowance)
	} else if part.Postponed != nil {
		part.Postponed.current = false
	}
	if err != nil {
		return err
	}
	if m.step.OutOfAllowance && !postponable {
		out.Error(errNoFork)
	}
	switch {
	case m.step.OutOfAllowance && postponable:
		m.postpone(part, position, *op)
	case part.Postponed.waiting():
		part.Postponed.ran(position, outcome)
	default:
		part.Client.Finished(position, outcome)
	}
	return nil
}

// execute runs one command, under its token if it has one.
func (m *Machine) execute(position int, op *Op, out *resp.Writer) (outcome Outcome, err error) {
	if m.once.Covers(op) {
		outcome, err = m.once.Run(&m.step, position, op, out)
	} else {
		outcome, err = m.step.Run(position, op, out)
	}
	if err == nil {
		return outcome, nil
	}
	// A read changes nothing, so its panic need not stop the node.
	if p, ok := errors.AsType[*engine.Panic](err); ok && p.Read {
		m.reportPanic(err)
		return Panicked, nil
	}
	return outcome, err
}

func (m *Machine) reportPanic(err error) {
	if m.readPanicked != nil {
		m.readPanicked(err)
	}
}

// publish passes on what the node reads without the lock.
func (m *Machine) publish(before *setting.Replicated) {
	if users := access.Users(m.state); users != m.users.Load() {
		m.users.Store(users)
	}
	if standing := m.state.Standing; standing != m.standing.Load() {
		m.standing.Store(standing)
		if m.placed != nil {
			m.placed(standing)
		}
	}
	if m.state.Settings != before && m.configured != nil {
		m.configured(m.state.Layers)
	}
}

// Forget drops what the state holds for an origin that will write no more.
func (m *Machine) Forget(o Origin) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.state.Forget(o)
}

// Freeze returns the state as it is now. The caller releases it.
func (m *Machine) Freeze() *Frozen {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.state.Freeze()
}

// Restore replaces the state with one that Frozen.Save wrote. The old one is
// dropped first, so that the two are never in memory together.
func (m *Machine) Restore(r io.Reader) error {
	m.mu.Lock()
	m.state, m.loading, m.index = engine.NewState(&m.host), true, 0
	m.mu.Unlock()
	state, err := engine.LoadState(&m.host, r)
	if err != nil {
		return fmt.Errorf("restore state: %w", err)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.state, m.loading = state, false
	m.publish(nil)
	return nil
}

// Stats returns this node's counters.
func (m *Machine) Stats() *Stats { return &m.host.Stats }
