package engine

import (
	"sync/atomic"

	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/meter"
)

// Observer is how the node around the state machine learns what happens. Its
// methods run under the state's lock, must not block, and may not keep their
// arguments. What they return may reach a reply but never the state.
type Observer interface {
	// Listening reports whether anyone on this node subscribes to anything.
	Listening() bool
	// Publish delivers a message on this node and counts its receivers.
	Publish(channel, message []byte, sharded bool) int
	// Changed follows each change to a key. The client is nil unless the
	// command came from this node.
	Changed(db int, key []byte, by Client)
	// Replaced follows a flush or swap of a database.
	Replaced(db int)
	// Expired follows the removal of a key or field with this deadline.
	Expired(deadline keyspace.Deadline)
	// Hidden reports a dead key, or one with dead fields, that a read met.
	// Reads run concurrently.
	Hidden(db int, key []byte)
	// Accessed reports the use of a live key, by a read that only this node
	// runs or by a replicated command. Reads run concurrently.
	Accessed(d *keyspace.DB, db int, key []byte, replicated bool)
	// Usage returns a key's idle seconds and LFU counter.
	Usage(d *keyspace.DB, key []byte) (idle int64, frequency int)
	// Workers is how many goroutines may apply a large expiry.
	Workers() int
}

// Client is the sender of a batch of commands, present on its own node only.
// Its methods run under the state's lock.
type Client interface {
	// Started comes before the batch's commands run.
	Started()
	// Finished follows each command, once its reply has been written.
	Finished(op int, outcome Outcome)
	// KeyRead reports a key named by a read-only command.
	KeyRead(op int, key []byte)
	// Block registers a command that has to wait. It then has no reply.
	Block(db int, w Wait)
}

// ScriptWatcher is a Client that is told of each command that its scripts have run. A read
// that has to start again runs its commands again.
type ScriptWatcher interface{ ScriptCalled(call ScriptCall) }

// ScriptCall is a command that a script has run. Args may not be kept.
type ScriptCall struct {
	Args   [][]byte
	DB     int
	Work   meter.Work
	Failed bool
	// Denied says that the command did not run, for want of permission.
	Denied bool
}

// Outcome is how a command ended.
type Outcome uint8

// The outcomes.
const (
	Succeeded Outcome = iota
	Failed
	Skipped // its transaction was aborted
	// Deferred: the batch had used its share of the entry, or this shard does not serve the command's
	// keys. Neither this command nor any after it has run, and the origin sends them again.
	Deferred
	// Panicked: a read inside an entry met a bug. It has no reply.
	Panicked
	// Rejected: no shard could run the command, or its transaction. Its error is the reply to all of that.
	Rejected
)

// Wait describes a blocked command.
type Wait struct {
	Keys [][]byte
	// TimeoutMs of zero waits for ever. On a timeout the reply is a null array.
	TimeoutMs int64
	// Retry is the command to run when a key is ready, if not the same one.
	Retry [][]byte
	// Ready runs as a read, and reports whether a retry would get a reply
	// because of this key.
	Ready func(c *Call, key []byte) bool
	// Len, if set, runs as a read after Ready has held, and counts the key's elements.
	// A retry takes up to Count of them, and at least one.
	Len   func(c *Call, key []byte) int
	Count int
	// Timed is set if Ready can become true by the passing of time alone.
	Timed bool
	// Pops stands for Len in a Wait on another shard, which has no Ready either.
	Pops bool
}

// Origin is one run of one member: the sender of an entry.
type Origin struct {
	ID   string
	Boot uint64
}

// Stats are counters of this node. They are not part of the state.
type Stats struct {
	Hits, Misses                            atomic.Int64
	ExpiredKeys, ExpiredFields, EvictedKeys atomic.Int64
	HiddenKeys                              atomic.Int64
	// Replays counts the resends of ONCE that this node's clients have made.
	Replays atomic.Int64
	// Changes counts the changes to keys. EvictedScripts counts the cached scripts that made way.
	Changes, EvictedScripts atomic.Int64
	// Posted counts the records of feeds that were put in an outbox, for another shard.
	Posted atomic.Int64
}

// Host is what stays the same when a snapshot replaces the state.
type Host struct {
	Catalog  *Catalog
	Observer Observer
	Stats    Stats
	// NodeCommands are those that the node serves without the state machine.
	NodeCommands command.Table[struct{}]
}
