// Package alerts tells what is wrong with a node, and what to do about it. Its rules are those that ship for
// Prometheus, under the same names, judged by each node from what it sees itself.
package alerts

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// Alert is a rule that holds.
type Alert struct {
	Name string `json:"name"`
	// Subject is the node or the shard that it is about, or empty for the cluster.
	Subject  string `json:"subject"`
	Critical bool   `json:"critical"`
	SinceMs  int64  `json:"since_ms"`
	Cause    string `json:"cause"`
	// Step is the runbook's, and View the page of the dashboard that shows more.
	Step string `json:"step"`
	View string `json:"view"`
}

type identity struct{ name, subject string }

// Watcher follows which alerts fire. It is not safe for concurrent use.
type Watcher struct {
	// pending has the time at which each rule began to hold.
	pending map[identity]int64
	firing  map[identity]Alert
}

// NewWatcher returns a watcher for which nothing fires.
func NewWatcher() *Watcher { return &Watcher{firing: map[identity]Alert{}} }

// Recall takes up an alert from before a restart, so that it keeps its start if it still holds.
func (w *Watcher) Recall(name, subject, cause string, sinceMs int64) {
	if i := slices.IndexFunc(rules, func(r rule) bool { return r.name == name }); i >= 0 {
		w.firing[identity{name, subject}] = rules[i].alert(finding{subject, cause}, sinceMs)
	}
}

// Forget undoes Recall.
func (w *Watcher) Forget(name, subject string) { delete(w.firing, identity{name, subject}) }

func (r rule) alert(f finding, sinceMs int64) Alert {
	return Alert{r.name, f.subject, r.critical, sinceMs, f.cause, r.step, r.view}
}

// Update judges the facts, and returns the alerts that have begun and ended.
func (w *Watcher) Update(facts *Facts) (fired, resolved []Alert) {
	pending, firing := map[identity]int64{}, map[identity]Alert{}
	for _, r := range rules {
		for _, f := range r.check(facts) {
			if f.subject == "" && facts.Shard != "" && !r.acrossShards {
				f = finding{facts.Shard, "Shard " + facts.Shard + ": " + f.cause}
			}
			id := identity{r.name, f.subject}
			old, known := w.firing[id]
			pending[id] = cmp.Or(old.SinceMs, w.pending[id], facts.NowMs)
			if !known && time.Duration(facts.NowMs-pending[id])*time.Millisecond < r.hold {
				continue
			}
			firing[id] = r.alert(f, pending[id])
			if !known {
				fired = append(fired, firing[id])
			}
		}
	}
	for _, old := range w.Firing() {
		if _, still := firing[identity{old.Name, old.Subject}]; !still {
			resolved = append(resolved, old)
		}
	}
	w.pending, w.firing = pending, firing
	return fired, resolved
}

// Firing returns the alerts that fire.
func (w *Watcher) Firing() []Alert { return Merge(slices.Collect(maps.Values(w.firing))) }

// Merge keeps the oldest of the alerts that several nodes raise alike. The critical come first, then the oldest.
func Merge(all []Alert) []Alert {
	slices.SortFunc(all, func(a, b Alert) int {
		return cmp.Or(cmp.Compare(a.SinceMs, b.SinceMs), cmp.Compare(a.rank(), b.rank()),
			cmp.Compare(a.Subject, b.Subject))
	})
	critical, others, seen := []Alert{}, []Alert{}, map[identity]bool{}
	for _, a := range all {
		switch id := (identity{a.Name, a.Subject}); {
		case seen[id]:
		case a.Critical:
			seen[id], critical = true, append(critical, a)
		default:
			seen[id], others = true, append(others, a)
		}
	}
	return append(critical, others...)
}

func (a Alert) rank() int {
	return slices.IndexFunc(rules, func(r rule) bool { return r.name == a.Name })
}
