package stats

import "syscall"

// SystemMemory is the machine's memory in bytes, or zero if it is not known.
func SystemMemory() int64 {
	var info syscall.Sysinfo_t
	if syscall.Sysinfo(&info) != nil {
		return 0
	}
	return int64(info.Totalram) * int64(info.Unit)
}
