package node

import (
	"context"

	"github.com/mayfly/mayfly/cluster"
	"github.com/mayfly/mayfly/fsm/shard"
)

// clusterConfig lacks the Meta and the callbacks.
func (c *Config) clusterConfig() cluster.Config {
	name := c.Shard
	if name == shard.Main {
		name = ""
	}
	return cluster.Config{
		Shard: name,
		Name:  c.ID, Dir: c.Dir, PeerListen: c.PeerListen, PeerAdvertise: c.PeerAdvertise,
		Join: c.Join, BootstrapExpect: c.BootstrapExpect, ReadReplica: c.ReadReplica, Secret: c.ClusterSecret,
		ShrinkTo: c.ShrinkTo, Rejoin: c.StayWhenRemoved,
		AcceptedSecret: c.AcceptedClusterSecret, SecretOptional: c.ClusterSecretOptional,
		NoSync: c.Fsync == "never", NoLease: c.NoReadLease, SnapshotBytes: c.SnapshotBytes, Logger: c.Logger,
		Network: c.Host.Network, Disk: c.Host.Disk, Clock: c.Host.Clock,
	}
}

// handOver comes first in a clean stop, while clients are still served.
func (n *Node) handOver() { n.replica.Cluster.HandOver() }

// Rebalance evens out the slots over all shards, as "mayfly shards rebalance" does, and waits until they have moved.
func (n *Node) Rebalance(ctx context.Context) error { return n.shards.Rebalance(ctx) }

// surveyShards asks nobody, and returns nil, in a cluster of one shard.
func (n *Node) surveyShards(ctx context.Context) []shard.Summary {
	if !n.router.Sharded() {
		return nil
	}
	return n.shards.Overview(ctx).Shards
}
