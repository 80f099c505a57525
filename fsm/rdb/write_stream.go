package rdb

import (
	"bytes"
	"encoding/binary"
)

// A node ends at either of Redis's default bounds.
const (
	nodeEntries = 100
	nodeBytes   = 4096
)

// nodeFill decides where nodes end.
type nodeFill struct{ entries, bytes int }

// add reports whether the entry is the last of its node.
func (f *nodeFill) add(e Element) bool {
	f.entries++
	for _, p := range e.Pairs {
		f.bytes += len(p)
	}
	full := f.entries == nodeEntries || f.bytes >= nodeBytes
	if full {
		*f = nodeFill{}
	}
	return full
}

func (o *output) id(id ID) {
	o.length(id.Ms)
	o.length(id.Seq)
}

func (o *output) rawID(id ID) {
	var p [idBytes]byte
	binary.BigEndian.PutUint64(p[:], id.Ms)
	binary.BigEndian.PutUint64(p[8:], id.Seq)
	o.raw(p[:])
}

func (o *output) stream(kind byte, v *Value) {
	first := o.streamNodes(v)
	s := &v.Stream
	o.count(v.Len)
	o.id(s.LastID)
	if kind != typeStream {
		o.id(first)
		o.id(s.MaxDeletedID)
		o.length(s.EntriesAdded)
	}
	o.count(len(s.Groups))
	for i := range s.Groups {
		o.group(kind, &s.Groups[i])
	}
}

// streamNodes goes through the entries twice, since the number of nodes, and
// of entries in each, comes ahead of them. It returns the first entry's ID.
func (o *output) streamNodes(v *Value) (first ID) {
	var sizes []uint8
	var fill nodeFill
	for e := range v.Elements {
		if len(sizes) == 0 {
			first = e.ID
		}
		if fill.entries == 0 {
			sizes = append(sizes, 0)
		}
		sizes[len(sizes)-1]++
		fill.add(e)
	}
	o.count(len(sizes))
	var n node
	for e := range v.Elements {
		if n.left == 0 {
			n.start(e, sizes[0])
			sizes = sizes[1:]
		}
		n.add(e)
		if n.left == 0 {
			o.count(idBytes)
			o.rawID(n.base)
			o.text(n.finish())
		}
	}
	return first
}

// node packs entries, which share the field names of the first where they can.
type node struct {
	packer
	base  ID
	names [][]byte
	left  uint8
}

func (n *node) start(e Element, entries uint8) {
	n.reset()
	n.base, n.names, n.left = e.ID, n.names[:0], entries
	n.integer(int64(entries))
	n.integer(0)
	n.integer(int64(len(e.Pairs) / 2))
	for i := 0; i < len(e.Pairs); i += 2 {
		n.names = append(n.names, bytes.Clone(e.Pairs[i]))
		n.text(e.Pairs[i])
	}
	n.integer(0)
}

func (n *node) add(e Element) {
	shares := len(e.Pairs) == 2*len(n.names)
	for i := 0; shares && i < len(n.names); i++ {
		shares = bytes.Equal(n.names[i], e.Pairs[2*i])
	}
	before, flags := n.items, int64(0)
	if shares {
		flags = entrySharesNames
	}
	n.integer(flags)
	n.integer(int64(e.ID.Ms - n.base.Ms))
	n.integer(int64(e.ID.Seq - n.base.Seq))
	if !shares {
		n.integer(int64(len(e.Pairs) / 2))
	}
	for i, p := range e.Pairs {
		if !shares || i%2 == 1 {
			n.text(p)
		}
	}
	n.integer(int64(n.items - before))
	n.left--
}

func (o *output) group(kind byte, g *Group) {
	o.text(g.Name)
	o.id(g.LastID)
	if kind != typeStream {
		o.length(uint64(g.EntriesRead))
	}
	held := make([][]ID, len(g.Consumers))
	o.count(len(g.Pending))
	for _, p := range g.Pending {
		o.rawID(p.ID)
		o.uint64(uint64(p.Delivered))
		o.length(p.Deliveries)
		held[p.Consumer] = append(held[p.Consumer], p.ID)
	}
	o.count(len(g.Consumers))
	for i, c := range g.Consumers {
		o.text(c.Name)
		o.uint64(uint64(c.Seen))
		if kind == typeStreamActive {
			o.uint64(uint64(c.Active))
		}
		o.count(len(held[i]))
		for _, id := range held[i] {
			o.rawID(id)
		}
	}
}

// counters returns the content of an auxCounters field.
func counters(s *Stream) []byte {
	var o output
	o.id(s.MaxDeletedID)
	o.length(s.EntriesAdded)
	for _, g := range s.Groups {
		o.length(uint64(g.EntriesRead))
		for _, c := range g.Consumers {
			o.length(uint64(c.Active))
		}
	}
	return o.buf
}
