package fsm

import (
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/meter"
)

// A read holds the state's lock, and so keeps entries from being applied. The waiting writer in
// turn keeps out every other reader. So a read gets only quickWork under the lock. One that needs
// more is a long read: it is dropped, and starts again on a fork of the state, with no lock held.
const quickWork meter.Work = 2_000_000

// leastAllowance is for the reads of an entry's part that has used up quickWork. Below it, making a
// fork would take longer than the read.
const leastAllowance meter.Work = 100_000

// fork is the state at one moment, for long reads.
type fork struct {
	machine *Machine
	state   *engine.State
	keys    *keyspace.Fork
}

// fork needs the lock, for reading at least. The caller releases the fork's keys.
func (m *Machine) fork() *fork {
	f := &fork{machine: m}
	f.state, f.keys = m.state.Fork(lockingObserver{m.host.Observer, m})
	return f
}

// step returns a step that reads the fork for a client.
func (f *fork) step(now keyspace.Millis, client Client) *engine.Step {
	return &engine.Step{State: f.state, Now: max(now, f.state.Time), Client: lateClient{client, f}}
}

// lockingObserver gives the node's observer the lock and the live keys that it relies on.
type lockingObserver struct {
	Observer
	machine *Machine
}

func (o lockingObserver) Publish(channel, message []byte, sharded bool) int {
	o.machine.mu.RLock()
	defer o.machine.mu.RUnlock()
	return o.Observer.Publish(channel, message, sharded)
}

func (o lockingObserver) Hidden(db int, key []byte) {
	o.machine.mu.RLock()
	defer o.machine.mu.RUnlock()
	o.Observer.Hidden(db, key)
}

func (o lockingObserver) Accessed(_ *keyspace.DB, db int, key []byte, replicated bool) {
	o.machine.mu.RLock()
	defer o.machine.mu.RUnlock()
	o.Observer.Accessed(o.machine.state.Keys.DB(db), db, key, replicated)
}

func (o lockingObserver) Usage(d *keyspace.DB, key []byte) (idle int64, frequency int) {
	o.machine.mu.RLock()
	defer o.machine.mu.RUnlock()
	return o.Observer.Usage(d, key)
}

// lateClient is a client whose read sees the past. A client that caches a key, or waits for one, is
// told of the changes that come after it signs up, and would miss those made since the fork. So
// each such change is announced again, which at worst costs others a needless invalidation.
type lateClient struct {
	Client
	fork *fork
}

func (c lateClient) KeyRead(op int, key []byte) {
	m := c.fork.machine
	m.mu.RLock()
	defer m.mu.RUnlock()
	c.Client.KeyRead(op, key)
	c.announceChanges(key)
}

func (c lateClient) Block(db int, w Wait) {
	m := c.fork.machine
	m.mu.RLock()
	defer m.mu.RUnlock()
	c.Client.Block(db, w)
	for _, key := range w.Keys {
		c.announceChanges(key)
	}
}

func (c lateClient) ScriptCalled(call ScriptCall) {
	if watcher, ok := c.Client.(ScriptWatcher); ok {
		watcher.ScriptCalled(call)
	}
}

func (c lateClient) announceChanges(key []byte) {
	m := c.fork.machine
	for db := range c.fork.keys.Changes(m.state.Keys, key) {
		m.host.Observer.Changed(db, key, nil)
	}
}

// readLong answers the query's first command or transaction from a fork.
func (m *Machine) readLong(q *Query) (answered int, stop ReadStop, err error) {
	m.longReads <- struct{}{}
	defer func() { <-m.longReads }()
	var f *fork
	if !m.reading(0, func(*engine.Step) { f = m.fork() }) {
		return 0, Loading, nil
	}
	defer f.keys.Release()
	step := f.step(q.Now, q.Client)
	defer step.End()
	first := *q
	for i := range q.Ops {
		if endsStep(q.Ops, i) {
			first.Ops = q.Ops[:i+1]
			break
		}
	}
	answered, stop, err = first.run(step, meter.Unlimited)
	q.Removal = first.Removal
	return answered, stop, err
}
