package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"math"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/mayfly/mayfly/cluster/disk"
	"github.com/mayfly/mayfly/cluster/internal/faults"
	"github.com/mayfly/mayfly/cluster/internal/wait"
)

const (
	lockName      = "lock"
	identityName  = "node.json"
	logName       = "log"
	voteName      = "vote.db"
	snapshotsName = "snapshots"
	scratchPrefix = "scratch-"
	// tmpSuffix marks what is not yet whole, and can be deleted after a crash.
	tmpSuffix = ".tmp"
)

// storeNames are the files that hold Raft's state.
var storeNames = []string{logName, boltLogName, voteName, snapshotsName}

// Options say how to open a folder.
type Options struct {
	// Disk is the machine's own if it is nil.
	Disk   disk.Disk
	Dir    string
	NoSync bool
	Logger *slog.Logger
	// Alone says that the node knows of no other from which it could reload.
	Alone bool
	// Rejoin makes a member that an operator has removed start as a new one.
	Rejoin bool
	// A write that takes StallAfter counts as stalled, and at HangAfter the disk as failed.
	StallAfter, HangAfter time.Duration
	// Fatal is told of a failure after which the node must not go on.
	Fatal func(error)
	// SnapshotFailed, if it is not nil, is called when a snapshot could not be written. It must not block.
	SnapshotFailed func()
	// Stopping is closed when the node stops, which ends any wait for a file descriptor.
	Stopping <-chan struct{}
}

// Folder is an open, locked data folder.
type Folder struct {
	Log       *Log
	Votes     *Votes
	Snapshots *Snapshots
	Replay    *Replay

	opts Options
	dir  directory
	lock io.Closer

	updating wait.RWMutex // held across a change of the identity
	identity atomic.Pointer[Identity]
	// writing is when the write to the log that is under way began, or nil.
	writing   atomic.Pointer[time.Time]
	scratches atomic.Uint64
}

func newFolder(opts Options) *Folder {
	if opts.Disk == nil {
		opts.Disk = disk.OS{}
	}
	return &Folder{opts: opts, dir: directory{opts.Disk, opts.Dir}}
}

// Open locks and checks a folder, creating it if need be, and counts a boot.
func Open(opts Options) (*Folder, error) {
	f := newFolder(opts)
	if err := f.open(); err != nil {
		_ = f.release() // the first error is the one to report
		return nil, f.wrap(err)
	}
	return f, nil
}

func (f *Folder) wrap(err error) error { return fmt.Errorf("data folder %s: %w", f.opts.Dir, err) }

func (f *Folder) open() error {
	if err := f.acquire(); err != nil {
		return err
	}
	id, err := readIdentity(f.dir)
	fresh := errors.Is(err, fs.ErrNotExist)
	if fresh {
		id.ID = NewID()
		// Without this, a power cut could take the whole folder away, votes and all.
		err = f.dir.syncAncestors()
	}
	if err != nil {
		return err
	}
	boot, err := f.bootID(id)
	if err != nil {
		return err
	}
	if !fresh {
		id, err = f.leaveIfUnreliable(id, boot)
	}
	if err != nil {
		return err
	}
	if id.LevelTwo && f.dir.lacks(logName) && !f.dir.hasBoltLog() {
		return damaged(logName, errors.New("it is missing"))
	}
	if err := f.removeLeftovers(); err != nil {
		return err
	}
	if err := f.openStores(id.Cluster == "", id.VotesDoubled); err != nil {
		return err
	}
	if err := f.checkStores(id, fresh); err != nil {
		return err
	}
	// An earlier run may have left writes in the page cache.
	if err := f.Log.file.Sync(); err != nil {
		return err
	}
	f.Replay = openReplay(f)
	id.Boot++
	id.VotesDoubled = true
	id.UnsyncedOn = ""
	if f.opts.NoSync {
		id.UnsyncedOn = boot
	}
	f.identity.Store(&id)
	return writeIdentity(f.dir, id)
}

func (f *Folder) acquire() (err error) {
	if err := f.dir.create(); err != nil {
		return err
	}
	f.lock, err = f.dir.disk.Lock(f.dir.join(lockName))
	return err
}

// bootID is empty if the log neither was nor will be unsynced.
func (f *Folder) bootID(id Identity) (string, error) {
	if !f.opts.NoSync && id.UnsyncedOn == "" {
		return "", nil
	}
	boot, err := f.dir.disk.BootID()
	if err != nil {
		return "", fmt.Errorf("read the kernel's boot ID: %w", err)
	}
	return boot + faults.Reboot(), nil
}

// removeLeftovers deletes what a crash left half written.
func (f *Folder) removeLeftovers() error {
	return f.dir.removeIf(func(name string) bool {
		ours := name == boltLogName+tmpSuffix || name == voteName+tmpSuffix || name == evidencePrefix+tmpSuffix
		unfinishedCopy := name == logName && f.dir.hasBoltLog()
		return ours || unfinishedCopy || strings.HasPrefix(name, scratchPrefix)
	})
}

// openStores creates those that are missing only if it may: a voter without its log or its vote could undo a commit.
func (f *Folder) openStores(mayCreate, votesDoubled bool) (err error) {
	if err := f.requireLog(mayCreate); err != nil {
		return err
	}
	if err := f.requireDatabase(voteName, mayCreate); err != nil {
		return err
	}
	f.Votes, err = openVotes(f, votesDoubled)
	if err != nil {
		return err
	}
	f.Snapshots, err = openSnapshots(f)
	if err != nil {
		return err
	}
	// What a killed run had renamed must be there for good before anything rests on it.
	if err := errors.Join(f.Snapshots.dir.sync(), f.dir.sync()); err != nil {
		return err
	}
	f.Snapshots.removeObsolete()
	f.Log, err = openLog(f)
	return err
}

// checkStores checks that the files belong together.
func (f *Folder) checkStores(id Identity, fresh bool) error {
	term := max(f.Log.termAtOpen, f.Snapshots.Latest().Term)
	switch {
	case fresh && f.holdsData():
		return damaged(identityName, errors.New("it is missing, though the folder holds data"))
	case id.SetAside != "" && f.holdsData():
		return errors.New("'mayfly recover' was interrupted: run it again")
	case id.Cluster != "" && f.Votes.term < term:
		return damaged(voteName, fmt.Errorf("it is at term %d, and the log at term %d", f.Votes.term, term))
	}
	return nil
}

func (f *Folder) holdsData() bool { return f.Log.last() > 0 || f.Snapshots.Latest().Index > 0 }

// Bootstrap gives a founder that holds nothing its first entry. It must run before Raft starts.
//
// Raft's own bootstrap writes the term and then the entry, and refuses to run again after a crash between the two.
// Adding the entry is safe in any term, because every log in the cluster starts with the same one.
func (f *Folder) Bootstrap(founders raft.Configuration) error {
	if f.holdsData() || faults.Bug("half-bootstrap") && f.Votes.term > 0 {
		return nil
	}
	err := f.Votes.raiseTerm(1)
	if err == nil {
		first := &raft.Log{Index: 1, Term: 1, Type: raft.LogConfiguration, Data: raft.EncodeConfiguration(founders)}
		err = f.Log.append([]*raft.Log{first})
	}
	if err != nil {
		return f.wrap(err)
	}
	return nil
}

// Scratch returns a file with no name, on the folder's disk.
func (f *Folder) Scratch() (disk.File, error) {
	path := f.dir.join(fmt.Sprint(scratchPrefix, f.scratches.Add(1)))
	file, err := f.dir.disk.Create(path)
	if err != nil {
		return nil, err
	}
	if err := f.dir.disk.RemoveAll(path); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// Close syncs the log, marks the shutdown as clean and unlocks the folder.
func (f *Folder) Close() error {
	_ = f.Log.AwaitWritten(context.Background(), math.MaxUint64) // a failure has been reported as fatal
	// These come first, because they free descriptors for the identity.
	f.Replay.close()
	err := f.Votes.db.Close()
	if id := f.Identity(); id.UnsyncedOn != "" && err == nil {
		id.UnsyncedOn = ""
		err = f.Log.file.Sync()
		if err == nil {
			err = writeIdentity(f.dir, id)
		}
	}
	err = errors.Join(err, f.Log.file.Close(), f.lock.Close())
	if err != nil {
		return f.wrap(err)
	}
	return nil
}

// release closes whatever is open, and writes nothing.
func (f *Folder) release() (err error) {
	f.Replay.close()
	if f.Log != nil {
		err = f.Log.file.Close()
	}
	if f.Votes != nil {
		err = errors.Join(err, f.Votes.db.Close())
	}
	if f.lock != nil {
		err = errors.Join(err, f.lock.Close())
	}
	return err
}
