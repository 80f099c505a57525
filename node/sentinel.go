package node

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/mayfly/mayfly/cluster"
	"github.com/mayfly/mayfly/node/internal/replica"
	"github.com/mayfly/mayfly/node/internal/sentinel"
)

// completeSentinelNames refuses a name that would split in two in +switch-master or INFO.
func (c *Config) completeSentinelNames() error {
	if len(c.SentinelNames) == 0 {
		c.SentinelNames = []string{"mayfly"}
	}
	for i, name := range c.SentinelNames {
		if name == "" || strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r == ',' }) {
			return fmt.Errorf("sentinel-name is %q: it must be one word, with no comma", name)
		}
		if slices.Contains(c.SentinelNames[:i], name) {
			return fmt.Errorf("sentinel-name %q is given twice", name)
		}
	}
	return nil
}

// newMonitor comes before the replica starts.
func (n *Node) newMonitor(cfg *Config) *sentinel.Monitor {
	replicaAddr := ""
	for _, l := range n.ports.replica {
		replicaAddr = cmp.Or(cfg.ReplicaAdvertise, cfg.reachable(l))
	}
	monitor := sentinel.NewMonitor(sentinel.Cluster{
		Status:   func() cluster.Status { return n.replica.Cluster.Status() },
		CaughtUp: n.replica.CaughtUp,
		Ask: func(ctx context.Context, memberID string, msg []byte) ([]byte, error) {
			return n.replica.Ask(ctx, memberID, replica.TopicSentinel, msg)
		},
	}, replicaAddr)
	n.replica.Handle(replica.TopicSentinel, monitor.Answer)
	return monitor
}

// ReplicaAddr is where the node listens as a read-only replica, or empty.
func (n *Node) ReplicaAddr() string {
	if len(n.ports.replica) == 0 {
		return ""
	}
	return n.ports.replica[0].Addr().String()
}
