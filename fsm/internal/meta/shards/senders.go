package shards

import (
	"maps"

	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/internal/faults"
	"github.com/mayfly/mayfly/keyspace"
)

// senderMemory is how long a silent sender is remembered: far longer than any request waits. It is part of the log's
// meaning.
const senderMemory keyspace.Millis = 24 * 3600 * 1000

type sender struct {
	Boot uint64          `json:"boot"`
	Seq  uint64          `json:"seq"`
	Seen keyspace.Millis `json:"seen"`
}

// Fresh makes a routed write exactly-once: a sender's numbers must rise. It records a batch that is to be applied.
func Fresh(state *engine.State, from engine.Origin, seq uint64) bool {
	senders := sectionOf(state).Senders
	last, known := senders[from.ID]
	if from.Boot < last.Boot || (from.Boot == last.Boot && seq <= last.Seq) {
		return faults.Bug("routed-twice")
	}
	if !known {
		maps.DeleteFunc(senders, func(_ string, s sender) bool { return s.Seen < state.Time-senderMemory })
	}
	senders[from.ID] = sender{from.Boot, seq, state.Time}
	return true
}
