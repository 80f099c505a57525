package feeds

import (
	"bytes"
	"slices"
	"strings"

	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/stream"
)

// changeFeed is what FEED ADD makes. Its dropped also counts the records that MAXLEN has removed
// before a consumer group was done with them.
type changeFeed struct {
	feed
	// events is replaced, never changed.
	events []string
	// sequence is the number of the latest record, whether or not the stream could take it.
	sequence int64
	// lastID outlives the stream, so that IDs still rise after the stream has been deleted.
	lastID stream.ID
	// trimmed counts all the records that MAXLEN has removed.
	trimmed int64
}

// changeTable holds each database's change feeds in order of stream. It is the engine's Recorder.
type changeTable struct {
	feeds [keyspace.MaxDatabases][]*changeFeed
	// dropped and trimmed are sums over all feeds, deleted ones too, so that they never fall.
	dropped, trimmed int64

	// The rest is not state: it is empty between commands.
	notes []note
	// text holds the notes' keys.
	text     []byte
	appender appender
}

func changesOf(s *engine.State) *changeTable { return engine.SectionOf[*changeTable](s) }

func findChangeFeed(feeds []*changeFeed, name []byte) (at int, found bool) {
	return slices.BinarySearchFunc(feeds, name, func(f *changeFeed, name []byte) int {
		return bytes.Compare(f.stream, name)
	})
}

func (t *changeTable) clone() *changeTable {
	clone := &changeTable{dropped: t.dropped, trimmed: t.trimmed}
	for db, feeds := range t.feeds {
		for _, f := range feeds {
			clone.feeds[db] = append(clone.feeds[db], new(*f))
		}
	}
	return clone
}

func (t *changeTable) Fork() engine.Section { return t.clone() }

func (t *changeTable) Freeze() func(*keyspace.Encoder) {
	frozen := t.clone()
	return func(e *keyspace.Encoder) {
		e.Int(frozen.dropped)
		e.Int(frozen.trimmed)
		encodeByDatabase(e, frozen.feeds[:], func(f *changeFeed) {
			f.encode(e)
			e.String(strings.Join(f.events, ","))
			e.Int(f.sequence)
			e.Uint(f.lastID.Ms)
			e.Uint(f.lastID.Seq)
			e.Int(f.trimmed)
		})
	}
}

func (t *changeTable) Load(d *keyspace.Decoder) {
	t.dropped, t.trimmed = d.Int(), d.Int()
	decodeByDatabase(d, t.feeds[:], func() *changeFeed {
		return &changeFeed{
			feed: decodeFeed(d), events: strings.Split(d.String(), ","), sequence: d.Int(),
			lastID: stream.ID{Ms: d.Uint(), Seq: d.Uint()}, trimmed: d.Int(),
		}
	})
}
