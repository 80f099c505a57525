// Package observe reports on a node and changes none of its data. It serves INFO,
// SLOWLOG, LATENCY and MEMORY, and holds what measures the node.
//
//	stats, traffic, sizes --> history, reports --> metrics, web, MAYFLY REPORT
//	   (one node's)           (the cluster's, through fleet)
package observe

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mayfly/mayfly/fsm/acl"
	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/level"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/node/internal/backups"
	"github.com/mayfly/mayfly/node/internal/observe/fleet"
	"github.com/mayfly/mayfly/node/internal/observe/sizes"
	"github.com/mayfly/mayfly/node/internal/observe/stats"
	"github.com/mayfly/mayfly/node/internal/observe/traffic"
	"github.com/mayfly/mayfly/node/internal/replica"
	"github.com/mayfly/mayfly/node/internal/route"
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
	// Router knows the shards.
	Router *route.Router
	// Backups is nil unless the node takes them on a schedule.
	Backups *backups.Schedule
	// Dir is the data folder, or empty if that is not on a real disk.
	Dir string
	// SampleKeys turns on the search for hot and large keys.
	SampleKeys bool
}

// Node is the parts of a node that can be observed.
type Node struct {
	Options
	Replica  *replica.Replica
	Sessions *session.Server
	// Fleet reaches the other nodes' observers.
	Fleet   *fleet.Fleet
	Traffic *traffic.Sampler
	Rates   *traffic.Meter
	Sizes   *sizes.Survey
	// Report gives the reply to MAYFLY REPORT. It is set before the node starts.
	Report func(view string, user *acl.User) ([]byte, error)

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
	n.Fleet = fleet.New(everyShard{o.Router})
	r.Handle(replica.TopicDashboard, n.Fleet.Answer)
	n.Traffic, n.Rates = traffic.NewSampler(sessions), traffic.NewMeter(sessions)
	n.Sizes = sizes.New(sizes.Source{
		Inspect: func(fn func(*keyspace.Keyspace, keyspace.Millis)) bool { return r.Machine.Inspect(fn) },
		// The size is for a snapshot from the leader, which changes no key one by one.
		Version: func() (int64, bool) {
			return r.Machine.Stats().Changes.Load()<<32 ^ r.Summary().UsedBytes, r.CaughtUp()
		},
	})
	sessions.Add(command.Server,
		slices.Concat(n.infoCommands(), n.diagnosticCommands(), traffic.HotKeysCommands(sessions)))
	return n
}

// Run measures the node until ctx ends.
func (n *Node) Run(ctx context.Context) {
	var measuring sync.WaitGroup
	defer measuring.Wait()
	if n.Dir != "" {
		measuring.Go(func() { n.watchDisk(ctx) })
	}
	if n.SampleKeys {
		n.Traffic.Start()
		measuring.Go(func() { n.Sizes.Run(ctx) })
	}
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	for rotated := time.Now(); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		}
		if length := time.Since(rotated); n.SampleKeys && length.Round(time.Second) >= traffic.Window {
			rotated = rotated.Add(length)
			n.Traffic.Rotate(length)
		}
		n.Rates.Advance()
		n.opsRate.sample(n.Sessions.Commands())
		n.inRate.sample(n.Sessions.Counters.Traffic.In.Load())
		n.outRate.sample(n.Sessions.Counters.Traffic.Out.Load())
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
		{Name: "mayfly|report", Arity: 3, Flags: command.Admin | command.NoScript | command.NoMulti,
			Traits: session.Waits, Level: level.Two, Run: n.report,
			Summary: "Returns one of the dashboard's views of the whole cluster, in JSON."},
	}
}

func (n *Node) report(c *session.Session, args [][]byte) error {
	text, err := n.Report(strings.ToLower(string(args[2])), (*n.Replica.Users())[c.UserName()])
	if err == nil {
		c.Reply().Bulk(text)
	}
	return err
}

func (n *Node) resetStats(c *session.Session, _ [][]byte) error {
	m := n.Replica.Machine.Stats()
	stats.Reset(&n.peakMemory, &m.Hits, &m.Misses, &m.ExpiredKeys, &m.ExpiredFields, &m.EvictedKeys, &m.HiddenKeys)
	stats.Reset(&m.EvictedScripts, &n.Router.Routed, &n.Router.Redirected)
	n.Sessions.Counters.Reset()
	n.Sessions.Denials.ResetTotals()
	n.Sessions.Memory.Evicted.Store(0)
	n.Replica.Reclaimer.ResetStats()
	c.Reply().OK()
	return nil
}
