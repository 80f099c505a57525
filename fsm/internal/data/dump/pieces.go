package dump

import (
	"bytes"
	"slices"

	"github.com/mayfly/mayfly/fsm/rdb"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/bloom"
)

const (
	// pieceBytes is about the most of a value that goes in one payload.
	pieceBytes = 256 << 10
	// elementBytes is what an element counts for beside its own bytes.
	elementBytes = 32
)

// PayloadOptions say how a value is to be written.
type PayloadOptions struct {
	// Now decides what is dead, and left out.
	Now keyspace.Millis
	// Whole asks for one payload, however large.
	Whole bool
	// NoActiveTimes gives a stream a form that Redis 7.0 reads.
	NoActiveTimes bool
}

// Payloads passes a value to take as DUMP payloads, which add up as those of IMPORT PUT do, until
// that returns false. It reports whether there is a value that is alive.
func Payloads(e keyspace.Entry, o PayloadOptions, take func(payload []byte, first, last bool) bool) (alive bool) {
	passed := func(d keyspace.Deadline) bool { return d.Passed(o.Now) }
	if e.Type == keyspace.None || passed(e.Deadline) {
		return false
	}
	v := export(e, passed)
	if e.Type == keyspace.Hash && v.Len == 0 {
		return false
	}
	if o.NoActiveTimes {
		for _, g := range v.Stream.Groups {
			for i := range g.Consumers {
				g.Consumers[i].Active = g.Consumers[i].Seen
			}
		}
	}
	if o.Whole || e.Type == keyspace.JSON || e.Size(nil) <= pieceBytes {
		take(rdb.AppendPayload(nil, v), true, true)
		return true
	}
	if e.Type == keyspace.Bloom {
		cutFilter(e.Object.(*bloom.Filter), take)
		return true
	}
	c := cutter{piece: rdb.Value{Type: v.Type}, take: take}
	for element := range v.Elements {
		for v.Type == keyspace.String && len(element.Data) > pieceBytes && !c.stopped {
			c.add(rdb.Element{Data: element.Data[:pieceBytes]})
			element.Data = element.Data[pieceBytes:]
		}
		if c.stopped {
			return true
		}
		c.add(element)
	}
	c.piece.Stream = v.Stream
	c.emit(true)
	return true
}

func cutFilter(f *bloom.Filter, take func(payload []byte, first, last bool) bool) {
	var bits, payload []byte
	for at, more := 0, true; more; at += pieceBytes {
		bits = f.Bits.AppendRange(bits[:0], at, at+pieceBytes)
		payload = rdb.AppendPayload(payload[:0], &rdb.Value{Type: keyspace.Bloom, Len: len(bits),
			Elements: slices.Values([]rdb.Element{{Data: bits}}), Bloom: rdb.Bloom{Shape: f.Shape, Offset: at}})
		last := at+pieceBytes >= f.Bits.Len()
		more = take(payload, at == 0, last) && !last
	}
}

// cutter gathers a piece, and passes it on once it is full and another element has come.
type cutter struct {
	take     func(payload []byte, first, last bool) bool
	piece    rdb.Value
	elements []rdb.Element
	size     int
	emitted  int
	payload  []byte
	stopped  bool
}

// add copies the element, whose bytes may be those of an iterator's buffer.
func (c *cutter) add(e rdb.Element) {
	if c.size >= pieceBytes {
		c.emit(false)
	}
	e.Data, e.Value, e.Pairs = bytes.Clone(e.Data), bytes.Clone(e.Value), slices.Clone(e.Pairs)
	c.size += len(e.Data) + len(e.Value) + elementBytes
	for i, text := range e.Pairs {
		e.Pairs[i] = bytes.Clone(text)
		c.size += len(text)
	}
	c.elements = append(c.elements, e)
	p := &c.piece
	if p.Type == keyspace.String {
		p.Len += len(e.Data)
	} else {
		p.Len++
	}
	if p.Type == keyspace.Stream {
		p.Stream.LastID = e.ID
		p.Stream.EntriesAdded++
	}
	if e.Deadline != 0 && (p.FieldDeadline == 0 || e.Deadline < p.FieldDeadline) {
		p.FieldDeadline = e.Deadline
	}
}

func (c *cutter) emit(last bool) {
	c.piece.Elements = slices.Values(c.elements)
	c.payload = rdb.AppendPayload(c.payload[:0], &c.piece)
	c.stopped = c.stopped || !c.take(c.payload, c.emitted == 0, last)
	c.emitted++
	c.elements, c.size = c.elements[:0], 0
	c.piece.Len, c.piece.FieldDeadline = 0, 0
}
