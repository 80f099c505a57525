// Package apply feeds committed entries to the state machine. It keeps the replicated state that belongs to the
// cluster itself: log time, each member's session, the level and the barred members.
//
//	Raft -> Applier.Apply -> drop a duplicate -> join pieces -> StateMachine.Apply -> Progress, Writer.Finish
//
// # Promises
//
//   - The state machine gets each proposal at most once, whole, and in its origin's order.
//   - What it gets depends on the log alone, so it is the same on every node and on replay.
//   - An entry that cannot be applied stops the node, and nothing is applied after it. The log names its index
//     and its commands, and does so too for an entry that hangs.
//
// # Assumptions
//
// The state machine is deterministic, and an origin has one entry in flight at a time.
//
// # Goroutines
//
// Raft's apply goroutine calls Apply, Snapshot and Restore. Audits freeze or replace the state from goroutines of
// their own. Applier.busy keeps them all apart. Everyone else reads Progress, which never waits for an apply.
// Nor does Applier.Watch, which looks for an entry that hangs.
package apply

import (
	"io"

	"github.com/mayfly/mayfly/cluster/internal/write"
)

// StateMachine is the replicated state. Apply, Forget, Snapshot and Restore
// are never called concurrently.
type StateMachine interface {
	// Apply is called in log order with each entry that passes deduplication.
	// It must not keep e. An error or a panic stops the node.
	Apply(e *Entry) error
	// Forget says, in log order, that one boot of one member will write no
	// more, because it has started again or has been removed.
	Forget(o Origin)
	// Snapshot returns a cheap frozen view.
	Snapshot() Snapshot
	// Restore replaces all state with what a Snapshot saved.
	Restore(r io.Reader) error
}

// Snapshot is a frozen view of a StateMachine. Save runs beside later calls
// of Apply and Restore. Release is always called, with or without Save.
type Snapshot interface {
	Save(w io.Writer) error
	Release()
}

// Origin names one run of one member.
type Origin struct {
	ID   string
	Boot uint64
}

// Entry is one committed batch of proposals.
type Entry struct {
	Index uint64
	// Time is log time in Unix milliseconds: the highest stamp so far.
	Time int64
	// Seed is random, and the same on every node.
	Seed uint64
	// Level is the cluster's level at this point of the log. It never falls.
	Level  uint32
	Origin Origin
	Parts  []Part
}

// Part is one proposal within an Entry.
type Part struct {
	// Payload must not be changed. Keeping a slice of it pins the whole entry.
	Payload []byte
	// Local is set only on the origin, while its Propose call still waits.
	// That call cannot return while Apply runs.
	Local *write.Proposal
}
