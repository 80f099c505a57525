package disk

import (
	"errors"
	"io/fs"
	"syscall"
)

// Sync leaves out the file's times. So bytes that overwrite others cost no commit of the file system's journal.
func (f dataFile) Sync() error {
	raw, err := f.SyscallConn()
	if err != nil {
		return err
	}
	var failure error = syscall.EINTR
	for err == nil && errors.Is(failure, syscall.EINTR) {
		err = raw.Control(func(fd uintptr) { failure = syscall.Fdatasync(int(fd)) })
	}
	if err == nil && failure != nil {
		return &fs.PathError{Op: "sync", Path: f.Name(), Err: failure}
	}
	return err
}
