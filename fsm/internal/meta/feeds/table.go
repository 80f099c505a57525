package feeds

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/internal/data/arg"
	"github.com/mayfly/mayfly/fsm/internal/data/streams"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/meter"
	"github.com/mayfly/mayfly/keyspace/stream"
)

type feed struct {
	stream, pattern []byte
	values          bool
	maxLen          int
	// dropped counts the expiries that the stream's key could not take.
	dropped int64
}

// table holds each database's feeds in order of stream.
//
// A feed belongs to the database's number, and knows its stream only by name.
// The stream is an ordinary key, which may be deleted, flushed or swapped away
// like any other, and the next expiry makes it anew.
type table [keyspace.MaxDatabases][]feed

func find(feeds []feed, name []byte) (at int, found bool) {
	return slices.BinarySearchFunc(feeds, name, func(f feed, name []byte) int { return bytes.Compare(f.stream, name) })
}

func (t *table) WantsValues(db int) bool {
	return slices.ContainsFunc(t[db], func(f feed) bool { return f.values })
}

// The fields of an entry.
var (
	keyField      = []byte("key")
	typeField     = []byte("type")
	deadlineField = []byte("deadline")
)

// appending stands in for the command whose lookup met the dead key, so that the
// stream's lookup is not counted as a read of that command's.
var appending command.Spec

func (t *table) KeyRemoved(c *engine.Call, key []byte, e keyspace.Entry, evicted bool) {
	feeds := t[c.DB]
	// Opening a stream can find it dead. Leaving the streams themselves out keeps
	// that from coming back here for another round.
	if _, isStream := find(feeds, key); evicted || isStream {
		return
	}
	var plain, withValue [][]byte
	for i := range feeds {
		f := &feeds[i]
		if pattern := arg.NewPattern(c.Meter(), f.pattern); !pattern.Match(key) {
			continue
		}
		if plain == nil {
			plain = [][]byte{keyField, key, typeField, []byte(e.Type.String()),
				deadlineField, strconv.AppendInt(nil, int64(e.Deadline), 10)}
		}
		if !f.values {
			f.append(*c, plain)
			continue
		}
		if withValue == nil {
			withValue = appendValue(plain, e)
			c.Meter().ChargeEach(len(withValue[len(plain)+1]), 4*meter.Step)
		}
		f.append(*c, withValue)
	}
}

func (f *feed) append(c engine.Call, pairs [][]byte) {
	if box := outboxFor(&c, f.stream); box != nil {
		box.post(&c, pairs, f.maxLen)
		return
	}
	f.store(c, pairs)
}

// store adds a record to the stream, which this shard serves.
func (f *feed) store(c engine.Call, pairs [][]byte) {
	c.Spec, c.NoTouch = &appending, false
	s, err := streams.Open(&c, f.stream)
	if err != nil {
		f.dropped++
		return
	}
	if id, room := s.NextID(c.Now); !room || !s.Add(id, pairs, &stream.Trim{MaxLen: f.maxLen}) {
		f.dropped++
	}
}

func (t *table) clone() *table {
	var clone table
	for db, feeds := range t {
		clone[db] = slices.Clone(feeds)
	}
	return &clone
}

func (t *table) Fork() engine.Section { return t.clone() }

func (t *table) Freeze() func(*keyspace.Encoder) {
	frozen := t.clone()
	return func(e *keyspace.Encoder) {
		encodeByDatabase(e, frozen[:], func(f feed) { f.encode(e) })
	}
}

func (t *table) Load(d *keyspace.Decoder) {
	decodeByDatabase(d, t[:], func() feed { return decodeFeed(d) })
}

func (f *feed) encode(e *keyspace.Encoder) {
	e.Bytes(f.stream)
	e.Bytes(f.pattern)
	engine.EncodeBool(e, f.values)
	e.Int(int64(f.maxLen))
	e.Int(f.dropped)
}

func decodeFeed(d *keyspace.Decoder) feed {
	return feed{d.Bytes(), d.Bytes(), d.Uint() != 0, int(d.Int()), d.Int()}
}
