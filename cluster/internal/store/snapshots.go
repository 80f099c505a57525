package store

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/mayfly/mayfly/cluster/internal/liblog"
)

// Mark describes a snapshot. Its Index is zero if there is none.
type Mark struct {
	Index, Term uint64
	Size        int64
	Taken       time.Time
}

// Snapshots is Raft's file store, holding one snapshot. An older one would be
// of no use, because the log does not reach back to it.
type Snapshots struct {
	folder *Folder
	files  *raft.FileSnapshotStore

	mu     sync.Mutex
	latest Mark
}

func openSnapshots(f *Folder) (*Snapshots, error) {
	// Made here because the library would make it readable by everyone.
	dir := f.path(snapshotsName)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	files, err := raft.NewFileSnapshotStoreWithLogger(f.opts.Dir, 1, liblog.Raft(f.opts.Logger))
	if err != nil {
		return nil, err
	}
	s := &Snapshots{folder: f, files: files}
	found, err := files.List()
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		switch name := entry.Name(); {
		case strings.HasSuffix(name, ".tmp"):
			// Left by a crash; the library never removes these.
			if err := os.RemoveAll(filepath.Join(dir, name)); err != nil {
				return nil, err
			}
		case !entry.IsDir():
		case len(found) == 0:
			// The library passes over a snapshot whose description it cannot read.
			return nil, damaged("snapshot "+name, errors.New("its meta.json is unreadable"))
		case name == found[0].ID:
			if !strings.HasPrefix(name, fmt.Sprintf("%d-%d-", found[0].Term, found[0].Index)) {
				return nil, damaged("snapshot "+name, errors.New("its meta.json describes another snapshot"))
			}
			info, err := entry.Info()
			if err != nil {
				return nil, err
			}
			s.latest = Mark{Index: found[0].Index, Term: found[0].Term, Size: found[0].Size, Taken: info.ModTime()}
		}
	}
	if len(found) > 0 && s.latest.Index == 0 {
		return nil, damaged(snapshotsName, errors.New("a meta.json describes another snapshot"))
	}
	return s, nil
}

// Latest describes the newest complete snapshot.
func (s *Snapshots) Latest() Mark {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.latest
}

// List implements raft.SnapshotStore.
func (s *Snapshots) List() ([]*raft.SnapshotMeta, error) { return s.files.List() }

// Open implements raft.SnapshotStore.
func (s *Snapshots) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	meta, data, err := s.files.Open(id)
	if err != nil {
		// A snapshot that is gone altogether has just been replaced by a newer one.
		newest, _ := s.files.List()
		if replaced := errors.Is(err, fs.ErrNotExist) && len(newest) > 0 && newest[0].ID != id; !replaced {
			s.folder.fail(damaged("snapshot "+id, err))
		}
	}
	return meta, data, err
}

// Create implements raft.SnapshotStore.
func (s *Snapshots) Create(version raft.SnapshotVersion, index, term uint64, conf raft.Configuration, confIndex uint64, trans raft.Transport) (raft.SnapshotSink, error) {
	file, err := s.files.Create(version, index, term, conf, confIndex, trans)
	if err != nil {
		return nil, s.failed(err)
	}
	return &sink{SnapshotSink: file, store: s, mark: Mark{Index: index, Term: term}}, nil
}

// failed stops a node that cannot save snapshots: its log would grow without end.
func (s *Snapshots) failed(err error) error {
	if err != nil {
		s.folder.fail(fmt.Errorf("write a snapshot: %w", err))
	}
	return err
}

type sink struct {
	raft.SnapshotSink
	store    *Snapshots
	mark     Mark
	unsynced int
}

// syncBytes is how much of a snapshot is synced at a time. All of it at the end
// would hold up the log's own syncs for as long as the disk takes.
const syncBytes = 4 << 20

func (k *sink) Write(p []byte) (int, error) {
	n, err := k.SnapshotSink.Write(p)
	k.mark.Size += int64(n)
	k.unsynced += n
	if k.unsynced >= syncBytes && err == nil {
		k.unsynced, err = 0, k.sync()
	}
	return n, k.store.failed(err)
}

// sync opens the file a second time, because the library keeps its handle to itself.
func (k *sink) sync() error {
	file, err := os.Open(filepath.Join(k.store.folder.path(snapshotsName), k.ID()+".tmp", "state.bin"))
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

func (k *sink) Close() error {
	if err := k.SnapshotSink.Close(); err != nil {
		return k.store.failed(err)
	}
	k.mark.Taken = time.Now()
	k.store.mu.Lock()
	defer k.store.mu.Unlock()
	if k.mark.Index >= k.store.latest.Index {
		k.store.latest = k.mark
	}
	return nil
}
