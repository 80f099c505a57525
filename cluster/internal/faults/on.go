//go:build faults

package faults

import (
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"
)

var (
	clockFile = os.Getenv("MAYFLY_FAULT_CLOCK")
	diskFile  = os.Getenv("MAYFLY_FAULT_DISK")
	noDedup   = os.Getenv("MAYFLY_FAULT_NO_DEDUP") == "1"
	bug       = os.Getenv("MAYFLY_FAULT_BUG")
	haste, _  = strconv.Atoi(os.Getenv("MAYFLY_FAULT_HASTE"))
)

// order returns what a test has written to a file. No file means no fault.
func order(path string) string {
	text, _ := os.ReadFile(path)
	return strings.TrimSpace(string(text))
}

// WallClock is off by the duration in the file that MAYFLY_FAULT_CLOCK names.
func WallClock() time.Time {
	offset, _ := time.ParseDuration(order(clockFile))
	return time.Now().Add(offset)
}

// NoDedup reports whether MAYFLY_FAULT_NO_DEDUP is 1.
func NoDedup() bool { return noDedup }

// Disk does what the file that MAYFLY_FAULT_DISK names says: full, fail or hang.
func Disk() error {
	for diskFile != "" {
		switch order(diskFile) {
		case "full":
			return syscall.ENOSPC
		case "fail":
			return syscall.EIO
		case "hang":
			time.Sleep(10 * time.Millisecond)
		default:
			return nil
		}
	}
	return nil
}

// Hasten divides the wait by MAYFLY_FAULT_HASTE.
func Hasten(wait time.Duration) time.Duration { return wait / time.Duration(max(haste, 1)) }

// HastenDisk is Hasten on a node whose disk is under test. Others keep their
// patience, since a busy machine's disk can be slow.
func HastenDisk(wait time.Duration) time.Duration {
	if diskFile == "" {
		return wait
	}
	return Hasten(wait)
}

// Reboot returns MAYFLY_FAULT_REBOOT. A new value passes for a restart of the machine.
func Reboot() string { return os.Getenv("MAYFLY_FAULT_REBOOT") }

// Bug reports whether MAYFLY_FAULT_BUG names this bug.
func Bug(name string) bool { return name == bug }
