// Package store is a node's data folder: its identity, Raft's log, term and
// vote, and the latest snapshot.
package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/mayfly/mayfly/cluster/internal/faults"
)

const (
	lockName      = "lock"
	identityName  = "node.json"
	logName       = "log.db"
	newLogName    = "log.db.tmp"
	voteName      = "vote.db"
	snapshotsName = "snapshots" // chosen by the Raft library
)

var storeNames = []string{logName, voteName, snapshotsName}

var errChecksum = errors.New("checksum mismatch")

func damaged(name string, cause error) error { return fmt.Errorf("%s is damaged: %w", name, cause) }

// Options say how to open a folder.
type Options struct {
	Dir    string
	NoSync bool
	Logger *slog.Logger
	// KernelBoot identifies this run of the machine.
	KernelBoot func() (string, error)
	// Alone says that the node knows of no other from which it could reload.
	Alone bool
	// A write that takes StallAfter counts as stalled, and at HangAfter the disk as failed.
	StallAfter, HangAfter time.Duration
	// Fatal is told of a failure after which the node must not go on.
	Fatal func(error)
}

// Folder is an open, locked data folder.
//
// Raft either panics at a storage error or carries on as if the disk might
// recover. Neither suits a node that shares its process, so the stores report
// the error to Options.Fatal and end the Raft goroutine that met it.
type Folder struct {
	Log       *Log
	Votes     *Votes
	Snapshots *Snapshots

	opts     Options
	lock     *os.File
	updating sync.Mutex
	identity atomic.Pointer[Identity]
	// writing is when the write to the log that is under way began, or nil.
	writing atomic.Pointer[time.Time]
}

// Open locks and checks a folder, creating it if need be, and counts a boot.
func Open(opts Options) (*Folder, error) {
	f := &Folder{opts: opts}
	if err := f.open(); err != nil {
		_ = f.release() // the first error is the one to report
		return nil, f.wrap(err)
	}
	return f, nil
}

// NewID returns a random name for a member or a cluster.
func NewID() string { return strings.ToLower(rand.Text()[:16]) }

func (f *Folder) path(name string) string { return filepath.Join(f.opts.Dir, name) }
func (f *Folder) wrap(err error) error    { return fmt.Errorf("data folder %s: %w", f.opts.Dir, err) }

func (f *Folder) open() error {
	if err := f.acquire(); err != nil {
		return err
	}
	id, err := readIdentity(f.opts.Dir)
	fresh := errors.Is(err, fs.ErrNotExist)
	if err != nil && !fresh {
		return err
	}
	var kernel string
	if f.opts.NoSync || id.UnsyncedOn != "" {
		kernel, err = f.opts.KernelBoot()
		if err != nil {
			return fmt.Errorf("read the kernel's boot ID: %w", err)
		}
		kernel += faults.Reboot()
	}
	powerCut := id.UnsyncedOn != "" && id.UnsyncedOn != kernel
	if powerCut {
		id, err = f.afterPowerCut(id)
		if err != nil {
			return err
		}
	}
	if err := f.openStores(fresh || powerCut || id.SetAside != ""); err != nil {
		return err
	}
	switch holdsData := f.Log.last() > 0 || f.Snapshots.Latest().Index > 0; {
	case fresh && holdsData:
		return damaged(identityName, errors.New("it is missing, though the folder holds data"))
	case id.SetAside != "" && holdsData:
		return errors.New("'mayfly recover' was interrupted: run it again")
	case fresh:
		id.ID = NewID()
	}
	// An earlier run may have left writes in the page cache.
	if err := f.Log.db.Sync(); err != nil {
		return err
	}
	id.Boot++
	id.UnsyncedOn = ""
	if f.opts.NoSync {
		id.UnsyncedOn = kernel
	}
	f.identity.Store(&id)
	return writeIdentity(f.opts.Dir, id)
}

func (f *Folder) acquire() (err error) {
	if err := os.MkdirAll(f.opts.Dir, 0o700); err != nil {
		return err
	}
	f.lock, err = os.OpenFile(f.path(lockName), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return err
	}
	err = syscall.Flock(int(f.lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return errors.New("locked by another running node")
	}
	return err
}

func (f *Folder) openStores(fresh bool) (err error) {
	// A voter that has forgotten its log or its vote could undo a commit.
	for _, name := range []string{logName, voteName} {
		if info, err := os.Stat(f.path(name)); !fresh && (err != nil || info.Size() == 0) {
			return damaged(name, errors.New("it is missing or empty"))
		}
	}
	f.Votes, err = openVotes(f)
	if err != nil {
		return err
	}
	f.Snapshots, err = openSnapshots(f)
	if err != nil {
		return err
	}
	f.Log, err = openLog(f)
	return err
}

// afterPowerCut gets rid of files that may be corrupt, and returns the identity to go on with.
func (f *Folder) afterPowerCut(id Identity) (Identity, error) {
	switch {
	case id.Cluster == "":
		return id, f.removeStores() // they hold nothing yet
	case id.Removed:
		return id, nil
	case f.opts.Alone:
		return id, errors.New("the machine went down while the log was unsynced, and there is no --join address to reload from: " +
			"run 'mayfly recover' to keep what can be read, give --join if other members are left, or delete the folder to start empty")
	}
	id, err := f.setAside(id)
	if err != nil {
		return id, fmt.Errorf("set aside after a power cut: %w", err)
	}
	f.opts.Logger.Warn("the machine went down while the log was unsynced: starting as a new, empty member", "old_data", f.path(id.SetAside))
	return id, nil
}

func (f *Folder) removeStores() (err error) {
	for _, name := range storeNames {
		err = errors.Join(err, os.RemoveAll(f.path(name)))
	}
	return err
}

// setAside moves a member's files to a subfolder and makes the node a new one.
// The identity is replaced last, so an interrupted move is taken up again.
func (f *Folder) setAside(old Identity) (Identity, error) {
	successor := Identity{ID: NewID(), SetAside: "set-aside-" + old.ID}
	aside := f.path(successor.SetAside)
	if err := os.MkdirAll(aside, 0o700); err != nil {
		return old, err
	}
	for _, name := range storeNames {
		if err := os.Rename(f.path(name), filepath.Join(aside, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return old, err
		}
	}
	if err := writeIdentity(aside, old); err != nil {
		return old, err
	}
	return successor, writeIdentity(f.opts.Dir, successor)
}

// Scratch returns a file with no name, on the folder's disk.
func (f *Folder) Scratch() (*os.File, error) {
	file, err := os.CreateTemp(f.opts.Dir, "scratch-")
	if err != nil {
		return nil, err
	}
	return file, os.Remove(file.Name())
}

// Identity returns what is on disk.
func (f *Folder) Identity() Identity { return *f.identity.Load() }

// Update stores a change durably, if change returns true, and reports whether it did.
func (f *Folder) Update(change func(*Identity) bool) bool {
	f.updating.Lock()
	defer f.updating.Unlock()
	id := f.Identity()
	if !change(&id) {
		return false
	}
	if err := f.write(identityName, func() error { return writeIdentity(f.opts.Dir, id) }); err != nil {
		f.fail(err)
		return false
	}
	f.identity.Store(&id)
	return true
}

// Close syncs the log, marks the shutdown as clean and unlocks the folder.
func (f *Folder) Close() error {
	_ = f.Log.AwaitWritten(context.Background(), math.MaxUint64) // a failure has been reported as fatal
	var err error
	if id := f.Identity(); id.UnsyncedOn != "" {
		err = f.Log.db.Sync()
		if err == nil {
			id.UnsyncedOn = ""
			err = writeIdentity(f.opts.Dir, id)
		}
	}
	err = errors.Join(err, f.release())
	if err != nil {
		return f.wrap(err)
	}
	return nil
}

func (f *Folder) release() (err error) {
	if f.Log != nil {
		err = f.Log.db.Close()
	}
	if f.Votes != nil {
		err = errors.Join(err, f.Votes.db.Close())
	}
	if f.lock != nil {
		err = errors.Join(err, f.lock.Close())
	}
	return err
}

// fail reports a failure that the node cannot outlive.
func (f *Folder) fail(err error) { f.opts.Fatal(f.wrap(err)) }

// halt reports a failure and ends the calling goroutine.
func (f *Folder) halt(err error) {
	f.fail(err)
	runtime.Goexit()
}

// Stalled reports whether a write to the log is taking so long that the disk may have hung.
func (f *Folder) Stalled() bool {
	began := f.writing.Load()
	return began != nil && time.Since(*began) > f.opts.StallAfter
}

// write runs one write to a file under a watchdog.
func (f *Folder) write(name string, do func() error) error {
	if name == logName {
		f.writing.Store(new(time.Now()))
		defer f.writing.Store(nil)
	}
	var finished atomic.Bool
	defer finished.Store(true)
	watchdog := time.AfterFunc(f.opts.HangAfter, func() {
		// If it was the whole process that stood still, the write now gets time to finish.
		time.Sleep(f.opts.StallAfter)
		if !finished.Load() {
			f.fail(fmt.Errorf("a write to %s has hung for over %v", name, f.opts.HangAfter))
		}
	})
	defer watchdog.Stop()
	err := faults.Disk()
	if err == nil {
		err = guarded(do)
	}
	if err != nil {
		return fmt.Errorf("write %s: %w", name, err)
	}
	return nil
}

// guarded turns the panics and memory faults that a damaged Bolt file causes into errors.
func guarded(do func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	return do()
}
