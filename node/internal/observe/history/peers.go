package history

import (
	"cmp"
	"math"
	"slices"

	"github.com/mayfly/mayfly/cluster"
	"github.com/mayfly/mayfly/node/internal/observe/alerts"
	"github.com/mayfly/mayfly/node/internal/observe/fleet"
	"github.com/mayfly/mayfly/node/internal/observe/spell"
	"github.com/mayfly/mayfly/node/internal/observe/stats"
)

const (
	slowShown = 50
	textLimit = 256
)

// Figures are what a node says of itself.
type Figures struct {
	AtMs            int64           `json:"at_ms"`
	Serving         bool            `json:"serving"`
	Term            uint64          `json:"term"`
	CommitIndex     uint64          `json:"commit_index"`
	AppliedIndex    uint64          `json:"applied_index"`
	SkewMs          int64           `json:"clock_skew_ms"`
	Digest          cluster.Verdict `json:"digest"`
	Memory          int64           `json:"memory_bytes"`
	Clients         int             `json:"clients"`
	SnapshotFailing bool            `json:"snapshot_failing"`
	// These are from its latest point.
	Ops      float64 `json:"ops_per_s"`
	Errors   float64 `json:"errors_per_s"`
	Resident float64 `json:"resident_bytes"`
	DiskUsed float64 `json:"disk_used_bytes"`
	DiskFree float64 `json:"disk_free_bytes"`
}

type nodeReport struct {
	Figures  Figures        `json:"figures"`
	Points   []Point        `json:"points"`
	Events   []Event        `json:"events"`
	Alerts   []alerts.Alert `json:"alerts"`
	Growth   *Growth        `json:"growth"`
	Holdings holdings       `json:"holdings"`
}

// SlowCommand is an entry of a member's slow log.
type SlowCommand struct {
	AtMs       int64    `json:"at_ms"`
	Node       string   `json:"node"`
	TookMs     float64  `json:"took_ms"`
	Client     string   `json:"client"`
	ClientName string   `json:"client_name"`
	Args       []string `json:"args"`
}

// Text spells the start of any bytes as the inside of a Go string literal.
func Text(raw string) string { return spell.Name(string(spell.AppendCut(nil, raw, textLimit))) }

func (r *Recorder) ownReport(fleet.None) nodeReport {
	s, status, now := r.node, r.node.Replica.Cluster.Status(), r.node.Replica.Cluster.Now()
	f := Figures{
		AtMs: now, Serving: s.Replica.CaughtUp() && !s.Replica.Cluster.Leaving(),
		Term: status.Term, CommitIndex: status.CommitIndex, AppliedIndex: status.AppliedIndex,
		SkewMs: status.Skew.Milliseconds(), Digest: s.Replica.Audit().Verdict,
		Memory: s.Replica.Summary().UsedBytes, Clients: s.Sessions.Clients(), SnapshotFailing: status.SnapshotFailing,
	}
	// Cluster time may step back when a node first hears from its leader, which repeats some points.
	points := join(last(r.steps.All(), overviewPoints), overTime, now-overviewPoints*stepMs, now+stepMs, stepMs)
	for _, p := range last(points, 1) {
		f.Ops, f.Errors, f.Resident, f.DiskUsed, f.DiskFree = p.Ops, p.Errors, p.Resident, p.DiskUsed, p.DiskFree
	}
	events := r.ownEvents(now-weekMs, math.MaxInt64, overviewEvents)
	return nodeReport{f, points, events, *r.firing.Load(), r.Growth(), r.ownHoldings()}
}

func (r *Recorder) ownSlowlog(fleet.None) (all []SlowCommand) {
	name := r.node.Replica.Cluster.Status().Name
	for _, c := range r.node.Sessions.Slowlog.Latest(slowShown) {
		entry := SlowCommand{AtMs: c.At.UnixMilli(), Node: name, TookMs: stats.Millis(c.Took), Client: c.Addr,
			ClientName: Text(c.Client)}
		for _, arg := range c.Args {
			entry.Args = append(entry.Args, Text(arg))
		}
		all = append(all, entry)
	}
	return all
}

// Slowlog returns the latest slow commands of the members that answer, newest first.
func (r *Recorder) Slowlog() []SlowCommand {
	all := []SlowCommand{}
	answers, _ := r.askSlowlog.AskAll(fleet.None{})
	for _, a := range answers {
		all = append(all, a.Value...)
	}
	slices.SortStableFunc(all, func(a, b SlowCommand) int { return cmp.Compare(b.AtMs, a.AtMs) })
	return all[:min(len(all), slowShown)]
}
