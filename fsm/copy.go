package fsm

import (
	"bytes"
	"errors"
	"maps"
	"slices"

	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/internal/faults"
	"github.com/mayfly/mayfly/fsm/internal/meta/feeds"
	"github.com/mayfly/mayfly/fsm/internal/meta/once"
	"github.com/mayfly/mayfly/fsm/internal/meta/shards"
	"github.com/mayfly/mayfly/fsm/shard"
	"github.com/mayfly/mayfly/keyspace"
)

const (
	// ChunkBytes is about how much one chunk of a move holds, unless a single value is larger.
	ChunkBytes = 256 << 10
	// scanKeys is how many keys the copy looks at under one hold of the lock, and changedKeys how many it takes.
	scanKeys, changedKeys = 4096, 256
	// smallBytes is the size up to which a value is encoded under the lock.
	smallBytes = 4 << 10
)

var errInterrupted = errors.New("a flush or a snapshot has replaced the keys that were being copied")

// Copy reads the keys and tokens of some slots for another shard, while writes go on. It is for one goroutine.
//
// It works in rounds. The first scans all keys. Each later one reads those that have changed since the one before
// began. A round that begins after the slots are sealed is the last.
type Copy struct {
	machine *Machine
	state   *engine.State
	changes *changes
	// databases are those that the first round has yet to finish, and cursor is its place in the first.
	databases []int
	cursor    uint64
	// queue holds the keys that the present round has yet to read.
	queue  []copiedKey
	tokens once.Reader

	chunk   bytes.Buffer
	encoder *keyspace.Encoder
}

type copiedKey struct {
	db   int
	name string
}

// changes is the engine.Export of a Copy. The state's lock guards it.
type changes struct {
	slots, databases shard.Set
	keys             map[copiedKey]struct{}
	flushed          bool
}

func (c *changes) Touched(db int, key []byte) {
	if c.databases.Has(db) && c.slots.Has(shard.Slot(key)) {
		c.keys[copiedKey{db, string(key)}] = struct{}{}
	}
}

func (c *changes) Flushed(db int) { c.flushed = c.flushed || c.databases.Has(db) }

// Copy begins the first round, and interrupts any other copy. The caller closes it.
func (m *Machine) Copy(slots shard.Set) *Copy {
	m.mu.Lock()
	defer m.mu.Unlock()
	databases := m.state.Standing.Databases
	c := &Copy{machine: m, state: m.state, databases: slices.Collect(databases.All())}
	c.changes = &changes{slots: slots, databases: databases, keys: map[copiedKey]struct{}{}}
	c.encoder = keyspace.NewEncoder(&c.chunk)
	c.tokens.CatchUp(once.Of(m.state))
	m.state.Export = c.changes
	return c
}

// Close stops the noting of changes.
func (c *Copy) Close() {
	c.machine.mu.Lock()
	defer c.machine.mu.Unlock()
	if c.state.Export == c.changes {
		c.state.Export = nil
	}
}

// check needs the lock.
func (c *Copy) check() error {
	if c.machine.state != c.state || c.state.Export != c.changes || c.changes.flushed {
		return errInterrupted
	}
	return nil
}

// NextRound begins a round, once Next has ended the last, and returns how many keys it has.
func (c *Copy) NextRound() (keys int, err error) {
	c.machine.mu.Lock()
	changed := c.changes.keys
	if faults.Bug("no-last-round") && c.state.Standing.Outgoing != nil {
		changed = nil
	}
	c.changes.keys = map[copiedKey]struct{}{}
	c.tokens.CatchUp(once.Of(c.state))
	err = c.check()
	c.machine.mu.Unlock()
	c.queue = slices.Collect(maps.Keys(changed))
	return len(c.queue), err
}

// Next returns the round's next chunk, which is valid until the next call, or nil at the end of the round.
func (c *Copy) Next() (chunk []byte, err error) {
	c.chunk.Reset()
	for more := true; more && err == nil && c.chunk.Len() < ChunkBytes; {
		switch {
		case len(c.queue) > 0:
			err = c.readQueued()
		case len(c.databases) > 0:
			err = c.scan()
		default:
			more = c.readTokens()
		}
		err = errors.Join(err, c.encoder.Flush())
	}
	if err != nil || c.chunk.Len() == 0 {
		return nil, err
	}
	c.encoder.Uint(shards.EndRecord)
	err = c.encoder.Flush()
	return c.chunk.Bytes(), err
}

func (c *Copy) scan() error {
	c.machine.mu.RLock()
	defer c.machine.mu.RUnlock()
	number := c.databases[0]
	db := c.state.Keys.DB(number)
	c.cursor = db.Scan(c.cursor, scanKeys, func(key []byte, e keyspace.Entry) {
		switch {
		case !c.changes.slots.Has(shard.Slot(key)):
		case e.Size(nil) > smallBytes || c.chunk.Len() >= ChunkBytes:
			c.queue = append(c.queue, copiedKey{number, string(key)})
		default:
			hint, _ := db.Hint(key)
			c.write(number, key, e, hint)
		}
	})
	if c.cursor == 0 {
		c.databases = c.databases[1:]
	}
	return c.check()
}

// readQueued takes values out from under the lock, and encodes them after it.
func (c *Copy) readQueued() error {
	var entries []keyspace.Entry
	var hints []uint32
	c.machine.mu.Lock()
	for size := int64(0); size < ChunkBytes && len(entries) < min(changedKeys, len(c.queue)); {
		key := c.queue[len(entries)]
		db, name := c.state.Keys.DB(key.db), []byte(key.name)
		e, _ := db.Get(name)
		hint, _ := db.Hint(name)
		entries, hints = append(entries, shards.WithDeadlines(c.state, key.db, name, e).Detached()), append(hints, hint)
		size += e.Size(name)
	}
	err := c.check()
	c.machine.mu.Unlock()
	for i, e := range entries {
		c.write(c.queue[i].db, []byte(c.queue[i].name), e, hints[i])
	}
	c.queue = c.queue[len(entries):]
	return err
}

func (c *Copy) write(db int, key []byte, e keyspace.Entry, hint uint32) {
	c.encoder.Uint(shards.KeyRecord)
	c.encoder.Uint(uint64(db))
	c.encoder.Uint(uint64(hint))
	c.encoder.Entry(key, e)
}

// readTokens writes about a chunk of them, and reports whether there may be more.
func (c *Copy) readTokens() bool {
	for size := 0; size < ChunkBytes; {
		token := c.tokens.Next(&c.changes.slots)
		if token == nil || faults.Bug("tokens-stay") {
			return false
		}
		c.encoder.Uint(shards.TokenRecord)
		c.encoder.Bytes(token)
		size += len(token)
	}
	return true
}

// Handover returns the order, without its Move and Number, by which the target takes the sealed slots.
func (c *Copy) Handover() (order shard.Order, data []byte, err error) {
	c.machine.mu.RLock()
	defer c.machine.mu.RUnlock()
	order = shard.Order{Kind: shard.Own, Time: int64(c.state.Time), Edition: c.state.Standing.Edition}
	return order, encoded(func(e *keyspace.Encoder) { feeds.Pack(c.state, e) }), c.check()
}
