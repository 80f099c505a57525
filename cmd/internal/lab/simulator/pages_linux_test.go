package simulator

import (
	"runtime"
	"syscall"
)

// useHugePages asks for large pages under the heap that a seed will use. A seed's process is short, and would spend a
// third of its time in page faults. The advice stays with the addresses, which Go uses again once the slice is freed.
func useHugePages() {
	_ = syscall.Madvise(make([]byte, 256<<20), syscall.MADV_HUGEPAGE) // it is only advice
	runtime.GC()
}
