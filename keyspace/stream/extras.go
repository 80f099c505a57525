package stream

import (
	"math"

	"github.com/mayfly/mayfly/keyspace"
)

// Receipts and queues came with the second version of the snapshot format. A stream that has neither is
// written as in the first. Any other has withExtras added to its number of groups, and goes on with:
//
//	seconds of retention, or 0; if not 0: count, added, repeats,
//	  receipts: producer, message, ID
//	for each group: 0, or 1 if it has a queue; if so: releases,
//	  released entries: ID, deliveries, place in the order of release
//	  pending entries that are not in the queue: ID
const withExtras = 1 << 62

func (s *Stream) hasExtras() bool {
	for g := range s.Groups {
		if g.HasQueue() {
			return true
		}
	}
	return s.receipts != nil
}

func (s *Stream) encodeExtras(e *keyspace.Encoder) {
	if s.receipts == nil {
		e.Uint(0)
	} else {
		s.receipts.encode(e)
	}
	for g := range s.Groups {
		if g.HasQueue() {
			e.Uint(1)
			g.encodeQueue(e)
		} else {
			e.Uint(0)
		}
	}
}

func (rs *Receipts) encode(e *keyspace.Encoder) {
	e.Uint(uint64(rs.Retention.Seconds))
	e.Uint(uint64(rs.Retention.Count))
	e.Int(rs.Added)
	e.Int(rs.Repeats)
	e.Uint(uint64(rs.Len()))
	for r := range rs.All() {
		e.String(r.Producer)
		e.String(r.Message)
		encodeID(e, r.ID)
	}
}

func (g *Group) encodeQueue(e *keyspace.Encoder) {
	e.Uint(g.releases)
	e.Uint(uint64(g.ReleasedCount()))
	for p := range g.PendingFrom(ID{}) {
		if p.Released != 0 {
			encodeID(e, p.ID)
			e.Int(p.Deliveries)
			e.Uint(p.Released)
		}
	}
	dequeued := g.pending.Len() - g.queue.Len()
	e.Uint(uint64(dequeued))
	for p := range g.PendingFrom(ID{}) {
		if dequeued == 0 {
			break
		}
		if _, queued := g.queue.Get(p); !queued {
			encodeID(e, p.ID)
			dequeued--
		}
	}
}

func (s *Stream) decodeExtras(d *keyspace.Decoder, groups []string) {
	if seconds := d.Uint(); seconds != 0 {
		retention := Retention{int(min(seconds, math.MaxInt32)), int(min(d.Uint(), math.MaxInt32))}
		if !retention.Valid() {
			d.Fail(errDamaged)
			return
		}
		s.SetRetention(retention)
		s.receipts.Added, s.receipts.Repeats = d.Int(), d.Int()
		for n := d.Uint(); n > 0 && d.Err() == nil; n-- {
			s.receipts.Put(Receipt{d.String(), d.String(), decodeID(d)})
		}
	}
	for _, name := range groups {
		if d.Uint() != 0 {
			g, _ := s.EditGroup(name)
			g.decodeQueue(d)
		}
	}
}

func (e Editor) decodeQueue(d *keyspace.Decoder) {
	e.MakeQueue()
	e.releases = d.Uint()
	for n := d.Uint(); n > 0 && d.Err() == nil; n-- {
		p := Pending{ID: decodeID(d), Deliveries: d.Int(), Released: d.Uint()}
		if p.Released == 0 || p.Released > e.releases {
			d.Fail(errDamaged)
			return
		}
		e.putReleased(p)
	}
	for n := d.Uint(); n > 0 && d.Err() == nil; n-- {
		if p, found := e.Pending(decodeID(d)); found {
			e.Dequeue(p)
		} else {
			d.Fail(errDamaged)
		}
	}
}
