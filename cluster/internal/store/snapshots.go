package store

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/mayfly/mayfly/cluster/disk"
	"github.com/mayfly/mayfly/cluster/internal/faults"
	"github.com/mayfly/mayfly/cluster/internal/wait"
)

// ErrOvertaken refuses a snapshot because a newer one was completed while it was being written. Raft would take
// whichever ends last for its newest, and then look for entries that the other has done away with.
var ErrOvertaken = errors.New("a newer snapshot has overtaken this one")

// SnapshotInfo describes a snapshot. Its Index is zero if there is none.
type SnapshotInfo struct {
	Index, Term uint64
	Size        int64
	Taken       time.Time
}

// Snapshots holds one snapshot. An older one would be of no use, because the log does not reach back to it.
//
// A snapshot that cannot be written leaves the folder as it was. The failure is counted, and the caller tries again.
type Snapshots struct {
	folder *Folder
	dir    directory

	// completing is held from the check that a snapshot is the newest until it is the latest.
	completing wait.RWMutex

	mu     sync.Mutex // guards the fields below
	latest snapshot
	// lastMillis is the highest in any snapshot's name so far.
	lastMillis int64
	unfinished map[string]bool // the names of those being written
	failures   Failures
}

// Failures is the record of the snapshots that could not be written since the node started.
type Failures struct {
	Count uint64
	// Last is the latest one's cause, and nil once a later snapshot has been written.
	Last error
}

func openSnapshots(f *Folder) (*Snapshots, error) {
	s := &Snapshots{folder: f, dir: f.dir.sub(snapshotsName), unfinished: map[string]bool{}}
	err := s.dir.create()
	if err != nil {
		return nil, err
	}
	s.latest, err = findSnapshot(s.dir)
	s.lastMillis = s.latest.id.millis
	return s, err
}

func (s *Snapshots) current() snapshot {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.latest
}

// Latest describes the newest complete snapshot.
func (s *Snapshots) Latest() SnapshotInfo {
	s.mu.Lock()
	defer s.mu.Unlock()
	return SnapshotInfo{
		Index: s.latest.id.index, Term: s.latest.id.term, Size: s.latest.meta.Size, Taken: s.latest.taken,
	}
}

// Failures returns the record so far.
func (s *Snapshots) Failures() Failures {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.failures
}

// Failed counts a snapshot that could not be written, and returns the error to pass on.
func (s *Snapshots) Failed(cause error) error {
	err := fmt.Errorf("write a snapshot: %w", cause)
	s.mu.Lock()
	s.failures = Failures{Count: s.failures.Count + 1, Last: err}
	s.mu.Unlock()
	if notify := s.folder.opts.SnapshotFailed; notify != nil {
		notify()
	}
	return err
}

// List implements raft.SnapshotStore.
func (s *Snapshots) List() ([]*raft.SnapshotMeta, error) {
	latest := s.current()
	if latest.id.index == 0 {
		return nil, nil
	}
	return []*raft.SnapshotMeta{&latest.meta.SnapshotMeta}, nil
}

// Open implements raft.SnapshotStore. It waits for a file descriptor rather than fail, because a snapshot that a
// leader has sent already stands in for the log by the time that Raft opens it.
func (s *Snapshots) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	latest := s.current()
	if latest.meta.ID != id {
		return nil, nil, ErrOvertaken
	}
	var state disk.File
	err := s.folder.awaitDescriptor(stateName, func() (err error) {
		state, err = latest.openState(s.dir)
		return err
	})
	switch {
	case err == nil:
		return &latest.meta.SnapshotMeta, state, nil
	case s.current().id != latest.id:
		return nil, nil, ErrOvertaken
	case !outOfDescriptors(err):
		s.folder.fail(damaged("snapshot "+id, err))
	}
	return nil, nil, err
}

// Create implements raft.SnapshotStore.
func (s *Snapshots) Create(
	version raft.SnapshotVersion, index, term uint64, members raft.Configuration, membersIndex uint64, _ raft.Transport,
) (raft.SnapshotSink, error) {
	id := s.begin(term, index)
	k := &sink{store: s, id: id, dir: s.dir.sub(id.String() + tmpSuffix), sum: newStateHash()}
	k.meta.SnapshotMeta = raft.SnapshotMeta{
		Version: version, ID: id.String(), Index: index, Term: term,
		Configuration: members, ConfigurationIndex: membersIndex,
	}
	if err := k.open(); err != nil {
		return nil, k.end(err)
	}
	return k, nil
}

// begin names a snapshot. Of two at one index the later must sort last, whatever the clock does: it may hold a state
// that has been reloaded.
func (s *Snapshots) begin(term, index uint64) snapshotID {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastMillis = max(s.lastMillis+1, time.Now().UnixMilli())
	id := snapshotID{term: term, index: index, millis: s.lastMillis}
	s.unfinished[id.String()] = true
	return id
}

func (s *Snapshots) overtaken(id snapshotID) bool {
	return id.before(s.current().id) && !faults.Bug("late-snapshot")
}

// complete makes a snapshot whose files are synced the latest. If only the last sync fails, the snapshot stays where
// it is: it is whole, so a restart may as well find it.
func (s *Snapshots) complete(id snapshotID, meta snapshotMeta) error {
	s.completing.Lock()
	defer s.completing.Unlock()
	if s.overtaken(id) {
		return ErrOvertaken
	}
	if err := s.dir.rename(id.String()+tmpSuffix, id.String()); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.latest = snapshot{id: id, meta: meta, taken: time.Now()}
	s.failures.Last = nil
	return nil
}

// removeObsolete deletes older snapshots, and those that a crash left unfinished. A later call makes up for a failure.
func (s *Snapshots) removeObsolete() {
	err := s.dir.removeIf(func(name string) bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		if stem, temporary := strings.CutSuffix(name, tmpSuffix); temporary {
			return !s.unfinished[stem]
		}
		id, ok := parseSnapshotID(name)
		return ok && id.before(s.latest.id)
	})
	if err != nil {
		s.folder.opts.Logger.Warn("an old snapshot was not deleted", "error", err)
	}
}
