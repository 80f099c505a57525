package feeds

import (
	"strconv"

	"github.com/mayfly/mayfly/fsm/internal/data/streams"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/keyspace/meter"
	"github.com/mayfly/mayfly/keyspace/stream"
)

// This file is the second half of engine.Recorder: it turns notes into entries of streams.

// These bound what one record costs. They are part of the log's meaning.
const (
	// maxTrimmed is the most old records that one new record removes, as after MAXLEN has been lowered.
	maxTrimmed = 128
	// maxGroups is how many of a stream's groups are asked whether they have read a record.
	maxGroups = 32
)

// The fields with which every record of a change feed starts.
var (
	eventField    = []byte("event")
	sequenceField = []byte("seq")
)

// appender is memory that is used again for each record.
type appender struct {
	call  engine.Call
	pairs [][]byte
	text  []byte
}

func (t *changeTable) Append(c *engine.Call) {
	a := &t.appender
	for i := 0; i < len(t.notes); i++ {
		n := t.notes[i]
		a.call = engine.Call{Step: c.Step, Op: engine.Op{DB: n.db}, Spec: &appending}
		if n.rescued != nil {
			a.call.Store(n.feed.stream, *n.rescued)
		}
		if box := outboxFor(&a.call, n.feed.stream); box != nil {
			box.post(&a.call, a.fields(&n), n.feed.maxLen)
		} else {
			t.store(&n)
		}
	}
	clear(t.notes)
	t.notes, t.text = t.notes[:0], t.text[:0]
	if cap(t.notes) > 1<<10 || cap(t.text) > 64<<10 {
		t.notes, t.text = nil, nil
	}
}

// store numbers a note, and adds its record to a stream that this shard serves. The appender has its call.
func (t *changeTable) store(n *note) {
	n.feed.sequence++
	dropped, trimmed := t.appender.append(n)
	n.feed.dropped += dropped
	n.feed.trimmed += trimmed
	t.dropped += dropped
	t.trimmed += trimmed
}

// append adds a note's record to its feed's stream, and returns how many records were lost.
func (a *appender) append(n *note) (dropped, trimmed int64) {
	c, f := &a.call, n.feed
	s, err := streams.Open(c, f.stream)
	if err != nil {
		return 1, 0
	}
	id, room := s.NextID(c.Now)
	if room && !f.lastID.Less(id) {
		id, room = f.lastID.Next()
	}
	if !room {
		return 1, 0
	}
	// A client can push the stream's IDs far ahead, or to their end. That must not outlive the stream.
	if id.Ms <= uint64(c.Now) {
		f.lastID = id
	}
	var trim *stream.Trim
	excess := min(s.Len()+1-f.maxLen, maxTrimmed)
	if excess > 0 {
		trim = &stream.Trim{MaxLen: s.Len() + 1 - excess}
		dropped, trimmed = unread(c.Meter(), s.Stream, excess), int64(excess)
	}
	s.Add(id, a.fields(n), trim)
	clear(a.pairs)
	return dropped, trimmed
}

// fields returns a record's names and values in turn.
func (a *appender) fields(n *note) [][]byte {
	c := &a.call
	a.text = strconv.AppendInt(append(a.text[:0], n.event...), n.feed.sequence, 10)
	a.pairs = append(a.pairs[:0], eventField, a.text[:len(n.event)], sequenceField, a.text[len(n.event):])
	if n.key == nil {
		a.pairs = append(a.pairs, n.details...)
		return a.pairs
	}
	c.Meter().Charge(meter.Key + meter.Copy(len(n.key)))
	a.pairs = append(append(a.pairs, keyField, n.key), n.details...)
	if n.details == nil {
		// This goes round the gate: a key that was stored dead gets its own record when it is removed.
		e, _ := c.Database().Get(n.key)
		a.pairs = n.feed.appendDetails(a.pairs, c.Meter(), e, c.Now)
	}
	return a.pairs
}

// unread counts those of the stream's oldest entries that some group has not both read and acknowledged.
func unread(m *meter.Meter, s *stream.Stream, oldest int) (count int64) {
	if s.GroupCount() == 0 {
		return 0
	}
	for e := range s.All() {
		asked := 0
		for g := range s.Groups {
			m.Charge(meter.Visit + meter.Search(g.PendingCount()))
			if _, pending := g.Pending(e.ID); pending || g.LastID.Less(e.ID) {
				count++
				break
			}
			asked++
			if asked == maxGroups {
				break
			}
		}
		oldest--
		if oldest == 0 {
			break
		}
	}
	return count
}
