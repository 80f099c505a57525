package consensus

import (
	"io"

	"github.com/hashicorp/raft"

	"github.com/mayfly/mayfly/cluster/internal/store"
	"github.com/mayfly/mayfly/cluster/internal/wait"
)

// Committed is one committed entry: a command, or a change of members.
type Committed struct {
	Index, Term uint64
	// Data is a command's bytes, which must not be changed.
	Data []byte
	// Members is the new configuration, and nil for a command.
	Members []Member
}

// Applier takes the committed entries, in order and on one goroutine.
type Applier interface {
	// Apply returns nil, or the error with which the leader's Submission.Wait is to fail.
	Apply(Committed) error
	// MemberIDs lists the members as of the last entry applied.
	MemberIDs() []string
}

// Snapshotter saves and restores the applied state. It is called on the same goroutine as the Applier.
type Snapshotter interface {
	// Count is told how much log has just been applied.
	Count(bytes int64)
	Snapshot() (Snapshot, error)
	Restore(io.Reader) error
}

// Snapshot is a frozen state. Save runs beside later entries. Release is always called, with or without Save.
type Snapshot interface {
	Save(io.Writer) error
	Release()
}

// fsm implements raft.BatchingFSM, which unlike raft.FSM also sees changes of membership.
type fsm struct {
	node      *Node
	applier   Applier
	snapshots Snapshotter
}

func (f *fsm) Apply(log *raft.Log) any { return f.ApplyBatch([]*raft.Log{log})[0] }

func (f *fsm) ApplyBatch(logs []*raft.Log) []any {
	// Followers are told first, so that they apply while this node does.
	last := logs[len(logs)-1]
	if t := f.node.View().Own; t != nil && t.Number == last.Term {
		t.announce(last.Index, f.applier.MemberIDs())
	}
	results := make([]any, len(logs))
	for i, log := range logs {
		entry := Committed{Index: log.Index, Term: log.Term, Data: log.Data}
		if log.Type == raft.LogConfiguration {
			entry.Members = MembersOf(raft.DecodeConfiguration(log.Data))
		}
		results[i] = f.applier.Apply(entry)
		f.snapshots.Count(store.Cost(log))
	}
	return results
}

func (f *fsm) Snapshot() (raft.FSMSnapshot, error) {
	snapshot, err := f.snapshots.Snapshot()
	if err != nil {
		return nil, err
	}
	return &fsmSnapshot{Snapshot: snapshot, completing: f.node.transport.completing}, nil
}

func (f *fsm) Restore(from io.ReadCloser) error { return f.snapshots.Restore(from) }

// fsmSnapshot keeps a leader's snapshot out from the end of Persist until Release. In between, Raft closes the sink
// and then notes the snapshot as its newest, with no check. So either the leader's comes first and the store refuses
// this one, or it comes after both steps.
type fsmSnapshot struct {
	Snapshot
	completing wait.Mutex
	locked     bool
}

func (s *fsmSnapshot) Persist(sink raft.SnapshotSink) error {
	if err := s.Save(sink); err != nil {
		return err
	}
	s.completing.Lock()
	s.locked = true
	return nil
}

func (s *fsmSnapshot) Release() {
	if s.locked {
		s.completing.Unlock()
	}
	s.Snapshot.Release()
}
