package feeds

import (
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/stream"
)

// Lag is how far the slowest consumer groups of all feeds are behind. A record counts until the group
// has both read and acknowledged it.
type Lag struct {
	// Records is the most that any one group has yet to handle.
	Records int64
	// AgeMs is the age of the oldest of any group's.
	AgeMs int64
}

// MeasureLag looks at up to maxGroups groups of each feed, and scans nothing.
func MeasureLag(s *engine.State, now keyspace.Millis) (lag Lag) {
	for db := range keyspace.MaxDatabases {
		for _, f := range engine.SectionOf[*table](s)[db] {
			lag.include(s, db, f.stream, now)
		}
		for _, f := range changesOf(s).feeds[db] {
			lag.include(s, db, f.stream, now)
		}
	}
	return lag
}

func (l *Lag) include(state *engine.State, db int, name []byte, now keyspace.Millis) {
	e, _ := state.Keys.DB(db).Get(name)
	s, isStream := e.Object.(*stream.Stream)
	if !isStream || !state.Serves(db, name) {
		return
	}
	asked := 0
	for g := range s.Groups {
		records, oldest := int64(g.PendingCount()), stream.MaxID
		if next, found := firstUnread(s, g); found {
			unread, known := s.Lag(g)
			if !known || unread > int64(s.Len()) {
				unread = int64(s.Len())
			}
			records, oldest = records+unread, next
		}
		if g.PendingCount() > 0 {
			first, _ := g.PendingSpan()
			oldest.Ms = min(oldest.Ms, first.Ms)
		}
		l.Records = max(l.Records, records)
		l.AgeMs = max(l.AgeMs, int64(now)-int64(min(oldest.Ms, uint64(now))))
		asked++
		if asked == maxGroups {
			return
		}
	}
}

func firstUnread(s *stream.Stream, g *stream.Group) (stream.ID, bool) {
	if from, room := g.LastID.Next(); room {
		for e := range s.Range(from, stream.MaxID) {
			return e.ID, true
		}
	}
	return stream.ID{}, false
}
