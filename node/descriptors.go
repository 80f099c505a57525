package node

import (
	"fmt"
	"math"
	"syscall"

	"github.com/mayfly/mayfly/node/internal/wire"
)

// A node that cannot open a file or reach a peer is in trouble, so clients never
// get the last file descriptors. What is left after the reserve is divided among
// the ports, so that a full Redis port keeps out no health probe.
const (
	// reservedDescriptors are for the log, snapshots, peers and the listeners.
	reservedDescriptors = 64
	// leastDescriptors leaves each port a few connections.
	leastDescriptors = 128

	mostHTTPClients     = 1024
	mostSentinelClients = 10000
)

// connectionLimits are how many clients each port may have.
type connectionLimits struct{ redis, sentinel, http int }

// openFileLimit returns "ulimit -n", which Go has raised as far as it may.
func openFileLimit() (int, error) {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return 0, fmt.Errorf("read the limit on open files: %w", err)
	}
	return int(min(limit.Cur, math.MaxInt32)), nil
}

func divideDescriptors(limit int, hasSentinel bool) (connectionLimits, error) {
	if limit < leastDescriptors {
		return connectionLimits{}, fmt.Errorf("the limit on open files (ulimit -n) is %d, and a node needs at least %d",
			limit, leastDescriptors)
	}
	spare := limit - reservedDescriptors
	limits := connectionLimits{http: min(spare/8, mostHTTPClients)}
	limits.redis = spare - limits.http - wire.SpareSockets
	if hasSentinel {
		limits.sentinel = min(spare/8, mostSentinelClients)
		limits.redis -= limits.sentinel + wire.SpareSockets
	}
	return limits, nil
}
