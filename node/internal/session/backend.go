package session

import (
	"context"
	"strings"
	"time"

	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/acl"
	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/fsm/setting"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/node/internal/events"
	"github.com/mayfly/mayfly/node/internal/events/tracking"
)

// Backend is all that a session knows of the cache. It is safe for concurrent use.
type Backend interface {
	// NewRunner returns the way in for one connection's batches.
	NewRunner() Runner
	// Events is where connections sign up for messages and changes to keys.
	Events() *events.Hubs

	Rules
}

// Runner runs one connection's batches, one at a time.
type Runner interface {
	// Run answers commands from the front of the request: at least one, unless it fails, sets
	// ThroughLog or has met a slot that is moving. It never stops inside a transaction. The caller
	// passes the replies on and calls again with the rest. An error is the reply
	// to every command that was not answered.
	Run(r *Request) (Result, error)
}

// Rules are what a session checks a command against before it joins a batch.
// Except where it says otherwise, each method is cheap and never waits.
type Rules interface {
	Settings() *setting.Values
	// Users returns a new pointer whenever the users have changed.
	Users() *acl.Users
	// Level is the newest command set that may be used.
	Level() uint32
	// BatchBytes is the growth at which a batch is full, or zero for no limit.
	BatchBytes() int
	// Full reports whether commands that add data are refused. With maxmemory set it takes the state's lock.
	Full() bool
	// CaughtUp is false while the settings and users may be far out of date.
	CaughtUp() bool
	// AwaitCatchUp waits until CaughtUp holds or ctx ends, and reports which.
	AwaitCatchUp(ctx context.Context) bool
	// TryBarrier waits briefly for the changes that other nodes have acknowledged.
	// With no quorum it gives up, so the commands that use it still work then.
	TryBarrier()
}

// The errors of Runner.Run that a session acts on.
const (
	// ErrDown promises that the command had no effect, so clients may retry it.
	ErrDown resp.Error = "CLUSTERDOWN The cluster is down"
	// ErrUnknown is for a write that may yet take effect, though not after a later one.
	ErrUnknown resp.Error = "ERR unknown outcome: no quorum confirmed the write in time, " +
		"and it may or may not take effect"
	// ErrLoading is for a local read that has no copy to read from.
	ErrLoading resp.Error = "LOADING Redis is loading the dataset in memory"
	// ErrOutOfMemory is for a command that would add data past maxmemory.
	ErrOutOfMemory resp.Error = "OOM command not allowed when used memory > 'maxmemory'."
	// ErrPanicked is for a read that has met a bug, which the backend has logged. The connection closes.
	ErrPanicked resp.Error = "ERR internal error"
)

// IsDown reports whether an error is ErrDown, or the like that names a shard.
func IsDown(err error) bool { return err != nil && strings.HasPrefix(err.Error(), "CLUSTERDOWN ") }

// IsUnknown reports whether an error is ErrUnknown, or the like that names a shard.
func IsUnknown(err error) bool {
	return err != nil && strings.HasPrefix(err.Error(), "ERR unknown outcome:")
}

// Growth is about how many bytes a command may add to the data.
func Growth(spec *command.Spec, args [][]byte) (size int) {
	if !spec.Is(command.Grows) && spec.Group != command.Scripting {
		return 0
	}
	for _, arg := range args {
		size += len(arg) + 8 // each key is charged more than its bytes
	}
	return size
}

// Request is the commands of one batch that have no reply yet.
type Request struct {
	Ops []fsm.Op
	// Client gets the replies. It may be nil for a write whose reply nobody wants.
	Client   Client
	Deadline time.Time
	// Writes is set if the batch has a command that every node must apply.
	Writes bool
	// Growth is about how many bytes the commands may add to the data.
	Growth int
	// Local lets reads go without a barrier, and so return stale values.
	Local bool
	// Direct is set for a client that routes for itself, as on Redis Cluster. Its keys of other shards get MOVED.
	Direct bool
	// ThroughLog makes reads take a place in the log. The backend sets it too,
	// when it meets a read that only the log can answer.
	ThroughLog bool
	// ReadTime is zero until the backend has chosen the moment of the batch's
	// reads. Later calls find it here, so that a batch takes one barrier.
	ReadTime keyspace.Millis
	// Queued, if set, may be called during Run, once no later write of this node can overtake the request.
	Queued func()
}

// Result is what one call of Runner.Run has done.
type Result struct {
	// Answered counts the commands for which Client.Finished is called. The replies in
	// Client.Replies end early, at the first that it reports as fsm.Deferred or fsm.Panicked.
	Answered int
	// Logged is set if they went through the log.
	Logged bool
}

// Client is how the backend hands a request's results back. Its methods are
// called only during Runner.Run and Postponed.Finish, one at a time.
type Client interface {
	fsm.Client
	// Replies is where the commands' replies are written, one after another.
	Replies() *resp.Writer
	// Postponed takes the long reads that share a batch with writes.
	Postponed() *fsm.Postponed
	// FinishedElsewhere is Finished for a command whose time was taken where it ran.
	FinishedElsewhere(op int, outcome fsm.Outcome, took time.Duration)
	// Tracker is nil unless the connection has CLIENT TRACKING on.
	Tracker() *tracking.Tracker
}
