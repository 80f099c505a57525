package store

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"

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
}

// Examine reads what Recover would keep, and changes none of it.
func Examine(dir string) (Salvage, error) {
	return withStopped(dir, func(f *Folder, id Identity) (Salvage, error) {
		return salvage(f.path(id.SetAside), func(*raft.Log) error { return nil })
	})
}

// Recover makes a stopped node the only voter of a new cluster that starts from
// its log. The cluster's ID is new, so members of the old one can never take
// part again. The old files are left in a subfolder.
func Recover(dir string, address func(id string) raft.ServerAddress) (Salvage, error) {
	return withStopped(dir, func(f *Folder, id Identity) (s Salvage, err error) {
		if id.SetAside == "" {
			// Files that cannot be used are left where they are.
			s, err = salvage(dir, func(*raft.Log) error { return nil })
			if err != nil {
				return s, err
			}
			id, err = f.setAside(id)
			if err != nil {
				return s, err
			}
		}
		self := raft.Server{ID: raft.ServerID(id.ID), Address: address(id.ID)}
		s, err = f.rebuild(f.path(id.SetAside), self)
		if err != nil {
			return s, err
		}
		return s, writeIdentity(dir, Identity{ID: id.ID, Boot: id.Boot, Cluster: NewID()})
	})
}

func offline(dir string) *Folder {
	return &Folder{opts: Options{Dir: dir, Logger: slog.New(slog.DiscardHandler), HangAfter: time.Hour, Fatal: func(error) {}}}
}

func withStopped(dir string, do func(*Folder, Identity) (Salvage, error)) (s Salvage, err error) {
	f := offline(dir)
	defer func() {
		err = errors.Join(err, f.release())
		if err != nil {
			err = f.wrap(err)
		}
	}()
	// Checked first, since locking would create the folder.
	if _, err := os.Stat(f.path(identityName)); err != nil {
		return s, err
	}
	if err := f.acquire(); err != nil {
		return s, err
	}
	id, err := readIdentity(dir)
	if err != nil {
		return s, err
	}
	if id.Cluster == "" && id.SetAside == "" {
		return s, errors.New("the node has never been in a cluster, and holds no data")
	}
	return do(f, id)
}

// salvage checks the snapshot in dir and passes on the entries after it, as far as they are sound.
func salvage(dir string, keep func(*raft.Log) error) (Salvage, error) {
	s, f := Salvage{Dir: dir}, offline(dir)
	if err := s.readSnapshot(f); err != nil {
		return s, err
	}
	var keepErr error
	s.Damage = f.readBolt(logName, func(store *raftboltdb.BoltStore) error {
		db := logFile{store}
		last, err := db.lastIndex()
		for err == nil && keepErr == nil && s.Index < last {
			entry := new(raft.Log)
			// An earlier term after a later one is a tail that a snapshot has overtaken.
			err = db.read(s.Index+1, entry)
			if err != nil || entry.Term < s.Term {
				break
			}
			s.note(entry)
			keepErr = keep(entry)
		}
		return err
	})
	if s.Index == 0 {
		return s, fmt.Errorf("there is no snapshot, and nothing in %s can be read: %w", logName, cmp.Or(s.Damage, errors.New("it is empty")))
	}
	return s, keepErr
}

func (s *Salvage) readSnapshot(f *Folder) error {
	snapshots, err := openSnapshots(f)
	if err != nil {
		return err
	}
	found, err := snapshots.List()
	if err != nil || len(found) == 0 {
		return err
	}
	meta, data, err := snapshots.Open(found[0].ID)
	if err == nil {
		err = errors.Join(format.CheckSnapshot(data), data.Close())
	}
	if err != nil {
		return damaged("snapshot "+found[0].ID, err)
	}
	s.Index, s.Term, s.Members, s.Written = meta.Index, meta.Term, meta.Configuration, snapshots.Latest().Taken
	return nil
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

// rebuild fills the folder from the files in another, and ends its log with a
// configuration of one voter, which that voter can commit alone.
func (f *Folder) rebuild(from string, self raft.Server) (s Salvage, err error) {
	if err := f.removeStores(); err != nil {
		return s, err
	}
	if err := copySynced(f.path(snapshotsName), filepath.Join(from, snapshotsName)); err != nil {
		return s, err
	}
	f.opts.NoSync = true // one sync at the end will do
	if err := f.openStores(true); err != nil {
		return s, err
	}
	add := func(entry *raft.Log) error { return f.Log.append([]*raft.Log{entry}) }
	s, err = salvage(from, add)
	if err != nil {
		return s, err
	}
	alone := raft.EncodeConfiguration(raft.Configuration{Servers: []raft.Server{self}})
	if err := add(&raft.Log{Index: s.Index + 1, Term: s.Term + 1, Type: raft.LogConfiguration, Data: alone}); err != nil {
		return s, err
	}
	return s, errors.Join(f.Votes.db.SetUint64(currentTermKey, s.Term+1), f.Log.db.Sync())
}

func copySynced(to, from string) error {
	if err := errors.Join(os.MkdirAll(to, 0o700), os.CopyFS(to, os.DirFS(from))); err != nil {
		return err
	}
	return filepath.WalkDir(to, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return syncPath(path)
	})
}
