package node

import "github.com/mayfly/mayfly/cluster"

// clusterConfig lacks the Meta and the callbacks.
func (c *Config) clusterConfig() cluster.Config {
	return cluster.Config{
		Name: c.ID, Dir: c.Dir, PeerListen: c.PeerListen, PeerAdvertise: c.PeerAdvertise,
		Join: c.Join, BootstrapExpect: c.BootstrapExpect, ReadReplica: c.ReadReplica, Secret: c.ClusterSecret,
		ShrinkTo: c.ShrinkTo, Rejoin: c.StayWhenRemoved,
		AcceptedSecret: c.AcceptedClusterSecret, SecretOptional: c.ClusterSecretOptional,
		NoSync: c.Fsync == "never", NoLease: c.NoReadLease, SnapshotBytes: c.SnapshotBytes, Logger: c.Logger,
		Network: c.Host.Network, Disk: c.Host.Disk, Clock: c.Host.Clock,
	}
}

// handOver comes first in a clean stop, while clients are still served.
func (n *Node) handOver() { n.replica.Cluster.HandOver() }
