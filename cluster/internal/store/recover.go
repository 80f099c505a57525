package store

import (
	"errors"
	"io"
	"log/slog"
	"time"

	"github.com/hashicorp/raft"

	"github.com/mayfly/mayfly/cluster/disk"
)

// ErrDiverged refuses to make a state that is known to be wrong the state of a whole cluster.
var ErrDiverged = errors.New("an audit found that this node's state differs from the majority's")

// Recovery says what to recover, and how.
type Recovery struct {
	Dir string
	// Disk is the machine's own if it is nil.
	Disk disk.Disk
	// Skip lists the entries whose commands are to be left out.
	Skip           []uint64
	AcceptDiverged bool
}

// Examine reads what Recover would keep, and changes none of it.
func Examine(r Recovery) (Salvage, error) {
	return withStopped(r, func(f *Folder, id Identity) (Salvage, error) { return f.salvage(id, r.Skip, nil) })
}

// Recover makes a stopped node the only voter of a new cluster that starts from its log. The cluster's ID is new, so
// members of the old one can never take part again. The old files are left in a subfolder. No entry is applied, and
// if it is interrupted it can be run again.
func Recover(r Recovery, address func(id string) raft.ServerAddress) (Salvage, error) {
	return withStopped(r, func(f *Folder, id Identity) (Salvage, error) {
		// A trial run first, so that files which cannot be used are left where they are.
		s, err := f.salvage(id, r.Skip, nil)
		if err == nil && s.Diverged && !r.AcceptDiverged {
			err = ErrDiverged
		}
		if err == nil && id.SetAside == "" {
			id, err = f.setAside(id)
		}
		if err != nil {
			return s, err
		}
		s, err = f.rebuild(id, r.Skip, raft.Server{ID: raft.ServerID(id.ID), Address: address(id.ID)})
		if err != nil {
			return s, err
		}
		return s, writeIdentity(f.dir, Identity{ID: id.ID, Boot: id.Boot, Cluster: NewID(), Shard: id.Shard})
	})
}

func withStopped(r Recovery, do func(*Folder, Identity) (Salvage, error)) (s Salvage, err error) {
	f := newFolder(Options{
		Disk: r.Disk, Dir: r.Dir, Logger: slog.New(slog.DiscardHandler), HangAfter: time.Hour, Fatal: func(error) {},
		NoSync: true, // one sync at the end will do
	})
	defer func() {
		err = errors.Join(err, f.release())
		if err != nil {
			err = f.wrap(err)
		}
	}()
	// Checked first, since locking would create the folder.
	if _, err := f.dir.disk.Stat(f.dir.join(identityName)); err != nil {
		return s, err
	}
	if err := f.acquire(); err != nil {
		return s, err
	}
	id, err := readIdentity(f.dir)
	if err != nil {
		return s, err
	}
	if id.Cluster == "" && id.SetAside == "" {
		return s, errors.New("the node has never been in a cluster, and holds no data")
	}
	return do(f, id)
}

// rebuild fills the folder from the files that were set aside, and ends its log with a configuration of one voter,
// which that voter can commit alone.
func (f *Folder) rebuild(id Identity, skip []uint64, self raft.Server) (s Salvage, err error) {
	if err := errors.Join(f.removeStores(), f.removeLeftovers()); err != nil {
		return s, err
	}
	if err := f.openStores(true, true); err != nil {
		return s, err
	}
	if err := f.copySnapshot(f.dir.sub(id.SetAside).sub(snapshotsName)); err != nil {
		return s, err
	}
	add := func(entry *raft.Log) error { return f.Log.append([]*raft.Log{entry}) }
	s, err = f.salvage(id, skip, add)
	if err != nil {
		return s, err
	}
	alone := raft.EncodeConfiguration(raft.Configuration{Servers: []raft.Server{self}})
	err = add(&raft.Log{Index: s.Index + 1, Term: s.Term + 1, Type: raft.LogConfiguration, Data: alone})
	return s, errors.Join(err, f.Votes.raiseTerm(s.Term+1), f.Log.file.Sync())
}

func (f *Folder) copySnapshot(from directory) error {
	old, err := findSnapshot(from)
	if err != nil || old.id.index == 0 {
		return err
	}
	state, err := old.openState(from)
	if err != nil {
		return err
	}
	defer func() { _ = state.Close() }() // nothing was written
	meta := old.meta
	to, err := f.Snapshots.Create(meta.Version, meta.Index, meta.Term, meta.Configuration, meta.ConfigurationIndex, nil)
	if err != nil {
		return err
	}
	if _, err := io.Copy(to, state); err != nil {
		return errors.Join(err, to.Cancel())
	}
	return to.Close()
}
