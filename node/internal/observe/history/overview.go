package history

import (
	"cmp"
	"slices"
	"time"

	"github.com/mayfly/mayfly/fsm/setting"
	"github.com/mayfly/mayfly/node/internal/replica"
)

// overviewLife is how long an overview is reused, so many pages cost as much as one.
const overviewLife = time.Second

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
	// Import is null unless one keeps other writes out.
	Import *replica.Import `json:"import"`
}

// Node is a member. If it did not answer it is Stale, and has the figures of its last answer, if any.
type Node struct {
	Name    string   `json:"name"`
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
	answers := askAll[nodeReport](r, askReport)
	status, expiry, data := s.Replica.Cluster.Status(), s.Replica.Reclaimer.Activity(), s.Replica.Summary()
	o := Overview{AtMs: s.Replica.Cluster.Now(), Node: status.Name, Leader: status.LeaderName, StepMs: stepMs,
		Events: []Event{}, Import: data.Import,
		MaxMemory: s.Replica.Settings().MaxMemory, Policy: s.Replica.Settings().Policy,
		SlowBudgetMs: millis(expiry.Slow.Budget), FastBudgetMs: millis(expiry.Fast.Budget),
		Forecasts: []Forecast{forecast(data.Minute), forecast(data.Hour), forecast(data.Day)}}
	for _, db := range data.Databases {
		o.Keys += db.Keys
		o.VolatileKeys += db.Volatile
	}
	commitIndex := answers[status.LeaderID].Figures.CommitIndex
	for _, m := range status.Members {
		_, fresh := answers[m.ID]
		if old, known := r.reports[m.ID]; known && !fresh {
			answers[m.ID] = old
		}
		n := Node{Name: m.Name, Role: m.Role(status.LeaderID), Addr: m.Meta.ClientAddr, Version: m.Meta.Version,
			Stale: !fresh, voter: m.Voter}
		if a, known := answers[m.ID]; known {
			n.Figures, n.Behind = &a.Figures, commitIndex-min(a.Figures.AppliedIndex, commitIndex)
			o.Points = append(o.Points, a.Points...)
			for _, e := range a.Events {
				if m.ID == status.ID || e.Kind == kindSnapshot { // every node sees the other kinds
					o.Events = append(o.Events, e)
				}
			}
		}
		o.Nodes = append(o.Nodes, n)
	}
	o.Points = merge(o.Points, askedMs-stepMs/8) // a newer point may lack some nodes' share
	slices.SortFunc(o.Nodes, func(a, b Node) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortStableFunc(o.Events, func(a, b Event) int { return cmp.Compare(a.AtMs, b.AtMs) })
	o.Events = last(o.Events, eventsKept)
	o.Verdict, o.Reasons = o.judge()
	r.reports, r.latest, r.latestAt = answers, o, time.Now()
	return o
}

func forecast(of replica.Forecast) Forecast {
	f := Forecast{WidthMs: of.Width.Milliseconds()}
	for _, due := range of.Buckets {
		f.Keys, f.Bytes = append(f.Keys, due.Keys), append(f.Bytes, due.Bytes)
	}
	return f
}
