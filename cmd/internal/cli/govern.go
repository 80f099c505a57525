package cli

import (
	"context"
	"sync/atomic"

	"github.com/mayfly/mayfly/cmd/internal/cli/heap"
	"github.com/mayfly/mayfly/node"
)

// governHeap steers the collector from before a node loads its data. Once it is given the node, it follows its
// maxmemory too.
func governHeap(ctx context.Context) (follow func(*node.Node)) {
	var started atomic.Pointer[node.Node]
	go heap.Govern(ctx, func() int64 {
		if n := started.Load(); n != nil {
			return n.MaxMemory()
		}
		return 0
	})
	return started.Store
}
