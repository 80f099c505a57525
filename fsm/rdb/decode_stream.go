package rdb

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"

	"github.com/mayfly/mayfly/keyspace"
)

// A stream is stored as nodes. Each is a base ID and a listpack: the counts of
// live and deleted entries, the field names that entries may share, a zero, and
// the entries. An entry is its flags, its ID less the base, its content, and the
// number of items in all that.
const (
	entryDeleted     = 1
	entrySharesNames = 2
	idBytes          = 16
)

func parseID(p []byte) ID { return ID{binary.BigEndian.Uint64(p), binary.BigEndian.Uint64(p[8:])} }

func (d *decoder) id() ID { return ID{d.length(), d.length()} }

func (d *decoder) millis() keyspace.Millis { return keyspace.Millis(d.uint64()) }

func (d *decoder) stream(kind byte) {
	// Until the entries end, the piece describes the stream as far as it has come.
	var first ID
	d.times(func() { d.streamNode(&first) })
	read := d.piece.Stream

	length := d.length()
	s := Stream{LastID: d.id(), EntriesAdded: length}
	if !d.levelOne {
		// Redis loads a stream whose counters are off. Here the entries decide.
		length, s.EntriesAdded = read.EntriesAdded, read.EntriesAdded
		if s.LastID.compare(read.LastID) < 0 {
			s.LastID = read.LastID
		}
	}
	if kind != typeStream {
		d.id() // of the first entry
		s.MaxDeletedID, s.EntriesAdded = d.id(), d.length()
	}
	names := map[string]bool{}
	d.times(func() {
		g := Group{Name: d.name(names), LastID: d.id()}
		if kind == typeStream {
			g.EntriesRead = entriesUpTo(g.LastID, first, &s)
		} else {
			g.EntriesRead = int64(d.length())
		}
		d.pendingAndConsumers(&g, kind)
		s.Groups = append(s.Groups, g)
	})
	if d.counters != nil {
		d.restoreCounters(&s)
	}
	if length != read.EntriesAdded || s.LastID.compare(read.LastID) < 0 || s.EntriesAdded > math.MaxInt64 {
		d.reject("a stream's counters do not match its entries")
	}
	if d.rejection != "" {
		return
	}
	if d.ok() {
		d.emitGroups(s)
	}
	if d.source == nil && !d.levelOne {
		d.extras = d.payloadExtras()
	}
	if d.ok() && d.extras != nil {
		d.emitExtras(d.extras)
	}
}

func (d *decoder) streamNode(first *ID) {
	key := d.appendString(nil)
	if len(key) != idBytes {
		d.reject("a stream node has no ID")
		d.stringRuns(func([]byte) {})
		return
	}
	base, s := parseID(key), &d.piece.Stream
	d.unpack(listpack, func(c *cursor) {
		live := c.integer()
		c.integer() // deleted entries
		var shared [][]byte
		for n := c.integer(); n > 0 && d.ok(); n-- {
			shared = append(shared, bytes.Clone(c.text()))
			d.spend(elementBytes)
		}
		c.require(c.integer() == 0)
		for c.more() {
			e, deleted := d.streamEntry(c, base, shared)
			if deleted {
				continue
			}
			if s.EntriesAdded == 0 {
				*first = e.ID
			}
			c.require(e.ID.compare(s.LastID) > 0 && len(e.Pairs) > 0)
			s.LastID, s.EntriesAdded, live = e.ID, s.EntriesAdded+1, live-1
			d.add(e)
		}
		c.require(live == 0 || !d.levelOne)
	})
}

func (d *decoder) streamEntry(c *cursor, base ID, shared [][]byte) (e Element, deleted bool) {
	flags := c.integer()
	deleted = flags&entryDeleted != 0
	e.ID = ID{base.Ms + uint64(c.integer()), base.Seq + uint64(c.integer())}
	add := func(text []byte) {
		if !deleted {
			e.Pairs = append(e.Pairs, d.keep(text))
			d.spend(elementBytes)
		}
	}
	if flags&entrySharesNames != 0 {
		for i := 0; i < len(shared) && d.ok(); i++ {
			add(shared[i])
			add(c.text())
		}
	} else {
		for n := c.integer(); n > 0 && d.ok(); n-- {
			add(c.text())
			add(c.text())
		}
	}
	c.integer() // the number of items
	return e, deleted
}

// entriesUpTo is what Redis takes for a group's EntriesRead when the file has none.
func entriesUpTo(id, first ID, s *Stream) int64 {
	switch {
	case s.EntriesAdded == 0 || id == s.LastID:
		return int64(s.EntriesAdded)
	case id.compare(first) < 0:
		return 0
	case id == first:
		return 1
	}
	return -1
}

// name reads a name that must differ from those taken.
func (d *decoder) name(taken map[string]bool) []byte {
	name := d.appendString(nil)
	if taken[string(name)] {
		d.reject("a stream has two groups or consumers named %.80q", name)
	}
	taken[string(name)] = true
	d.spend(len(name) + elementBytes)
	return name
}

// pendingAndConsumers reads the group's pending entries, then the consumers
// that share them out. Until the last of those, no piece can be made.
func (d *decoder) pendingAndConsumers(g *Group, kind byte) {
	const nobody = -1
	d.times(func() {
		g.Pending = append(g.Pending, Pending{
			ID: parseID(d.fixed(idBytes)), Delivered: d.millis(), Deliveries: d.length(), Consumer: nobody,
		})
	})
	slices.SortFunc(g.Pending, func(a, b Pending) int { return a.ID.compare(b.ID) })
	names, unowned := map[string]bool{}, len(g.Pending)
	d.times(func() {
		c := Consumer{Name: d.name(names), Seen: d.millis()}
		c.Active = c.Seen
		if kind == typeStreamActive {
			c.Active = d.millis()
		}
		d.times(func() {
			i, found := slices.BinarySearchFunc(g.Pending, parseID(d.fixed(idBytes)), func(p Pending, id ID) int {
				return p.ID.compare(id)
			})
			if !found || g.Pending[i].Consumer != nobody {
				d.reject("a stream consumer holds an entry that is not pending for it")
				return
			}
			g.Pending[i].Consumer = len(g.Consumers)
			unowned--
		})
		g.Consumers = append(g.Consumers, c)
	})
	if unowned != 0 {
		d.reject("a stream has a pending entry with no consumer")
	}
}

func (d *decoder) restoreCounters(s *Stream) {
	in := input{window: d.counters}
	s.MaxDeletedID, s.EntriesAdded = ID{in.length(), in.length()}, in.length()
	for i := range s.Groups {
		g := &s.Groups[i]
		g.EntriesRead = int64(in.length())
		for j := range g.Consumers {
			g.Consumers[j].Active = keyspace.Millis(in.length())
		}
	}
	if !in.ok() || in.used != len(in.window) {
		d.fail("the field %s does not match its stream", auxCounters)
	}
}

// emitGroups ends a stream with as many pieces as its groups need.
func (d *decoder) emitGroups(s Stream) {
	groups, piece := s.Groups, &d.piece.Stream
	*piece, piece.Groups = s, nil
	for _, g := range groups {
		// part is g's share of the piece, and places has its consumers' indexes there.
		var part *Group
		var places map[int]int
		grow := func() {
			if d.size >= pieceBytes {
				d.emit()
				piece.Groups, part = nil, nil
			}
			d.size += elementBytes
			if part == nil {
				piece.Groups = append(piece.Groups, Group{Name: g.Name, LastID: g.LastID, EntriesRead: g.EntriesRead})
				part, places = &piece.Groups[len(piece.Groups)-1], map[int]int{}
				d.spend(len(g.Name))
				d.size += min(len(g.Name), pieceBytes/2)
			}
		}
		place := func(consumer int) int {
			if _, there := places[consumer]; !there {
				places[consumer], part.Consumers = len(part.Consumers), append(part.Consumers, g.Consumers[consumer])
				d.spend(len(g.Consumers[consumer].Name))
				d.size += len(g.Consumers[consumer].Name)
			}
			return places[consumer]
		}
		grow()
		for i := range g.Consumers {
			grow()
			place(i)
		}
		for _, p := range g.Pending {
			grow()
			p.Consumer = place(p.Consumer)
			part.Pending = append(part.Pending, p)
		}
	}
	d.emit()
}
