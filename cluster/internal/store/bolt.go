package store

import (
	"errors"
	"os"
	"time"

	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
)

// currentTermKey is where Raft keeps its term.
var currentTermKey = []byte("CurrentTerm")

func (f *Folder) bolt(name string, noSync, readOnly bool) (*raftboltdb.BoltStore, error) {
	return raftboltdb.New(raftboltdb.Options{
		Path:                    f.path(name),
		NoSync:                  noSync,
		MsgpackUseNewTimeFormat: true,
		BoltOptions: &bbolt.Options{
			ReadOnly: readOnly,
			// Without a timeout, a locked file blocks for ever.
			Timeout: time.Second,
			// Otherwise each commit rewrites a free list that compaction makes long.
			NoFreelistSync: true,
			FreelistType:   bbolt.FreelistMapType,
		},
	})
}

// readBolt lends out a read-only handle on a file that may be damaged.
func (f *Folder) readBolt(name string, read func(*raftboltdb.BoltStore) error) error {
	return guarded(func() error {
		db, err := f.bolt(name, false, true)
		if err != nil {
			return err
		}
		defer func() { _ = db.Close() }() // nothing was written
		return read(db)
	})
}

// openBolt opens one Bolt file. If the file exists, check reads it first through
// a read-only handle: opening for writing walks every page on a goroutine of
// Bolt's own, where a panic at a damaged page could not be caught.
func (f *Folder) openBolt(name string, noSync bool, check func(*raftboltdb.BoltStore) error) (db *raftboltdb.BoltStore, err error) {
	if info, err := os.Stat(f.path(name)); err == nil && info.Size() > 0 {
		err := f.readBolt(name, check)
		if errors.Is(err, os.ErrPermission) {
			return nil, err
		}
		if err != nil {
			return nil, damaged(name, err)
		}
	}
	err = guarded(func() (err error) {
		db, err = f.bolt(name, noSync, false)
		return err
	})
	return db, err
}

// Votes holds Raft's term and vote. It is a file of its own so that it is
// synced even when the log is not.
type Votes struct {
	folder *Folder
	db     *raftboltdb.BoltStore
}

func openVotes(f *Folder) (*Votes, error) {
	db, err := f.openBolt(voteName, false, func(db *raftboltdb.BoltStore) error {
		if _, err := db.GetUint64(currentTermKey); !errors.Is(err, raftboltdb.ErrKeyNotFound) {
			return err
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return &Votes{folder: f, db: db}, nil
}

// Get implements raft.StableStore.
func (v *Votes) Get(key []byte) ([]byte, error) { return v.db.Get(key) }

// GetUint64 implements raft.StableStore.
func (v *Votes) GetUint64(key []byte) (uint64, error) { return v.db.GetUint64(key) }

// Set implements raft.StableStore.
func (v *Votes) Set(key, value []byte) error {
	return v.store(func() error { return v.db.Set(key, value) })
}

// SetUint64 implements raft.StableStore.
func (v *Votes) SetUint64(key []byte, value uint64) error {
	return v.store(func() error { return v.db.SetUint64(key, value) })
}

func (v *Votes) store(do func() error) error {
	if err := v.folder.write(voteName, do); err != nil {
		v.folder.halt(err)
	}
	return nil
}
