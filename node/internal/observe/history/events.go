package history

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/mayfly/mayfly/cluster"
	"github.com/mayfly/mayfly/fsm/setting"
	"github.com/mayfly/mayfly/node/internal/observe/fleet"
	"github.com/mayfly/mayfly/node/internal/observe/spell"
)

// Event is an entry of the timeline.
type Event struct {
	AtMs int64  `json:"at_ms"`
	Kind string `json:"kind"`
	Text string `json:"text"`
	// Values has a setting's old and new value, which not every user may see.
	Values string `json:"values,omitempty"`
	// Alert and Subject say which alert has begun or ended.
	Alert   string `json:"alert,omitempty"`
	Subject string `json:"subject,omitempty"`
	// SeenBy names the nodes that report it. One that was cut off has its own idea of who was unreachable.
	SeenBy []string `json:"seen_by,omitempty"`
}

// The kinds of event.
const (
	kindStart     = "start"
	kindElection  = "election"
	kindJoin      = "join"
	kindDeparture = "departure"
	kindSnapshot  = "snapshot"
	kindSetting   = "setting"
	kindAlert     = "alert"
	kindResolved  = "resolved"
	// KindAction is what a user has done on the dashboard.
	KindAction = "action"
)

// sameEventMs is how far apart two nodes may see one event.
const sameEventMs = 30_000

// Note adds an event to the timeline. Any user who may run INFO can read the text.
func (r *Recorder) Note(kind, text string) {
	r.add(r.node.Replica.Cluster.Now(), Event{Kind: kind, Text: text})
}

func (r *Recorder) add(atMs int64, events ...Event) {
	for _, e := range events {
		e.AtMs, e.Text = atMs, string(spell.AppendCut(nil, e.Text, textLimit))
		r.events.Add(e)
		r.noted.Store(true)
	}
}

// memberChanges goes by names, as people do. A node that comes back with an empty disk is a new
// member under the old name, and the old member is removed while the new one serves.
func memberChanges(before, after []cluster.Member) (events []Event) {
	add := func(kind, text string) { events = append(events, Event{Kind: kind, Text: text}) }
	byID := func(members []cluster.Member, id string) int {
		return slices.IndexFunc(members, func(m cluster.Member) bool { return m.ID == id })
	}
	namesake := func(members []cluster.Member, of cluster.Member) bool {
		return slices.ContainsFunc(members, func(m cluster.Member) bool { return m.Name == of.Name && m.ID != of.ID })
	}
	for _, m := range after {
		switch i := byID(before, m.ID); {
		case i < 0 && namesake(before, m):
			add(kindJoin, m.Name+" was replaced by a new member of that name")
		case i < 0:
			add(kindJoin, m.Name+" joined")
		case m.Alive && !before[i].Alive:
			add(kindJoin, m.Name+" is reachable")
		case !m.Alive && before[i].Alive && !namesake(after, m):
			add(kindDeparture, m.Name+" became unreachable")
		}
	}
	for _, m := range before {
		if byID(after, m.ID) < 0 && !namesake(after, m) {
			add(kindDeparture, m.Name+" left the cluster")
		}
	}
	return events
}

func elections(before, after cluster.Status) []Event {
	switch {
	case after.LeaderID == "" && before.LeaderID != "":
		return []Event{{Kind: kindElection, Text: before.LeaderName + " no longer leads"}}
	case after.LeaderID != "" && (after.LeaderID != before.LeaderID || after.Term != before.Term):
		return []Event{{Kind: kindElection, Text: fmt.Sprintf("%s leads in term %d", after.LeaderName, after.Term)}}
	}
	return nil
}

func settingChanges(before, after *setting.Values) (events []Event) {
	if before == after {
		return nil
	}
	for _, s := range setting.All() {
		from, to := s.Get(before), s.Get(after)
		if from == to {
			continue
		}
		e := Event{Kind: kindSetting, Text: s.Name + " was changed"}
		if !s.Secret {
			e.Values = Text(fmt.Sprintf("from %s to %s", cmp.Or(from, "nothing"), cmp.Or(to, "nothing")))
		}
		events = append(events, e)
	}
	return events
}

func byTime(a, b Event) int { return cmp.Compare(a.AtMs, b.AtMs) }

// ownEvents returns at most so many of the latest events in a range, and as many snapshots.
func (r *Recorder) ownEvents(fromMs, toMs int64, most int) (events []Event) {
	for _, series := range [][]Event{r.events.All(), r.snapshots.All()} {
		outside := func(e Event) bool { return e.AtMs < fromMs || e.AtMs > toMs }
		events = append(events, last(slices.DeleteFunc(slices.Clone(series), outside), most)...)
	}
	return events
}

// mergeEvents makes one event of what several nodes have seen, at the time of the first. The oldest come first.
func mergeEvents(answers []fleet.Answer[[]Event]) []Event {
	var all []Event
	for _, a := range answers {
		for _, e := range a.Value {
			e.SeenBy = []string{a.Name}
			all = append(all, e)
		}
	}
	slices.SortStableFunc(all, byTime)
	type identity struct{ kind, what, detail string }
	merged, latest := []Event{}, map[identity]int{}
	for _, e := range all {
		id := identity{e.Kind, cmp.Or(e.Alert, e.Text), e.Subject + e.Values}
		i, known := latest[id]
		if known && e.AtMs-merged[i].AtMs <= sameEventMs && !slices.Contains(merged[i].SeenBy, e.SeenBy[0]) {
			merged[i].SeenBy = append(merged[i].SeenBy, e.SeenBy...)
			continue
		}
		latest[id], merged = len(merged), append(merged, e)
	}
	return merged
}

// WithoutValues returns a copy of the events for a user who may not read settings.
func WithoutValues(events []Event) []Event {
	events = slices.Clone(events)
	for i := range events {
		events[i].Values = ""
	}
	return events
}
