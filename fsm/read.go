package fsm

import (
	"encoding/hex"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/internal/lua/script"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/meter"
)

// Query is a batch of read-only commands to run outside the log.
type Query struct {
	Ops []Op
	// Now is the barrier's time or, for a local read, the node's estimate. The
	// commands run at the later of it and log time.
	Now          keyspace.Millis
	Linearizable bool
	Seed         uint64
	Client       Client
	Out          *resp.Writer
	// Removal is set by a Read that is Uncertain. It removes the key in question, if that is dead when it is applied.
	// Any entry settles the matter, since it moves log time on, and this one does the leader's work as well.
	Removal []Op
}

// ReadStop is why Read returned.
type ReadStop uint8

// The reasons.
const (
	// Answered: all the commands, or enough of them for one turn.
	Answered ReadStop = iota
	// Uncertain: the next command met a deadline that the log has not reached,
	// so only the log can answer it.
	Uncertain
	// Loading: a snapshot is being restored.
	Loading
	// Elsewhere: this shard does not serve the next command's keys.
	Elsewhere
)

// readBufferBytes of replies end a Read, so that a pipeline of large values
// neither holds the lock nor gathers in memory.
const readBufferBytes = 256 << 10

var steps = sync.Pool{New: func() any { return new(engine.Step) }}

func (m *Machine) reading(now keyspace.Millis, fn func(step *engine.Step)) bool {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if m.loading {
		return false
	}
	step := steps.Get().(*engine.Step)
	step.State, step.Now = m.state, max(now, m.state.Time)
	fn(step)
	step.End()
	steps.Put(step)
	return true
}

// Read runs commands from the front of the query and returns how many it
// answered. It stops early to let writers in, but never inside a transaction. The
// client may hear that commands past that count have finished; their replies are
// withdrawn.
func (m *Machine) Read(q *Query) (answered int, stop ReadStop, err error) {
	long := false
	loaded := m.reading(q.Now, func(step *engine.Step) {
		step.Client = q.Client
		answered, stop, err = q.run(step, quickWork)
		long = step.OutOfAllowance && answered == 0 && stop == Answered
	})
	switch {
	case !loaded:
		return 0, Loading, nil
	case long:
		return m.readLong(q)
	}
	return answered, stop, err
}

// run answers commands until they have filled a reply buffer, or would pass the allowance of work.
func (q *Query) run(step *engine.Step, allowance meter.Work) (answered int, stop ReadStop, err error) {
	step.Strict, step.Seed = q.Linearizable, q.Seed
	q.Client.Started()
	kept := q.Out.Len()
	for i := range q.Ops {
		if i%keyspace.WarmKeys == 0 {
			step.Warm(q.Ops[i:min(i+keyspace.WarmKeys, len(q.Ops))])
		}
		step.Allowance = max(allowance, 1)
		outcome, err := step.Run(i, &q.Ops[i], q.Out)
		switch {
		case err != nil:
			return answered, Answered, err
		case outcome == Deferred:
			q.Out.Truncate(kept)
			return answered, Elsewhere, nil
		case step.Uncertain:
			q.Out.Truncate(kept)
			if step.Doubtful != nil {
				q.Removal = []Op{ExpireOp(step.DoubtfulDB, [][]byte{step.Doubtful})}
			}
			return answered, Uncertain, nil
		case step.OutOfAllowance:
			q.Out.Truncate(kept)
			return answered, Answered, nil
		}
		q.Client.Finished(i, outcome)
		allowance -= step.Meter().Used()
		if endsStep(q.Ops, i) {
			answered, kept = i+1, q.Out.Len()
			if kept >= readBufferBytes {
				break
			}
		}
	}
	return answered, Answered, nil
}

// endsStep reports whether a command stands alone or is the last of its transaction.
func endsStep(ops []Op, i int) bool { return !ops[i].InTx || i+1 == len(ops) || !ops[i+1].InTx }

// Ready reports whether a blocked command would now get a reply.
func (m *Machine) Ready(db int, w *Wait, key []byte) bool { return m.ReadyAt(0, db, w, key) }

// ReadyAt is Ready at a time that the log may not have reached, which a Timed wait needs.
func (m *Machine) ReadyAt(now keyspace.Millis, db int, w *Wait, key []byte) (ready bool) {
	m.reading(now, func(step *engine.Step) { ready = w.Ready(step.Reader(db), key) })
	return ready
}

// Full reports whether commands that add data are refused: it is over maxmemory, with nothing to evict.
func (m *Machine) Full() (full bool) {
	m.reading(0, func(step *engine.Step) { full = step.Full() })
	return full
}

// Inspect calls fn with the keyspace and log time, under the read lock. While a
// snapshot is being restored it does not, and returns false.
func (m *Machine) Inspect(fn func(keys *keyspace.Keyspace, logTime keyspace.Millis)) bool {
	return m.reading(0, func(step *engine.Step) { fn(step.Keys, step.Time) })
}

// CodeBytes returns about how much memory this node's compiled Lua takes.
func (m *Machine) CodeBytes() (bytes int) {
	m.reading(0, func(step *engine.Step) { bytes = script.CodeBytes(step.State) })
	return bytes
}

// Digest returns a hash of the keys, values and deadlines, dead keys included,
// in 40 hexadecimal digits. As in Redis it is all zeros when there are no keys.
// Writes go on while it is computed.
func (m *Machine) Digest() (string, error) {
	frozen := m.Freeze()
	defer frozen.Release()
	var sum [20]byte
	keys := 0
	for db := range keyspace.MaxDatabases {
		keys += frozen.View.Len(db)
	}
	if keys > 0 {
		hash := xxh3.New()
		e := keyspace.NewEncoder(hash)
		if err := frozen.View.Save(e); err != nil {
			return "", err
		}
		if err := e.Flush(); err != nil {
			return "", err
		}
		bits := hash.Sum128().Bytes()
		copy(sum[4:], bits[:])
	}
	return hex.EncodeToString(sum[:]), nil
}
