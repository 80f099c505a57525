package store

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/mayfly/mayfly/cluster/internal/format"
)

// Salvage is what can be read of a stopped member's files.
type Salvage struct {
	// Dir holds the files.
	Dir string
	// Index and Term are those of the last entry.
	Index, Term uint64
	// Written is the time of the last command, or of the snapshot if none follows it.
	Written time.Time
	Members raft.Configuration
	// Damage is what cut the log short, if anything did.
	Damage error
	// Diverged is the member's mark of that name.
	Diverged bool
	// Interrupted is as in Replay.
	Interrupted uint64
	Skipped     []Skipped
}

// salvage checks the snapshot, and passes the entries after it to keep, if that is not nil, as far as they are
// undamaged. The files are the member's own, or those of its predecessor if it has one set aside.
func (f *Folder) salvage(id Identity, skip []uint64, keep func(*raft.Log) error) (s Salvage, err error) {
	home := f.dir
	if id.SetAside != "" {
		home = f.dir.sub(id.SetAside)
		// The files are of use without it, so it is no error if it cannot be read.
		old, _ := readIdentity(home)
		id.Diverged = old.Diverged
	}
	s = Salvage{Dir: home.path, Diverged: id.Diverged, Interrupted: readInterrupted(f.dir)}
	if err := s.readSnapshot(f.holding(id, snapshotsName).sub(snapshotsName)); err != nil {
		return s, err
	}
	covered := s.Index
	logHome := f.holding(id, boltLogName)
	if !logHome.hasBoltLog() {
		logHome = f.holding(id, logName)
	}
	if err := s.readLog(logHome, skip, keep); err != nil {
		return s, err
	}
	if s.Index == 0 {
		cause := cmp.Or(s.Damage, errors.New("it is empty"))
		return s, fmt.Errorf("there is no snapshot, and nothing in the log can be read: %w", cause)
	}
	for _, index := range skip {
		switch {
		case index <= covered:
			return s, fmt.Errorf("cannot skip entry %d: the log to replay starts at entry %d", index, covered+1)
		case index > s.Index:
			return s, fmt.Errorf("cannot skip entry %d: the log ends at entry %d", index, s.Index)
		}
	}
	return s, nil
}

// holding returns the directory in which salvage finds the store of that name.
func (f *Folder) holding(id Identity, name string) directory {
	switch {
	case f.movedAside(id, name):
		return f.dir.sub(asideName(id))
	case id.SetAside != "":
		return f.dir.sub(id.SetAside)
	}
	return f.dir
}

func (s *Salvage) readSnapshot(dir directory) error {
	found, err := findSnapshot(dir)
	if err != nil || found.id.index == 0 {
		return err
	}
	state, err := found.openState(dir)
	if err == nil {
		err = errors.Join(format.CheckSnapshot(state), state.Close())
	}
	if err != nil {
		return unreadable("snapshot "+found.meta.ID, err)
	}
	s.Index, s.Term, s.Members, s.Written = found.meta.Index, found.meta.Term, found.meta.Configuration, found.taken
	return nil
}

// readLog notes damage to the log in s. Its error is that of an entry that could not be skipped or kept.
func (s *Salvage) readLog(dir directory, skip []uint64, keep func(*raft.Log) error) (failure error) {
	s.Damage = dir.readLogFile(func(log logFile) error {
		_, last, err := log.bounds()
		if err != nil {
			return err
		}
		for failure == nil && s.Index < last {
			entry := new(raft.Log)
			err := log.read(s.Index+1, entry)
			// An earlier term after a later one is a tail that a snapshot has overtaken.
			if err != nil || entry.Term < s.Term {
				return err
			}
			s.note(entry)
			if slices.Contains(skip, entry.Index) {
				failure = s.skip(log, entry)
			}
			if failure == nil && keep != nil {
				failure = keep(entry)
			}
		}
		return nil
	})
	if s.Damage != nil {
		return failure
	}
	name, doubt, err := dir.logInDoubt()
	if doubt {
		s.Damage = damaged(name, errWriteInDoubt)
	}
	return cmp.Or(failure, err)
}

func (s *Salvage) note(entry *raft.Log) {
	s.Index, s.Term = entry.Index, entry.Term
	var envelope format.Entry
	if entry.Type == raft.LogConfiguration {
		s.Members = raft.DecodeConfiguration(entry.Data)
	} else if envelope.Decode(entry.Data) == nil {
		s.Written = time.UnixMilli(envelope.Stamp)
	}
}
