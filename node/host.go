package node

import (
	"net"

	"github.com/mayfly/mayfly/cluster"
	"github.com/mayfly/mayfly/cluster/disk"
	"github.com/mayfly/mayfly/node/internal/replica"
	"github.com/mayfly/mayfly/node/internal/shards"
)

// Host replaces what a node takes from its machine, so that a test can run it on a simulated one, such as that of
// package cluster/sim. A field that is left zero means the real thing.
type Host struct {
	// Network carries all the node's ports, those for clients included.
	Network cluster.Network
	Disk    disk.Disk
	Clock   cluster.Clock
	// Level makes the node pass for a build of that older level, which keeps a new cluster there.
	Level uint32
	// AfterMoveStep is called when the node, as the leader of a shard that gives slots away, has done a step:
	// opened, copied, sealed, drained, decided or settled. The move waits for it.
	AfterMoveStep func(step string)
}

func (h Host) afterStep() func(shards.Step) {
	if h.AfterMoveStep == nil {
		return nil
	}
	return func(step shards.Step) { h.AfterMoveStep(string(step)) }
}

func (h Host) listen(addr string) (net.Listener, error) {
	if h.Network == nil {
		return net.Listen("tcp", addr)
	}
	resolved, err := net.ResolveTCPAddr("tcp", addr)
	if err != nil {
		return nil, err
	}
	return h.Network.Listen(resolved)
}

func (h Host) level() uint32 {
	if h.Level == 0 {
		return replica.BuildLevel()
	}
	return min(h.Level, replica.BuildLevel())
}
