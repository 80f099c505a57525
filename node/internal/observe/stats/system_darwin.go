package stats

import "golang.org/x/sys/unix"

// SystemMemory is the machine's memory in bytes, or zero if it is not known.
func SystemMemory() int64 {
	bytes, _ := unix.SysctlUint64("hw.memsize") // zero with an error
	return int64(bytes)
}
