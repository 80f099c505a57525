package history

import (
	"cmp"
	"slices"
	"time"

	"github.com/mayfly/mayfly/fsm/setting"
	"github.com/mayfly/mayfly/node/internal/observe/alerts"
	"github.com/mayfly/mayfly/node/internal/observe/fleet"
	"github.com/mayfly/mayfly/node/internal/observe/stats"
	"github.com/mayfly/mayfly/node/internal/replica"
)

const (
	// overviewLife is how long an overview is reused, so many pages cost as much as one.
	overviewLife   = time.Second
	overviewPoints = 150
	overviewEvents = 50
)

// Overview is the cluster as one node sees it. It names no key.
type Overview struct {
	AtMs         int64          `json:"at_ms"`
	Node         string         `json:"node"`
	Leader       string         `json:"leader"`
	Verdict      string         `json:"verdict"`
	Reasons      []string       `json:"reasons"`
	Nodes        []Node         `json:"nodes"`
	Keys         int            `json:"keys"`
	VolatileKeys int            `json:"volatile_keys"`
	MaxMemory    int64          `json:"maxmemory_bytes"`
	Policy       setting.Policy `json:"maxmemory_policy"`
	SlowBudgetMs float64        `json:"slow_cycle_budget_ms"`
	FastBudgetMs float64        `json:"fast_cycle_budget_ms"`
	StepMs       int64          `json:"step_ms"`
	Points       []Point        `json:"points"`
	Forecasts    []Forecast     `json:"forecasts"`
	Events       []Event        `json:"events"`
	Alerts       []alerts.Alert `json:"alerts"`
	// Shards is empty while main is the only one. Leader is that of this node's, and MaxMemory is that of all together.
	Shards      []Shard `json:"shards"`
	SlotsToMove int     `json:"slots_to_move"`
	// Growth is null unless the data grows steadily.
	Growth *Growth `json:"growth"`
	// Import is null unless one keeps other writes out.
	Import *replica.Import `json:"import"`
}

// Node is a member. If it did not answer it is Stale, and has the figures of its last answer, if any.
type Node struct {
	Name    string   `json:"name"`
	Shard   string   `json:"shard"`
	Role    string   `json:"role"`
	Addr    string   `json:"client_addr"`
	Version string   `json:"version"`
	Stale   bool     `json:"stale"`
	Behind  uint64   `json:"entries_behind"`
	Figures *Figures `json:"figures"`
	voter   bool
}

// Forecast is what falls due in equal intervals from now on.
type Forecast struct {
	WidthMs int64   `json:"width_ms"`
	Keys    []int64 `json:"keys"`
	Bytes   []int64 `json:"bytes"`
}

// Overview asks every member. It needs no quorum.
func (r *Recorder) Overview() Overview {
	r.asking.Lock()
	defer r.asking.Unlock()
	if time.Since(r.latestAt) < overviewLife {
		return r.latest
	}
	s := r.node
	askedMs := s.Replica.Cluster.Now()
	answers, _ := r.askReport.AskAll(fleet.None{})
	status, expiry, data := s.Replica.Cluster.Status(), s.Replica.Reclaimer.Activity(), s.Replica.Summary()
	o := Overview{AtMs: s.Replica.Cluster.Now(), Node: status.Name, Leader: status.LeaderName, StepMs: stepMs,
		Import: data.Import, MaxMemory: s.Replica.Settings().MaxMemory, Policy: s.Replica.Settings().Policy,
		SlowBudgetMs: stats.Millis(expiry.Slow.Budget), FastBudgetMs: stats.Millis(expiry.Fast.Budget)}
	for _, a := range answers {
		o.Alerts = append(o.Alerts, a.Value.Alerts...)
		if a.Value.Figures.Serving && a.Value.Growth.sooner(o.Growth) {
			o.Growth = a.Value.Growth
		}
	}
	o.Alerts = alerts.Merge(o.Alerts)
	o.Nodes, answers = r.describeMembers(answers)
	untilMs := askedMs - stepMs/8 // a newer point may lack some nodes' share
	points := fleet.ByGroup(fleet.Map(answers, func(report nodeReport) []Point { return report.Points }))
	o.Points = merge(points, untilMs-overviewPoints*stepMs, untilMs, stepMs)
	events := mergeEvents(fleet.Map(answers, func(report nodeReport) []Event { return report.Events }))
	o.Events = last(events, overviewEvents)
	r.addShards(&o, answers, untilMs)
	r.latest, r.latestAt = o, time.Now()
	return o
}

// describeMembers also returns the answers, with the last one of each member that is silent now.
func (r *Recorder) describeMembers(fresh []fleet.Answer[nodeReport]) (nodes []Node, all []fleet.Answer[nodeReport]) {
	reports, committed := map[string]nodeReport{}, map[string]uint64{}
	for _, a := range fresh {
		reports[a.ID] = a.Value
		if a.Role == "leader" {
			committed[a.Group] = a.Value.Figures.CommitIndex
		}
	}
	for _, m := range r.node.Fleet.Members() {
		report, answered := reports[m.ID]
		known := answered
		if !answered {
			report, known = r.reports[m.ID]
		}
		n := Node{Name: m.Name, Shard: m.Group, Role: m.Role, Addr: m.ClientAddr, Version: m.Version, Stale: !answered,
			voter: m.Voter}
		if known {
			n.Figures = &report.Figures
			n.Behind = committed[m.Group] - min(report.Figures.AppliedIndex, committed[m.Group])
			reports[m.ID], all = report, append(all, fleet.Answer[nodeReport]{Member: m, Value: report})
		}
		nodes = append(nodes, n)
	}
	r.reports = reports
	slices.SortFunc(nodes, func(a, b Node) int {
		return cmp.Or(cmp.Compare(a.Shard, b.Shard), cmp.Compare(a.Name, b.Name))
	})
	return nodes, all
}

func forecast(of replica.Forecast) Forecast {
	f := Forecast{WidthMs: of.Width.Milliseconds()}
	for _, due := range of.Buckets {
		f.Keys, f.Bytes = append(f.Keys, due.Keys), append(f.Bytes, due.Bytes)
	}
	return f
}
