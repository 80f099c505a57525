package feeds

import (
	"maps"

	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/shard"
	"github.com/mayfly/mayfly/keyspace"
)

// Main decides which feeds there are. A feed's counters are kept by the shard that serves its stream, and move with it.

func (t *table) Share(e *keyspace.Encoder) { t.Freeze()(e) }

func (t *table) Adopt(c *engine.Call, d *keyspace.Decoder) {
	var next table
	next.Load(d)
	for db, feeds := range next {
		for i := range feeds {
			f := &feeds[i]
			f.dropped = 0
			if at, known := find(t[db], f.stream); known {
				f.dropped = t[db][at].dropped
			} else {
				adoptStream(c, db, f.stream)
			}
		}
	}
	*t = next
}

func (t *changeTable) Share(e *keyspace.Encoder) { t.Freeze()(e) }

func (t *changeTable) Adopt(c *engine.Call, d *keyspace.Decoder) {
	var next changeTable
	next.Load(d)
	for db, feeds := range next.feeds {
		for i, given := range feeds {
			var f *changeFeed
			if at, known := findChangeFeed(t.feeds[db], given.stream); known {
				f = t.feeds[db][at]
			} else {
				f = &changeFeed{sequence: adoptStream(c, db, given.stream)}
			}
			given.dropped = f.dropped
			f.feed, f.events = given.feed, given.events
			feeds[i] = f
		}
	}
	t.feeds = next.feeds
}

// adoptStream is ensureStream for a feed that main has accepted. If the key has another type, records are dropped.
func adoptStream(c *engine.Call, db int, name []byte) (sequence int64) {
	sequence, _ = ensureStream(&engine.Call{Step: c.Step, Op: engine.Op{DB: db}, Spec: &appending}, name)
	return sequence
}

// ForgetDeleted empties the outboxes of feeds that no longer exist.
func ForgetDeleted(s *engine.State) {
	expiries, changes := engine.SectionOf[*table](s), changesOf(s)
	for at, box := range exchangeOf(s).outboxes {
		_, isExpiry := find(expiries[at.db], []byte(at.stream))
		_, isChange := findChangeFeed(changes.feeds[at.db], []byte(at.stream))
		if !isExpiry && !isChange {
			box.cut(box.gone + int64(len(box.records)))
		}
	}
}

// Pack writes what goes with the streams in sealed slots: the feeds with their counters, and the numbers taken.
func Pack(s *engine.State, e *keyspace.Encoder) {
	engine.SectionOf[*table](s).Freeze()(e)
	changesOf(s).Freeze()(e)
	taken := maps.Clone(exchangeOf(s).taken)
	maps.DeleteFunc(taken, func(at address, _ map[string]int64) bool {
		return !s.Standing.Claim.Sealed.Has(shard.Slot([]byte(at.stream)))
	})
	encodeTaken(e, taken)
}

// Unpack reads what Pack wrote, on the shard that now serves the slots.
func Unpack(s *engine.State, d *keyspace.Decoder, slots *shard.Set) {
	var expiries table
	var changes changeTable
	expiries.Load(d)
	changes.Load(d)
	exchangeOf(s).decodeTaken(d)
	for db := range s.Standing.Databases.All() {
		own := engine.SectionOf[*table](s)[db]
		for _, f := range expiries[db] {
			if at, known := find(own, f.stream); known && slots.Has(shard.Slot(f.stream)) {
				own[at].dropped = f.dropped
			}
		}
		for _, f := range changes.feeds[db] {
			if at, known := findChangeFeed(changesOf(s).feeds[db], f.stream); known && slots.Has(shard.Slot(f.stream)) {
				to := changesOf(s).feeds[db][at]
				to.dropped, to.trimmed, to.sequence, to.lastID = f.dropped, f.trimmed, f.sequence, f.lastID
			}
		}
	}
}
