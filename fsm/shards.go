package fsm

import (
	"bytes"
	"encoding/json"

	"github.com/mayfly/mayfly/fsm/internal/data/keys"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/internal/meta/feeds"
	"github.com/mayfly/mayfly/fsm/internal/meta/shards"
	"github.com/mayfly/mayfly/fsm/shard"
	"github.com/mayfly/mayfly/keyspace"
)

// ErrCrossSlot is the reply to a command whose keys are in several slots.
const ErrCrossSlot = engine.ErrCrossSlot

// Outbox is the records of a feed that wait to go to the shard which has its stream.
type Outbox = feeds.Waiting

// ShardOp puts a step of sharding in the log. data is for the orders that have bytes.
func ShardOp(order *shard.Order, data []byte) Op {
	text, _ := json.Marshal(order) // strings and numbers cannot fail
	return Op{Args: [][]byte{[]byte(shards.Name), text, data}}
}

// Standing returns the shard's place in the cluster, without taking the lock. The pointer changes whenever that does.
func (m *Machine) Standing() *shard.Standing { return m.standing.Load() }

// Offer returns the order by which another shard adopts main's map and, if it is wanted or the edition is not the one
// that the shard has, the shared state. While a snapshot is being restored there is none.
func (m *Machine) Offer(edition uint64, wanted bool) (order *shard.Order, data []byte) {
	m.reading(0, func(step *engine.Step) {
		standing := step.Standing
		order = &shard.Order{Kind: shard.Adopt, Map: standing.Map, Seed: step.Keys.Seed(), Edition: standing.Edition}
		if wanted || edition != standing.Edition {
			data = encoded(func(e *keyspace.Encoder) { shards.Share(step.State, e) })
		}
	})
	return order, data
}

func encoded(write func(e *keyspace.Encoder)) []byte {
	var buffer bytes.Buffer
	e := keyspace.NewEncoder(&buffer)
	write(e)
	_ = e.Flush() // a Buffer takes every write
	return buffer.Bytes()
}

// Outboxes returns those that have records.
func (m *Machine) Outboxes() (all []Outbox) {
	m.reading(0, func(step *engine.Step) { all = feeds.Outgoing(step.State) })
	return all
}

// Parked counts, by database, the stored keys that belong to another shard.
func (m *Machine) Parked() (parked [keyspace.MaxDatabases]int) {
	m.reading(0, func(step *engine.Step) { parked = step.Parked })
	return parked
}

// ScanCursors returns, for each key, the cursor of the step of SCAN that holds it, which is the same on all shards.
// While a snapshot is being restored there are none.
func (m *Machine) ScanCursors(names [][]byte) (cursors []uint64, ok bool) {
	ok = m.reading(0, func(step *engine.Step) {
		for _, name := range names {
			cursors = append(cursors, keys.ClientCursor(step.Keys.Cursor(name)))
		}
	})
	return cursors, ok
}
