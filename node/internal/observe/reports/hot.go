package reports

import (
	"cmp"
	"slices"

	"github.com/mayfly/mayfly/fsm/acl"
	"github.com/mayfly/mayfly/node/internal/observe/fleet"
	"github.com/mayfly/mayfly/node/internal/observe/spell"
	"github.com/mayfly/mayfly/node/internal/observe/traffic"
)

// partnersShown is how many clients are named for a key, and keys for a client.
const partnersShown = 3

// Hot is where the cluster's load has gone lately.
type Hot struct {
	// Total, Keys and Prefixes are estimated from so many Samples. The lists have the hottest first.
	Samples  int         `json:"samples"`
	Total    traffic.Use `json:"total"`
	Keys     []HotKey    `json:"keys"`
	Prefixes []HotPrefix `json:"prefixes"`
	// Rates has the commands that take most time first. A percentile is the slowest node's.
	traffic.Rates
	// Hidden says that some names are left out, which the user may not see.
	Hidden bool `json:"hidden"`
	// Silent names the members that did not answer.
	Silent []string `json:"silent"`
}

// HotKey is the load on a key.
type HotKey struct {
	DB   int    `json:"db"`
	Name string `json:"name"`
	traffic.Use
	// Clients has those that send most of it, if the user may list clients.
	Clients []Sender `json:"clients,omitempty"`
}

// Sender is a client's part of the load on a key.
type Sender struct {
	traffic.Client
	Calls float64 `json:"calls_per_s"`
}

// HotPrefix is the load on a family of keys.
type HotPrefix struct {
	DB     int    `json:"db"`
	Prefix string `json:"prefix"`
	traffic.Use
}

type nodeLoad struct {
	Sampled *traffic.Report `json:"sampled"`
	Rates   traffic.Rates   `json:"rates"`
}

func (r *Reports) ownLoad(fleet.None) nodeLoad {
	return nodeLoad{r.node.Traffic.Report(), r.node.Rates.Rates()}
}

// addUpLoads adds up all nodes, of any group, since each reports on its own clients.
func addUpLoads(answers []fleet.Answer[*traffic.Report]) *traffic.Report {
	var all []*traffic.Report
	for _, a := range answers {
		if a.Value != nil {
			all = append(all, a.Value)
		}
	}
	return traffic.Sum(all, 1)
}

func (r *Reports) hot(user *acl.User) Hot {
	answers, silent := r.askLoad.AskAll(fleet.None{})
	load := addUpLoads(fleet.Map(answers, func(l nodeLoad) *traffic.Report { return l.Sampled }))
	h := Hot{Samples: load.Samples, Total: load.Total, Keys: []HotKey{}, Prefixes: []HotPrefix{},
		Rates: addUpRates(answers), Silent: silent}
	viewer, senders := r.node.Viewer(user), map[string][]Sender{}
	for _, row := range load.Lists[traffic.ClientKeys] {
		if key := row.KeyName(); viewer.Clients {
			senders[key] = append(senders[key], Sender{row.Client(), row.Calls})
		}
	}
	for _, row := range load.Lists[traffic.Keys] {
		if db, name := traffic.SplitKey(string(row.Name)); viewer.Key(db, name) {
			clients := senders[string(row.Name)]
			h.Keys = append(h.Keys, HotKey{db, spell.Name(name), row.Use, clients[:min(len(clients), partnersShown)]})
		}
	}
	for _, row := range load.Lists[traffic.Families] {
		if db, name := traffic.SplitKey(string(row.Name)); viewer.Key(db, name) {
			h.Prefixes = append(h.Prefixes, HotPrefix{db, name, row.Use})
		}
	}
	h.Hidden = viewer.Hidden
	return h
}

func addUpRates(answers []fleet.Answer[nodeLoad]) traffic.Rates {
	sum := traffic.Rates{Commands: []traffic.Command{}, Errors: map[string]float64{}}
	for _, a := range answers {
		for code, rate := range a.Value.Rates.Errors {
			sum.Errors[code] += rate
		}
		for _, c := range a.Value.Rates.Commands {
			i := slices.IndexFunc(sum.Commands, func(known traffic.Command) bool { return known.Name == c.Name })
			if i < 0 {
				sum.Commands = append(sum.Commands, c)
				continue
			}
			all := &sum.Commands[i]
			all.Calls, all.Errors, all.BusyMs = all.Calls+c.Calls, all.Errors+c.Errors, all.BusyMs+c.BusyMs
			all.P50Ms, all.P99Ms = max(all.P50Ms, c.P50Ms), max(all.P99Ms, c.P99Ms)
		}
	}
	slices.SortFunc(sum.Commands, func(a, b traffic.Command) int {
		return cmp.Or(cmp.Compare(b.BusyMs, a.BusyMs), cmp.Compare(a.Name, b.Name))
	})
	return sum
}
