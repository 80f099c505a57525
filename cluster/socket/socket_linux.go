package socket

import (
	"syscall"
	"unsafe"
)

// The calls are raw. Otherwise Go's scheduler takes one that lasts a few tens of
// microseconds to have blocked, and wakes another thread in its place.

func sysRead(fd uintptr, p []byte) (int, error)  { return transfer(syscall.SYS_READ, fd, p) }
func sysWrite(fd uintptr, p []byte) (int, error) { return transfer(syscall.SYS_WRITE, fd, p) }

func transfer(call, fd uintptr, p []byte) (int, error) {
	n, _, errno := syscall.RawSyscall(call, fd, uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)))
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}
