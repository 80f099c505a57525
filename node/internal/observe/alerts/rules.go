package alerts

import (
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/mayfly/mayfly/cluster"
)

// Facts are what a node sees at one moment. A figure that it lacks is zero.
type Facts struct {
	NowMs  int64
	Status cluster.Status
	// CommittedMinuteAgo is the commit index of then.
	CommittedMinuteAgo uint64
	ExpiryLag          time.Duration
	Memory, MaxMemory  int64
	// These say whether something has happened in the last few minutes.
	Evicted, Differed, FeedDropped bool
	OnceBytes, OnceMaxBytes        int64
	FeedLag, MirrorLag             time.Duration
	DiskUsed, DiskFree, DiskSize   int64
	BackupAge, BackupEvery         time.Duration
	ImportIdle                     time.Duration
	// Shard is the node's own, or empty if it is the only one.
	Shard string
	// ShardsDown names other shards. MoveIdle is how long slots have been moving with none arriving.
	ShardsDown []string
	MoveIdle   time.Duration
	// CertificateExpiry is the first of the node's certificates', as a Unix time.
	CertificateExpiry int64
}

type finding struct{ subject, cause string }

type rule struct {
	name     string
	critical bool
	// hold is how long the rule must hold before it fires.
	hold       time.Duration
	step, view string
	check      func(*Facts) []finding
	// acrossShards is set for a rule that the nodes of all shards judge alike.
	acrossShards bool
}

// briefly is the hold of rules that an election or a burst may meet for a moment. It is shorter than Prometheus's,
// since the dashboard wakes nobody.
const briefly = 10 * time.Second

// ofCluster returns a finding if the condition holds.
func ofCluster(holds bool, cause string) []finding {
	if !holds {
		return nil
	}
	return []finding{{"", cause}}
}

// ofNode is ofCluster for what concerns only this node. The cause follows the node's name.
func (f *Facts) ofNode(holds bool, cause string) []finding {
	if !holds {
		return nil
	}
	return []finding{{f.Status.Name, f.Status.Name + cause}}
}

func size(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }

func roughly(d time.Duration) string { return d.Round(time.Second).String() }

func percent(part, whole int64) string { return fmt.Sprint(100*part/max(whole, 1), "%") }

func nodesDown(f *Facts) (down []finding) {
	for _, m := range f.Status.Members {
		replaced := func(other cluster.Member) bool { return other.Name == m.Name && other.Alive }
		if !slices.ContainsFunc(f.Status.Members, replaced) {
			down = append(down, finding{m.Name, m.Name + " cannot be reached."})
		}
	}
	return down
}

func shardsDown(f *Facts) (down []finding) {
	for _, name := range f.ShardsDown {
		down = append(down, finding{name, "The shard " + name + " cannot be reached, so commands on its keys fail."})
	}
	return down
}

// noSpareVoter passes over a whole cluster of one or two, which never has a spare.
func noSpareVoter(f *Facts) []finding {
	voters, alive := 0, 0
	for _, m := range f.Status.Members {
		if m.Voter {
			voters++
			if m.Alive {
				alive++
			}
		}
	}
	quorum := voters/2 + 1
	return ofCluster(alive < voters && alive <= quorum,
		fmt.Sprintf("%d of %d voters are up, and writes need %d.", alive, voters, quorum))
}

func memoryFull(f *Facts) []finding {
	share := float64(f.Memory) / float64(max(f.MaxMemory, 1))
	return ofCluster(f.MaxMemory > 0 && (share > 1.1 || (share > 0.95 && !f.Evicted)),
		"The data is at "+percent(f.Memory, f.MaxMemory)+" of maxmemory, and eviction is not making room.")
}

func certificateExpiring(f *Facts) []finding {
	const notice = 14 * 24 * time.Hour
	expiry := time.Unix(f.CertificateExpiry, 0).UTC()
	return f.ofNode(f.CertificateExpiry > 0 && expiry.Sub(time.UnixMilli(f.NowMs)) < notice,
		" has a TLS certificate that is valid only until "+expiry.Format("2006-01-02 15:04 MST")+".")
}

var rules = []rule{
	{name: "MayflyNodeDown", view: "history", check: nodesDown,
		step: "Read the node's /readyz and its log, and restart it. If its disk is lost, start an empty node in " +
			"its place, or take it out with \"mayfly remove\"."},
	{name: "MayflyNoLeader", critical: true, hold: briefly, view: "history",
		check: func(f *Facts) []finding { return ofCluster(f.Status.LeaderID == "", "No node leads, so writes fail.") },
		step: "Bring back a majority of the voters, and check the peer port between them. If they are lost for " +
			"good, use \"mayfly recover\"."},
	{name: "MayflyNoSpareVoter", view: "history", check: noSpareVoter,
		step: "Restart or replace the missing voter before any other maintenance."},
	{name: "MayflyReplicationLag", hold: briefly, view: "history",
		check: func(f *Facts) []finding {
			return f.ofNode(f.Status.AppliedIndex < f.CommittedMinuteAgo, " is over a minute behind the log.")
		},
		step: "Check the node's disk, processor and link to the leader."},
	{name: "MayflyExpiryLag", hold: briefly, view: "expiry",
		check: func(f *Facts) []finding {
			return ofCluster(f.ExpiryLag > time.Second, "Keys are being removed "+roughly(f.ExpiryLag)+" late.")
		},
		step: "Late keys are hidden from reads, but hold memory. Look for a mass expiry, and spread those TTLs."},
	{name: "MayflyMemory", hold: briefly, view: "memory", check: memoryFull,
		step: "Find the prefix that grows. Delete its keys or give them TTLs, raise maxmemory, or choose a policy " +
			"that can evict them. Writes are refused while memory is full."},
	{name: "MayflyClockSkew", hold: briefly, view: "history",
		check: func(f *Facts) []finding {
			return f.ofNode(f.Status.Skew.Abs() > time.Second,
				" has a clock that is off by "+roughly(f.Status.Skew)+".")
		},
		step: "Mend time synchronisation on the node, or on the leader if all the others are off alike."},
	{name: "MayflyDigestMismatch", critical: true, view: "history",
		check: func(f *Facts) []finding {
			return f.ofNode(f.Differed, " held data that differed from the majority's.")
		},
		step: "The node reloads from the majority by itself. Keep its log and its diverged-*.snapshot, check its " +
			"memory and disk, and report it as a bug."},
	{name: "MayflySnapshotFailing", view: "history",
		check: func(f *Facts) []finding {
			return f.ofNode(f.Status.SnapshotFailing, " cannot write a snapshot, so its log grows.")
		},
		step: "Its log line \"snapshot failed\" has the cause. Free disk space or file descriptors."},
	{name: "MayflyFeedDropping", view: "feeds",
		check: func(f *Facts) []finding {
			return ofCluster(f.FeedDropped, "A change feed has lost records that a consumer had not read.")
		},
		step: "Find the feed that has dropped records. Start or speed up its consumer, or raise MAXLEN. The " +
			"consumer must rebuild what it keeps."},
	{name: "MayflyOnceTokens", hold: briefly, view: "operate",
		check: func(f *Facts) []finding {
			return ofCluster(f.OnceMaxBytes > 0 && float64(f.OnceBytes) > 0.7*float64(f.OnceMaxBytes),
				"The table of ONCE tokens is "+percent(f.OnceBytes, f.OnceMaxBytes)+" full.")
		},
		step: "Raise once-max-bytes or lower once-ttl, to fit the rate of writes. A full table refuses new tokens."},
	{name: "MayflyFeedLag", hold: briefly, view: "feeds",
		check: func(f *Facts) []finding {
			return ofCluster(f.FeedLag > 5*time.Minute, "A feed's consumer group is "+roughly(f.FeedLag)+" behind.")
		},
		step: "Find the group with a lag or with pending records. Start its consumer, claim what a dead one holds " +
			"with XAUTOCLAIM, or destroy a group that nobody uses."},
	{name: "MayflyDiskLow", hold: briefly, view: "history",
		check: func(f *Facts) []finding {
			return f.ofNode(f.DiskFree < f.DiskSize/10 || f.DiskFree < f.DiskUsed,
				" has "+size(f.DiskFree)+" free of "+size(f.DiskSize)+", and its data takes "+size(f.DiskUsed)+".")
		},
		step: "A new snapshot is written beside the old one, so make room before the disk is full."},
	{name: "MayflyBackupStale", hold: briefly, view: "operate",
		check: func(f *Facts) []finding {
			return f.ofNode(f.BackupAge > 2*f.BackupEvery,
				" has made no scheduled backup for "+roughly(f.BackupAge)+".")
		},
		step: "The node's log line \"a scheduled backup failed\" has the cause. Until it is mended, take a backup " +
			"by hand."},
	{name: "MayflyImportStalled", critical: true, view: "history",
		check: func(f *Facts) []finding {
			return ofCluster(f.ImportIdle > 2*time.Minute,
				"An import has been silent for "+roughly(f.ImportIdle)+", and the cluster refuses writes.")
		},
		step: "Run the import again, mend its link to the source, or give it up with \"mayfly import --abort\"."},
	{name: "MayflyCertificateExpiring", view: "history", check: certificateExpiring,
		step: "Put a new certificate in the file, and send the node SIGHUP."},
	{name: "MayflyMirrorLag", hold: briefly, view: "history",
		check: func(f *Facts) []finding {
			return ofCluster(f.MirrorLag > time.Minute, "A mirror is "+roughly(f.MirrorLag)+" behind, or has stopped.")
		},
		step: "Start \"mayfly mirror\" again, and check its link to the target. If it is no longer wanted, send " +
			"MIRROR END with its name to each node."},
	{name: "MayflyShardDown", critical: true, hold: briefly, view: "history", check: shardsDown,
		step: "Bring back a majority of that shard's voters, and check the peer port between the shards."},
	{name: "MayflyMoveStuck", view: "history", acrossShards: true,
		check: func(f *Facts) []finding {
			return ofCluster(f.MoveIdle > 10*time.Minute, "No move of slots has ended for "+roughly(f.MoveIdle)+".")
		},
		step: "\"mayfly shards\" names the move's two shards. Both, and main, need a leader. The log of the source's " +
			"leader has any other cause."},
}
