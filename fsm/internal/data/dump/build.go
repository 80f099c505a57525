package dump

import (
	"bytes"

	"github.com/mayfly/mayfly/fsm/internal/data/hashes"
	"github.com/mayfly/mayfly/fsm/internal/data/sets"
	"github.com/mayfly/mayfly/fsm/internal/data/strs"
	"github.com/mayfly/mayfly/fsm/internal/data/zsets"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/rdb"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/hash"
	"github.com/mayfly/mayfly/keyspace/list"
	"github.com/mayfly/mayfly/keyspace/meter"
	"github.com/mayfly/mayfly/keyspace/set"
	"github.com/mayfly/mayfly/keyspace/stream"
	"github.com/mayfly/mayfly/keyspace/zset"
)

const (
	errChecksum resp.Error = "ERR DUMP payload version or checksum are wrong"
	errFormat   resp.Error = "ERR Bad data format"
)

// build makes a new entry of a payload's value.
func build(c *engine.Call, payload []byte) (e keyspace.Entry, err error) {
	e = c.Blank()
	c.Meter().Charge(meter.Work(len(payload))) // the checksum, and unpacking
	if !rdb.Intact(payload) {
		return e, errChecksum
	}
	err = readPayload(c, payload, func(piece *rdb.Value, _ bool) error {
		e.Type = piece.Type
		if err := extend(c, &e, piece); err != nil {
			return err
		}
		c.Meter().Reopen() // editing an Object commits, but this one is not stored yet
		return nil
	})
	if _, isReply := err.(resp.Error); err != nil && !isReply {
		err = errFormat
	}
	return e, err
}

// extend adds a piece to a value of its type, changing any Object in place. Its error is a reply, and
// leaves a sound value sound.
func extend(c *engine.Call, e *keyspace.Entry, piece *rdb.Value) error {
	switch {
	case piece.Type == keyspace.JSON:
		return restoreDocument(c, e, piece)
	case piece.Type == keyspace.Bloom:
		return extendFilter(c, e, piece)
	case !addElements(c, e, piece):
		return errFormat
	}
	return nil
}

// addElements reports whether every element was new and had a place.
func addElements(c *engine.Call, e *keyspace.Entry, piece *rdb.Value) bool {
	all := true
	// An editor's buffer goes on to the next editor.
	take := func(edited keyspace.Entry) { *e, e.Packed = edited, bytes.Clone(edited.Packed) }
	switch piece.Type {
	case keyspace.String:
		for run := range piece.Elements {
			if e.Object == nil && e.Packed == nil {
				c.Meter().Charge(meter.Work(len(run.Data)))
				e.Packed = bytes.Clone(run.Data)
			} else {
				all = strs.WriteAt(e, run.Data, strs.Len(*e)) == nil && all
			}
		}
	case keyspace.List:
		editor := list.Edit(*e, list.Limit(c.Settings.ListPackedSize))
		defer editor.Close()
		for element := range piece.Elements {
			editor.Push(element.Data)
		}
		take(editor.Entry())
	case keyspace.Set:
		editor := set.Edit(*e, sets.Limits(c))
		defer editor.Release()
		for member := range piece.Elements {
			all = editor.Add(member.Data) && all
		}
		take(editor.Entry())
	case keyspace.ZSet:
		editor := zset.Edit(*e, zsets.Options(c))
		defer editor.Close()
		editor.Expect(piece.Len, 0)
		for member := range piece.Elements {
			all = editor.Put(member.Data, member.Score) == zset.Added && all
		}
		take(editor.Entry())
	case keyspace.Hash:
		editor := hash.Edit(*e, hashes.Limits(c))
		defer editor.Release()
		for f := range piece.Elements {
			all = editor.Set(hash.Field{Name: f.Data, Value: f.Value, Deadline: f.Deadline}) && all
		}
		take(editor.Entry())
	case keyspace.Stream:
		if e.Object == nil {
			e.Object = new(stream.Stream)
		}
		all = extendStream(c, e.Object.(*stream.Stream), piece)
	}
	return all
}

func extendStream(c *engine.Call, s *stream.Stream, piece *rdb.Value) bool {
	all, limits := true, stream.Limits{Entries: c.Settings.StreamNodeEntries, Bytes: c.Settings.StreamNodeBytes}
	for entry := range piece.Elements {
		c.Meter().Charge(2 * meter.Allocation)
		for _, text := range entry.Pairs {
			c.Meter().Charge(meter.Visit + meter.Copy(len(text)))
		}
		all = s.Append(stream.ID(entry.ID), entry.Pairs, limits) && all
	}
	rest := &piece.Stream
	if stream.ID(rest.LastID).Less(s.LastID) {
		return false
	}
	s.Counters = stream.Counters{LastID: stream.ID(rest.LastID), MaxDeletedID: stream.ID(rest.MaxDeletedID),
		Added: max(int64(rest.EntriesAdded), int64(s.Len()))}
	for _, g := range rest.Groups {
		c.Meter().ChargeEach(1+len(g.Consumers)+len(g.Pending), stream.PendingPrice(len(g.Pending)))
		editor, found := s.EditGroup(string(g.Name))
		if !found {
			editor, _ = s.CreateGroup(string(g.Name), stream.ID(g.LastID), max(g.EntriesRead, stream.Unknown))
		}
		names := make([]string, len(g.Consumers))
		for i, consumer := range g.Consumers {
			names[i] = string(consumer.Name)
			editor.PutConsumer(names[i], consumer.Seen, consumer.Active)
		}
		for _, p := range g.Pending {
			editor.Assign(stream.Pending{ID: stream.ID(p.ID), Consumer: names[p.Consumer],
				Delivered: p.Delivered, Deliveries: int64(p.Deliveries)})
		}
	}
	return restoreExtras(c.Meter(), s, &rest.Extras) && all
}
