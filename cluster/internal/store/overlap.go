package store

import (
	"context"
	"slices"

	"github.com/hashicorp/raft"

	"github.com/mayfly/mayfly/cluster/internal/faults"
)

// Raft syncs a leader's log before it sends the entries on, so a commit would
// wait for the leader's disk and then for a follower's. The two can overlap: the
// log takes the entries at once and writes them beside their replication.
//
// Raft then counts the leader's own copy too early. That is harmless as long as
// no commit can rest on it, which takes two rules:
//   - There is another voter, so a commit needs a follower's answer, and the
//     transport holds every answer back until AwaitWritten.
//   - The node vouches for nothing to a later leader before AwaitWritten either.

// A lateWrite is the one write that StoreLogs may have returned ahead of.
type lateWrite struct {
	first uint64
	done  chan struct{}
	err   error
}

// Overlap sets the test of whether this node leads other voters. It runs on
// Raft's main loop, which alone changes the answer.
func (l *Log) Overlap(leadsOthers func() bool) { l.leadsOthers.Store(&leadsOthers) }

// mayOverlap leaves out a change of members, which may leave no other voter.
func (l *Log) mayOverlap(entries []*raft.Log) bool {
	leadsOthers := l.leadsOthers.Load()
	if leadsOthers == nil || l.folder.opts.NoSync {
		return false
	}
	onlyCommands := !slices.ContainsFunc(entries, func(e *raft.Log) bool { return e.Type != raft.LogCommand })
	return onlyCommands && (*leadsOthers)()
}

// writeLate takes over the caller's hold on l.writing, so writes stay in order.
func (l *Log) writeLate(entries []*raft.Log, write func() error) {
	late := &lateWrite{first: entries[0].Index, done: make(chan struct{})}
	l.late.Store(late)
	l.remember(entries)
	go func() {
		late.err = write()
		l.broken = late.err
		close(late.done)
		l.writing.Unlock()
		if late.err != nil {
			l.folder.halt(late.err)
		}
	}()
}

// beginWrite takes l.writing, unless the log is broken.
func (l *Log) beginWrite() error {
	l.writing.Lock()
	err := l.broken
	if err != nil {
		l.writing.Unlock()
	}
	return err
}

// AwaitWritten returns nil once the log's entries up to the index are on disk.
func (l *Log) AwaitWritten(ctx context.Context, index uint64) error {
	late := l.late.Load()
	if late == nil || index < late.first || faults.Bug("unsynced-leader") {
		return nil
	}
	select {
	case <-late.done:
	case <-ctx.Done():
	}
	select {
	case <-late.done:
		return late.err
	default:
		return ctx.Err()
	}
}
