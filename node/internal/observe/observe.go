// Package observe reports on a node and changes none of its data. It serves INFO,
// SLOWLOG, LATENCY and MEMORY. Below it, stats holds the counters that sessions
// write, and metrics, history and web present them over HTTP.
package observe

import (
	"context"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/node/internal/backups"
	"github.com/mayfly/mayfly/node/internal/observe/stats"
	"github.com/mayfly/mayfly/node/internal/replica"
	"github.com/mayfly/mayfly/node/internal/sentinel"
	"github.com/mayfly/mayfly/node/internal/session"
)

// Options describe the node.
type Options struct {
	Version, ConfigFile string
	// Port is where it listens for Redis clients.
	Port   int
	Logger *slog.Logger
	// CertificateExpiry returns when the first of the node's own certificates and the first of the
	// authorities for clients expire, as Unix times. Each is zero if there is none.
	CertificateExpiry func() (own, authority int64)
	// Monitor knows which members are up, and which is called the master.
	Monitor *sentinel.Monitor
	// Backups is nil unless the node takes them on a schedule.
	Backups *backups.Schedule
}

// Node is the parts of a node that can be observed.
type Node struct {
	Options
	Replica  *replica.Replica
	Sessions *session.Server

	started time.Time
	runID   string
	// The last second's rates, and the most memory seen.
	opsRate, inRate, outRate rate
	peakMemory               atomic.Int64
	disk                     atomic.Pointer[DiskUse]
}

// New adds the observing commands to a server that has not started.
func New(r *replica.Replica, sessions *session.Server, o Options) *Node {
	n := &Node{Options: o, Replica: r, Sessions: sessions, started: time.Now(), runID: newRunID()}
	sessions.Add(command.Server, slices.Concat(n.infoCommands(), n.diagnosticCommands()))
	return n
}

// Run samples the rates once a second, until ctx ends.
func (n *Node) Run(ctx context.Context) {
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		}
		traffic := &n.Sessions.Counters.Traffic
		n.opsRate.sample(n.Sessions.Commands())
		n.inRate.sample(traffic.In.Load())
		n.outRate.sample(traffic.Out.Load())
		n.Replica.SaveStatus() // notes a new snapshot while its mark is still kept
		n.peakMemory.Store(max(n.peakMemory.Load(), n.Replica.Summary().UsedBytes))
	}
}

type rate struct {
	last      int64 // only Run uses it
	perSecond atomic.Int64
}

func (r *rate) sample(total int64) {
	r.perSecond.Store(max(total-r.last, 0))
	r.last = total
}

func (n *Node) infoCommands() []session.Command {
	return []session.Command{
		{Name: "info", Arity: -1, Flags: command.Dangerous, Traits: session.Early, Run: n.info,
			Summary: "Reports on this node and the cluster."},
		{Name: "config|resetstat", Arity: 2, Flags: command.Admin | command.NoScript, Traits: session.Early,
			Run: n.resetStats, Summary: "Zeroes this node's counters."},
	}
}

func (n *Node) resetStats(c *session.Session, _ [][]byte) error {
	m := n.Replica.Machine.Stats()
	stats.Reset(&n.peakMemory, &m.Hits, &m.Misses, &m.ExpiredKeys, &m.ExpiredFields, &m.EvictedKeys, &m.HiddenKeys)
	m.EvictedScripts.Store(0)
	n.Sessions.Counters.Reset()
	n.Sessions.Denials.ResetTotals()
	n.Sessions.Memory.Evicted.Store(0)
	n.Replica.Reclaimer.ResetStats()
	c.Reply().OK()
	return nil
}
