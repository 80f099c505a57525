package node

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"slices"
	"strconv"

	"github.com/mayfly/mayfly/fsm/setting"
	"github.com/mayfly/mayfly/fsm/shard"
)

// Config describes a node. The zero value is a cluster of one on loopback, with
// its data in ./mayfly-data.
type Config struct {
	// ID is the node's name for people, by default the host's name. Its identity
	// in the cluster lives in Dir, so a node with a new folder is a new member.
	ID, Dir string
	// Listen, HTTPListen and PeerListen are the host:port for clients, for HTTP
	// and for other nodes: by default 127.0.0.1 with 6379, 8379 and 7379. Port 0
	// picks a free one. Listen may hold several addresses, with commas between;
	// one that starts with a minus sign is passed over if it is not available.
	Listen, HTTPListen, PeerListen string
	// UnixSocket, if set, is the path of a further socket for clients. Its mode is
	// UnixSocketPerm, unless that is zero. With a socket, Listen may be "none".
	UnixSocket     string
	UnixSocketPerm fs.FileMode
	// Advertise and PeerAdvertise are how clients and peers reach the node, if
	// that differs. DNS names work.
	Advertise, PeerAdvertise string
	// SentinelListen, if set, is the host:port for the Sentinel protocol, and
	// SentinelAdvertise is how clients reach it. That port only gives out
	// addresses, and asks for no password but SentinelPassword.
	SentinelListen, SentinelAdvertise, SentinelPassword string
	// SentinelNames are the master's names on that port, by default only "mayfly".
	SentinelNames []string
	// ReplicaListen, if set, is a host:port at which the node refuses writes and calls
	// itself a replica. Sentinel lists that port, as ReplicaAdvertise if that is set.
	ReplicaListen, ReplicaAdvertise string
	// ClusterListen, if set, is a host:port for clients that speak Redis Cluster, and
	// ClusterAdvertise is how they reach it. They are sent there by any node.
	ClusterListen, ClusterAdvertise string
	// HTTPHosts are further host names under which browsers may open the dashboard.
	HTTPHosts []string
	// DashboardWithoutLogin lets users that have no password see values and take actions on the dashboard.
	DashboardWithoutLogin bool
	// NoKeySampling turns off the search for hot keys, busy clients and large keys.
	NoKeySampling bool
	// Pprof serves Go's profiles under /debug/pprof/.
	Pprof bool
	TLS   TLS
	// Join lists peer addresses, tried for ever. It may include the node's own.
	Join []string
	// Shard names the Raft group that the node is in, by default "main". Outside main, Join must also hold the
	// address of a node of main, and the shard has no slots until a rebalance.
	Shard string
	// BootstrapExpect is how many fresh nodes form a new cluster.
	BootstrapExpect int
	// ReadReplica makes the node a member that never votes or leads.
	ReadReplica bool
	// ShrinkTo, if set, is at least 3. While there are more voters than that, one that stops gives up its
	// vote, and one that is gone is soon removed.
	ShrinkTo int
	// StayWhenRemoved makes a removed node answer only its probes until Close, instead of failing. At its
	// next start it sets its data aside, and joins as a new member.
	StayWhenRemoved bool
	// ClusterSecret authenticates and encrypts peers. It is required off loopback.
	ClusterSecret string
	// AcceptedClusterSecret is a second one that peers may prove, and ClusterSecretOptional lets in
	// peers with none. With them a secret can be changed or turned on, a node at a time.
	AcceptedClusterSecret string
	ClusterSecretOptional bool
	// ACLFile, or else Users, replaces the cluster's users: when the cluster is new, and when
	// the node finds at its start or in Reload that they have changed since it last saw them.
	ACLFile string
	Users   []User
	// Fsync is "always", the default, or "never".
	Fsync string
	// Reads is "linearizable", the default, or "local".
	Reads string
	// NoReadLease makes a leader ask a majority before each linearizable read,
	// which then assumes nothing of the rates of clocks.
	NoReadLease bool
	// SnapshotBytes is the least amount of log between snapshots. 0 is a default.
	SnapshotBytes int64
	// Backups are off unless they have a Dir.
	Backups Backups
	// Settings holds start-up values by the names that Settings lists.
	Settings map[string]string
	// Sources says where each setting or flag was given, by its name, for CONFIG SOURCE.
	Sources map[string]string
	// Logger defaults to slog.Default.
	Logger *slog.Logger
	// AuditLogger takes the lines that say who changed what. It defaults to Logger, where loglevel can silence them.
	AuditLogger *slog.Logger
	// LogLevel, if set, is the level of Logger's handler. The setting loglevel then changes it.
	LogLevel *slog.LevelVar
	// LogFile and ConfigFile say where Logger writes and where the configuration came
	// from. The node only reports them, in CONFIG GET and INFO.
	LogFile, ConfigFile string
	// Host is for tests that simulate the machine.
	Host Host
}

// Setting describes a setting that Config.Settings and CONFIG SET take.
type Setting struct {
	Name, Default, Help string
	Aliases             []string
}

// Settings lists the settings.
func Settings() []Setting {
	var all []Setting
	for _, s := range setting.All() {
		all = append(all, Setting{Name: s.Name, Default: s.Default, Help: s.Help, Aliases: s.Aliases})
	}
	return all
}

// complete fills in the defaults and checks what the other packages do not.
func (c *Config) complete() error {
	host, _ := os.Hostname() // a node can do without it
	c.ID = cmp.Or(c.ID, host, "mayfly")
	c.Dir = cmp.Or(c.Dir, "mayfly-data")
	c.Listen = cmp.Or(c.Listen, "127.0.0.1:6379")
	c.HTTPListen = cmp.Or(c.HTTPListen, "127.0.0.1:8379")
	c.PeerListen = cmp.Or(c.PeerListen, "127.0.0.1:7379")
	c.Fsync = cmp.Or(c.Fsync, "always")
	c.Reads = cmp.Or(c.Reads, "linearizable")
	c.Logger = cmp.Or(c.Logger, slog.Default())
	c.AuditLogger = cmp.Or(c.AuditLogger, c.Logger)
	c.Shard = cmp.Or(c.Shard, shard.Main)
	problems := []error{
		c.Backups.check(), c.completeSentinelNames(), c.checkClusterAdvertise(), shard.CheckName(c.Shard),
	}
	if c.Shard != shard.Main && len(c.Join) == 0 {
		problems = append(problems,
			fmt.Errorf("a node of the shard %s needs the address of a node of main to join", c.Shard))
	}
	if c.Fsync != "always" && c.Fsync != "never" {
		problems = append(problems, fmt.Errorf("fsync is %q: it must be always or never", c.Fsync))
	}
	if c.Reads != "linearizable" && c.Reads != "local" {
		problems = append(problems, fmt.Errorf("reads is %q: it must be linearizable or local", c.Reads))
	}
	for name, addr := range map[string]string{
		"advertise": c.Advertise, "sentinel-advertise": c.SentinelAdvertise, "replica-advertise": c.ReplicaAdvertise,
	} {
		if _, _, err := net.SplitHostPort(addr); addr != "" && err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", name, err))
		}
	}
	return errors.Join(problems...)
}

// httpHosts are the names by which this node is known to be reached.
func (c *Config) httpHosts() []string {
	hosts := slices.Clone(c.HTTPHosts)
	for _, addr := range []string{c.HTTPListen, c.Advertise, c.PeerAdvertise} {
		if host, _, err := net.SplitHostPort(addr); err == nil && host != "" {
			hosts = append(hosts, host)
		}
	}
	return hosts
}

// reachable is the address to give others for a listener. One on all interfaces
// takes its host from an advertised address or, failing that, the host's name.
func (c *Config) reachable(l net.Listener) string {
	addr, isTCP := l.Addr().(*net.TCPAddr)
	if !isTCP {
		return l.Addr().String() + ":0"
	}
	if !addr.IP.IsUnspecified() {
		return addr.String()
	}
	host, _, err := net.SplitHostPort(cmp.Or(c.Advertise, c.PeerAdvertise))
	if err != nil {
		host, _ = os.Hostname() // with no name, clients take the local host
	}
	return net.JoinHostPort(host, strconv.Itoa(addr.Port))
}
