package store

import (
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/mayfly/mayfly/cluster/internal/faults"
)

// descriptorPause separates attempts to open a file while the process has no descriptor to spare.
const descriptorPause = 20 * time.Millisecond

var errChecksum = errors.New("checksum mismatch")

func damaged(name string, cause error) error { return fmt.Errorf("%s is damaged: %w", name, cause) }

// unreadable is damaged, unless the cause says nothing about the file's contents.
func unreadable(name string, cause error) error {
	if errors.Is(cause, syscall.EACCES) || outOfDescriptors(cause) {
		return cause
	}
	return damaged(name, cause)
}

// fail reports a failure that the node cannot outlive.
func (f *Folder) fail(err error) { f.opts.Fatal(f.wrap(err)) }

// halt reports a failure and ends the calling goroutine.
//
// Raft either panics at a storage error or carries on as if the disk might recover. Neither suits a node that shares
// its process, so Raft is never given one.
func (f *Folder) halt(err error) {
	f.fail(err)
	runtime.Goexit()
}

func outOfDescriptors(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
}

// awaitDescriptor repeats a step for as long as it fails for lack of a file descriptor and the node runs. Connections
// can use them all up, which says nothing about the disk. The vote and the log's tail stay open.
func (f *Folder) awaitDescriptor(name string, step func() error) error {
	err := step()
	if outOfDescriptors(err) {
		f.opts.Logger.Warn("out of file descriptors: waiting for one", "file", name)
	}
	for outOfDescriptors(err) {
		select {
		case <-f.opts.Stopping:
			return err
		case <-time.After(descriptorPause):
		}
		err = step()
	}
	return err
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
