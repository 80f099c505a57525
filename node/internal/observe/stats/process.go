package stats

import (
	"runtime/metrics"
	"syscall"
	"time"
)

// Process is the use of resources by the whole process, which may hold several nodes.
type Process struct {
	// HeapBytes is taken by objects, garbage included. ResidentBytes is what
	// the Go runtime holds from the system, so it leaves out mapped files.
	HeapBytes, ResidentBytes int64
	UserCPU, SystemCPU       time.Duration
}

// ReadProcess measures the process without pausing it.
func ReadProcess() Process {
	samples := []metrics.Sample{
		{Name: "/memory/classes/heap/objects:bytes"},
		{Name: "/memory/classes/total:bytes"},
		{Name: "/memory/classes/heap/released:bytes"},
	}
	metrics.Read(samples)
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only on a bad argument
	return Process{
		HeapBytes:     int64(samples[0].Value.Uint64()),
		ResidentBytes: int64(samples[1].Value.Uint64() - samples[2].Value.Uint64()),
		UserCPU:       time.Duration(usage.Utime.Nano()),
		SystemCPU:     time.Duration(usage.Stime.Nano()),
	}
}
