package fsm

import (
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/internal/meta/feeds"
	"github.com/mayfly/mayfly/keyspace"
)

// FeedLosses returns the records that change feeds have lost before their consumers had them, and
// all that MAXLEN has removed. Both counts are replicated. There are none during a restore.
func (m *Machine) FeedLosses() (dropped, trimmed int64, ok bool) {
	ok = m.reading(0, func(step *engine.Step) { dropped, trimmed = feeds.Losses(step.State) })
	return dropped, trimmed, ok
}

// FeedLag is how far the slowest consumer groups of all feeds are behind.
type FeedLag = feeds.Lag

// FeedLag measures it at the later of now and log time.
func (m *Machine) FeedLag(now keyspace.Millis) (lag FeedLag) {
	m.reading(now, func(step *engine.Step) { lag = feeds.MeasureLag(step.State, step.Now) })
	return lag
}
