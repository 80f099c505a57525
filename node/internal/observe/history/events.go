package history

import (
	"fmt"
	"slices"

	"github.com/mayfly/mayfly/cluster"
)

// Event is an entry of the timeline.
type Event struct {
	AtMs int64 `json:"at_ms"`
	// Kind is election, join, departure or snapshot.
	Kind string `json:"kind"`
	Text string `json:"text"`
}

const kindSnapshot = "snapshot"

// changes tells what happened between two of one node's statuses.
func changes(before, after cluster.Status, atMs int64) (events []Event) {
	add := func(kind, text string) { events = append(events, Event{atMs, kind, text}) }
	find := func(members []cluster.Member, id string) int {
		return slices.IndexFunc(members, func(m cluster.Member) bool { return m.ID == id })
	}
	for _, m := range after.Members {
		switch i := find(before.Members, m.ID); {
		case i < 0 && len(before.Members) == 0:
			add("join", m.Name+" is a member")
		case i < 0:
			add("join", m.Name+" joined")
		case m.Alive && !before.Members[i].Alive:
			add("join", m.Name+" is reachable")
		case !m.Alive && before.Members[i].Alive:
			add("departure", m.Name+" became unreachable")
		}
	}
	for _, m := range before.Members {
		if find(after.Members, m.ID) < 0 {
			add("departure", m.Name+" left the cluster")
		}
	}
	if after.LeaderID == "" && before.LeaderID != "" {
		add("election", before.LeaderName+" no longer leads")
	} else if after.LeaderID != "" && (after.LeaderID != before.LeaderID || after.Term != before.Term) {
		add("election", fmt.Sprintf("%s leads in term %d", after.LeaderName, after.Term))
	}
	if before.ID != "" && after.SnapshotIndex > before.SnapshotIndex {
		add(kindSnapshot, fmt.Sprintf("%s has a snapshot at entry %d", after.Name, after.SnapshotIndex))
	}
	return events
}
