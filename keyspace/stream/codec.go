package stream

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/mayfly/mayfly/keyspace"
)

var errDamaged = errors.New("a stream is damaged")

func encodeID(e *keyspace.Encoder, id ID) {
	e.Uint(id.Ms)
	e.Uint(id.Seq)
}

func decodeID(d *keyspace.Decoder) ID { return ID{d.Uint(), d.Uint()} }

// Encode implements keyspace.Object. The format is part of the snapshot's, and
// follows its version. Every list comes after its length:
//
//	last ID, highest deleted ID, entries added
//	blocks: base, newest, entries appended, names, data
//	groups: name, last ID, entries read,
//	  consumers: name, seen, active,
//	    pending entries: ID, delivered, deliveries
//	extras, if the stream has any: see withExtras
func (s *Stream) Encode(e *keyspace.Encoder) {
	encodeID(e, s.LastID)
	encodeID(e, s.MaxDeletedID)
	e.Int(s.Added)
	e.Uint(uint64(s.Blocks()))
	encodeBlock := func(b block) bool {
		encodeID(e, b.base)
		encodeID(e, b.newest)
		e.Uint(uint64(b.appended))
		e.Bytes(b.names)
		e.Bytes(b.data)
		return e.Err() == nil
	}
	if s.sealed != nil {
		s.sealed.Scan(encodeBlock)
	}
	if s.Blocks() > 0 {
		encodeBlock(s.tail)
	}
	groups := uint64(s.GroupCount())
	if s.hasExtras() {
		groups |= withExtras
	}
	e.Uint(groups)
	for g := range s.Groups {
		g.encode(e)
	}
	if groups&withExtras != 0 {
		s.encodeExtras(e)
	}
}

func (g *Group) encode(e *keyspace.Encoder) {
	e.String(g.Name)
	encodeID(e, g.LastID)
	e.Int(g.Read)
	e.Uint(uint64(g.ConsumerCount()))
	for c := range g.Consumers {
		e.String(c.Name)
		e.Int(int64(c.Seen))
		e.Int(int64(c.Active))
		e.Uint(uint64(c.pending))
		for p := range g.HeldFrom(c.Name, ID{}) {
			encodeID(e, p.ID)
			e.Int(int64(p.Delivered))
			e.Int(p.Deliveries)
		}
	}
}

// Decode reads what Encode wrote.
func Decode(d *keyspace.Decoder) (*Stream, error) {
	s := &Stream{Counters: Counters{decodeID(d), decodeID(d), d.Int()}}
	var previous ID
	for n := d.Uint(); n > 0 && d.Err() == nil; n-- {
		b := block{base: decodeID(d), newest: decodeID(d), appended: int(min(d.Uint(), math.MaxInt32)),
			names: d.Bytes(), data: d.Bytes()}
		last, ok := b.recount()
		if !ok || !previous.Less(b.base) || b.count > 0 && s.LastID.Less(last) || b.count == 0 && s.Blocks() > 0 {
			d.Fail(errDamaged)
			break
		}
		s.seal()
		s.tail, s.size, s.length, previous = b, s.size+b.size(), s.length+b.count, last
	}
	var names []string
	groups := d.Uint()
	for n := groups &^ withExtras; n > 0 && d.Err() == nil; n-- {
		if g, fresh := s.CreateGroup(d.String(), decodeID(d), d.Int()); fresh {
			g.decodeConsumers(d)
			names = append(names, g.Name)
		} else {
			d.Fail(errDamaged)
		}
	}
	if groups&withExtras != 0 && d.Err() == nil {
		s.decodeExtras(d, names)
	}
	return s, d.Err()
}

func (e Editor) decodeConsumers(d *keyspace.Decoder) {
	for n := d.Uint(); n > 0 && d.Err() == nil; n-- {
		name := d.String()
		e.PutConsumer(name, keyspace.Millis(d.Int()), keyspace.Millis(d.Int()))
		for held := d.Uint(); held > 0 && d.Err() == nil; held-- {
			e.Assign(Pending{ID: decodeID(d), Consumer: name, Delivered: keyspace.Millis(d.Int()), Deliveries: d.Int()})
		}
	}
}

// recount checks a block from outside and sets its count. It returns the ID of
// the last entry, or the base if there is none.
func (b *block) recount() (last ID, ok bool) {
	names := countStrings(b.names)
	last = b.base
	for offset := 0; offset < len(b.data); b.count++ {
		rest, field := b.data[offset:], uint64(0)
		for range 3 {
			var n int
			field, n = binary.Uvarint(rest)
			if n <= 0 {
				return last, false
			}
			rest = rest[n:]
		}
		if field>>1 > uint64(len(rest)) {
			return last, false
		}
		var e Entry
		e, offset = b.at(offset)
		strings, shared := countStrings(e.body), field&1 != 0
		if strings <= 0 || shared && strings != names || !shared && strings%2 != 0 ||
			e.ID.Less(last) || e.ID == last && b.count > 0 {
			return last, false
		}
		last = e.ID
	}
	return last, names > 0 && b.appended >= max(b.count, 1) && (b.count == 0 || !b.newest.Less(last))
}

// countStrings returns -1 if p is not a series of whole strings.
func countStrings(p []byte) (count int) {
	for ; len(p) > 0; count++ {
		if length, n := binary.Uvarint(p); n <= 0 || length > uint64(len(p)-n) {
			return -1
		}
		_, p = cutString(p)
	}
	return count
}
