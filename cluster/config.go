package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"time"

	"github.com/mayfly/mayfly/cluster/disk"
	"github.com/mayfly/mayfly/cluster/internal/faults"
	"github.com/mayfly/mayfly/cluster/internal/host"
	"github.com/mayfly/mayfly/cluster/internal/members"
)

// Config describes one node.
type Config struct {
	// Name is the node's name for people. Its identity lives in Dir.
	Name, Dir string
	// PeerListen is the host:port for Raft, forwarding and gossip, over TCP
	// and UDP. Port 0 picks a free one. PeerAdvertise is how peers reach it,
	// if that differs; it may be a DNS name.
	PeerListen, PeerAdvertise string
	// Join lists peer addresses, tried for ever. It may include this node's own.
	Join []string
	// Shard is empty for the first of several clusters that work together. Nodes form a cluster only with
	// those that have the same, and Join may hold addresses of the others.
	Shard string
	// BootstrapExpect is how many fresh nodes form a cluster. Zero means a
	// cluster of one if Join is empty, and otherwise a node that only joins.
	BootstrapExpect int
	// ReadReplica makes the node a member that never votes or leads.
	ReadReplica bool
	// ShrinkTo, if set, is at least 3. While there are more voters than that, one that stops gives up its vote in
	// HandOver, and a member that falls silent is soon removed. Either is taken back if it returns.
	ShrinkTo int
	// Rejoin makes a node that was removed set its data aside and join as a new member, where Start would fail.
	Rejoin bool
	// Secret authenticates and encrypts peers. It is required off loopback.
	Secret string
	// AcceptedSecret is a second secret that peers may prove, and SecretOptional lets in peers that
	// have none. With them, the nodes can change their secret or gain one, a node at a time.
	AcceptedSecret string
	SecretOptional bool
	// NoSync leaves the log unsynced: it survives a crash of the process, and
	// after a crash of the machine the node starts again as a new member.
	NoSync bool
	// NoLease makes a leader ask a majority before each of its own reads, so that
	// reads assume nothing of the rates of clocks.
	NoLease bool
	// SnapshotBytes is the least amount of log between snapshots; 0 is a default.
	SnapshotBytes int64
	// AuditEvery is the least time between comparisons of the members' states, or
	// 0 for none. They need equal states to save equal bytes.
	AuditEvery time.Duration
	// Meta is gossiped to the other nodes.
	Meta   Meta
	Logger *slog.Logger
	// Network, Disk and Clock replace the machine's own, as for a simulation. nil means the real one.
	Network Network
	Disk    disk.Disk
	Clock   Clock
	// WallClock replaces Clock as the source of cluster time. Only its wall reading is used.
	WallClock func() time.Time
	// HasDeadlines reports whether the state machine holds a deadline in cluster time. While it does, a cluster that
	// started from a slow clock does not step forward to the right time. nil means that it always may hold one.
	HasDeadlines func() bool
	// Opening returns the payload, possibly nil, of the command with which a
	// leader opens its term. It is applied like any other, with a zero Origin.
	// It is called again, for another such command, whenever the level rises.
	Opening func() []byte
	// Lead runs on its own goroutine once this node leads and has applied the
	// opening command. ctx ends with the term.
	Lead func(ctx context.Context, t *Term)
	// Serve answers Ask and receives Tell, from peers and from this node
	// itself. It is called concurrently.
	Serve func(msg []byte) []byte
	// ServeShard, if set, answers AskShard. It is called concurrently.
	ServeShard func(msg []byte) ([]byte, error)
	// ServeOperator, if set, answers CallAsOperator, whose caller has proved a secret. from is its address.
	ServeOperator func(from string, msg []byte) error
	// Describe names the commands in an entry's payloads, for the log of a node that cannot apply it. It is called
	// beside an Apply that hangs, so it must not wait for the state machine. It may be nil.
	Describe func(payloads [][]byte) string
}

func (cfg *Config) check() error {
	switch {
	case cfg.Dir == "":
		return errors.New("no data folder is given")
	case cfg.BootstrapExpect < 0:
		return fmt.Errorf("cannot form a cluster of %d nodes", cfg.BootstrapExpect)
	case cfg.ReadReplica && len(cfg.Join) == 0:
		return errors.New("a read replica needs the address of a node to join")
	case cfg.SnapshotBytes < 0:
		return fmt.Errorf("cannot take a snapshot every %d bytes", cfg.SnapshotBytes)
	}
	for _, addr := range cfg.Join {
		name, port, err := net.SplitHostPort(addr)
		if _, badPort := strconv.ParseUint(port, 10, 16); err != nil || badPort != nil || name == "" {
			return fmt.Errorf("address to join %q is not host:port", addr)
		}
	}
	return members.CheckShrinkTo(cfg.ShrinkTo)
}

func (cfg *Config) fillDefaults() {
	cfg.Logger = cmp.Or(cfg.Logger, slog.Default())
	if cfg.Network == nil {
		cfg.Network = host.SystemNetwork{}
	}
	if cfg.HasDeadlines == nil {
		cfg.HasDeadlines = func() bool { return true }
	}
	wall := faults.WallClock
	if cfg.Clock == nil {
		cfg.Clock = host.SystemClock()
	} else {
		wall = cfg.Clock.Wall
	}
	if cfg.WallClock == nil {
		cfg.WallClock = wall
	}
}
