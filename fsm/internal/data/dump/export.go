package dump

import (
	"github.com/mayfly/mayfly/fsm/internal/data/strs"
	"github.com/mayfly/mayfly/fsm/rdb"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/bloom"
	"github.com/mayfly/mayfly/keyspace/hash"
	"github.com/mayfly/mayfly/keyspace/list"
	"github.com/mayfly/mayfly/keyspace/meter"
	"github.com/mayfly/mayfly/keyspace/set"
	"github.com/mayfly/mayfly/keyspace/stream"
	"github.com/mayfly/mayfly/keyspace/zset"
)

// export describes a stored value, less its dead fields, without copying its elements.
func export(e keyspace.Entry, passed func(keyspace.Deadline) bool) *rdb.Value {
	v := &rdb.Value{Type: e.Type}
	switch e.Type {
	case keyspace.String:
		v.Len, v.Elements = strs.Len(e), func(yield func(rdb.Element) bool) {
			strs.Chunks(e, 0, v.Len, func(p []byte) bool { return yield(rdb.Element{Data: p}) })
		}
	case keyspace.List:
		v.Len, v.Elements = list.Of(e).Len(), func(yield func(rdb.Element) bool) {
			list.Of(e).All()(func(p []byte) bool { return yield(rdb.Element{Data: p}) })
		}
	case keyspace.Set:
		v.Len, v.Elements = set.Len(e), func(yield func(rdb.Element) bool) {
			set.All(e)(func(p []byte) bool { return yield(rdb.Element{Data: p}) })
		}
	case keyspace.ZSet:
		v.Len, v.Elements = zset.Of(e).Len(), func(yield func(rdb.Element) bool) {
			zset.Of(e).All()(func(p []byte, score float64) bool { return yield(rdb.Element{Data: p, Score: score}) })
		}
	case keyspace.Hash:
		exportHash(v, e, passed)
	case keyspace.Stream:
		exportStream(e.Meter, v, e.Object.(*stream.Stream))
	case keyspace.JSON:
		exportDocument(v, e)
	case keyspace.Bloom:
		exportFilter(v, e.Object.(*bloom.Filter))
	}
	return v
}

func exportHash(v *rdb.Value, e keyspace.Entry, passed func(keyspace.Deadline) bool) {
	v.Elements = func(yield func(rdb.Element) bool) {
		hash.All(e)(func(f hash.Field) bool {
			return passed(f.Deadline) || yield(rdb.Element{Data: f.Name, Value: f.Value, Deadline: f.Deadline})
		})
	}
	if !passed(e.FieldDeadline) {
		v.Len, v.FieldDeadline = hash.Len(e), e.FieldDeadline
		return
	}
	for f := range v.Elements {
		v.Len++
		if f.Deadline != 0 && (v.FieldDeadline == 0 || f.Deadline < v.FieldDeadline) {
			v.FieldDeadline = f.Deadline
		}
	}
}

func exportStream(m *meter.Meter, v *rdb.Value, s *stream.Stream) {
	v.Len, v.Elements = s.Len(), func(yield func(rdb.Element) bool) {
		var pairs [][]byte
		s.All()(func(entry stream.Entry) bool {
			pairs = pairs[:0]
			for field, value := range entry.Fields {
				pairs = append(pairs, field, value)
			}
			m.ChargeEach(len(pairs)+4, meter.Visit)
			return yield(rdb.Element{ID: rdb.ID(entry.ID), Pairs: pairs})
		})
	}
	v.Stream = rdb.Stream{LastID: rdb.ID(s.LastID), MaxDeletedID: rdb.ID(s.MaxDeletedID), EntriesAdded: uint64(s.Added)}
	v.Stream.Extras = exportExtras(m, s)
	for g := range s.Groups {
		group := rdb.Group{Name: []byte(g.Name), LastID: rdb.ID(g.LastID), EntriesRead: g.Read}
		places := map[string]int{}
		for c := range g.Consumers {
			places[c.Name] = len(group.Consumers)
			group.Consumers = append(group.Consumers,
				rdb.Consumer{Name: []byte(c.Name), Seen: c.Seen, Active: c.Active})
		}
		if _, exists := places[standIn]; !exists && g.ReleasedCount() > 0 {
			places[standIn] = len(group.Consumers)
			group.Consumers = append(group.Consumers, rdb.Consumer{Name: []byte(standIn)})
		}
		for p := range g.PendingFrom(stream.ID{}) {
			group.Pending = append(group.Pending, rdb.Pending{ID: rdb.ID(p.ID), Consumer: places[p.Consumer],
				Delivered: p.Delivered, Deliveries: uint64(p.Deliveries)})
		}
		v.Stream.Groups = append(v.Stream.Groups, group)
	}
}
