package document

import (
	"bytes"
	"math"
	"slices"

	"github.com/mayfly/mayfly/keyspace/meter"
)

// What Size counts beyond the text. Replicas evict by these, so they are part of the log's meaning.
const (
	containerCharge    = 288
	arrayMemberCharge  = 2
	objectMemberCharge = 16
)

// container is an array or object with more than maxText bytes of text. It is owned as its nodes are.
type container struct {
	owner uint64
	root  subtree
	// names is nil for an array.
	names  *index
	lastID uint32
	extent
}

// extent is what a value or a member adds to the text and to the Size of what holds it.
type extent struct {
	length int
	size   int64
}

// A container's length counts a comma after each member. The last of those stands for the closing bracket.
var emptyExtent = extent{len("["), containerCharge}

func (x member) extent() extent {
	if x.id == 0 {
		return extent{x.value.Len() + len(","), x.value.Size() + arrayMemberCharge}
	}
	return extent{len(x.name) + x.value.Len() + len(`"":,`), int64(len(x.name)) + x.value.Size() + objectMemberCharge}
}

func (e *extent) add(other extent) { *e = extent{e.length + other.length, e.size + other.size} }
func (e *extent) sub(other extent) { *e = extent{e.length - other.length, e.size - other.size} }

func (c *container) searchPrice() meter.Work { return 2*meter.Visit + meter.Search(int(c.root.count)) }

func (c *container) find(name []byte) (Value, int) {
	for _, entry := range c.names.candidates(name) {
		if x, rank := c.root.withID(uint32(entry)); bytes.Equal(x.name, name) {
			return x.value, rank
		}
	}
	return Value{}, 0
}

func (c *container) appendUpTo(dst []byte, length int) []byte {
	separator, closing := byte('['), byte(']')
	if c.names != nil {
		separator, closing = '{', '}'
	}
	if c.root.count == 0 {
		dst = append(dst, separator)
	}
	c.root.each(0, func(x member) bool {
		dst = append(dst, separator)
		separator = ','
		if x.id != 0 {
			dst = append(appendUpTo(append(dst, '"'), x.name, length), '"', ':')
		}
		dst = x.value.AppendUpTo(dst, length)
		return len(dst) < length
	})
	dst = append(dst, closing)
	return dst[:min(len(dst), length)]
}

func (c *container) own(owner uint64) *container {
	if c.owner == owner {
		return c
	}
	copied := *c
	copied.owner = owner
	return &copied
}

// value returns the container in the form that its length calls for.
func (c *container) value() Value {
	if c.length <= maxText {
		return Value{text: c.appendUpTo(make([]byte, 0, c.length+1), math.MaxInt)}
	}
	return Value{large: c}
}

// nextID returns the ID for a new last member of an object.
func (c *container) nextID() uint32 {
	if c.lastID == math.MaxUint32 {
		b := newBuilder(Object)
		c.root.each(0, func(x member) bool {
			b.add(x.name, x.value)
			return true
		})
		*c = *b.finish(c.owner)
	}
	c.lastID++
	return c.lastID
}

// builder makes a container in linear time, but for the sorting of an object's hashes.
type builder struct {
	kind    Kind
	members run
	entries []uint64
	extent
}

func newBuilder(kind Kind) builder { return builder{kind: kind, extent: emptyExtent} }

func (b *builder) add(name []byte, v Value) {
	x := member{name: name, value: v}
	if b.kind == Object {
		x.id = uint32(b.members.count + 1)
		b.entries = append(b.entries, indexEntry(name, x.id))
	}
	b.members.add(x)
	b.extent.add(x.extent())
}

func (b *builder) finish(owner uint64) *container {
	top := &node{owner: owner, leaf: b.members.leaf}
	c := &container{owner: owner, root: subtree{node: top, count: int32(b.members.count)}, extent: b.extent}
	if !c.root.overfull() {
		top.leaf = top.part(place{}, place{len(top.records), len(top.apart)}) // without the spare capacity
	}
	c.root.settle(owner)
	if b.kind == Object {
		slices.Sort(b.entries)
		c.names, c.lastID = newIndex(owner, b.entries, 0), uint32(b.members.count)
	}
	return c
}

// fromText returns the value of canonical text. Only a short one points into the text. Its containers
// have no owner, so it can be put in several places.
func fromText(m *meter.Meter, text []byte) Value {
	if len(text) <= maxText {
		return Value{text: text}
	}
	m.Charge(2 * meter.Work(len(text)))
	v, _ := valueFrom(m, text, 0)
	return v
}

// valueFrom returns the value that starts at an offset, and its end.
func valueFrom(m *meter.Meter, text []byte, start int) (v Value, end int) {
	// Looking no further than this keeps nested containers from each being read to their end.
	end = endOfValue(text[:min(len(text), start+maxText+1)], start)
	switch {
	case end-start <= maxText:
		return Value{text: text[start:end:end]}, end
	case text[start] == '"':
		end = endOfString(text, start)
		return Value{text: bytes.Clone(text[start:end])}, end
	}
	m.Charge(2 * maxText)
	b := newBuilder(Value{text: text[start:]}.Kind())
	for end = start; end == start || text[end] == ','; {
		at := end + 1
		m.Charge(4 * meter.Step)
		var name []byte
		if b.kind == Object {
			m.Charge(5 * meter.Visit)
			nameEnd := endOfString(text, at)
			name, at = detach(text[at+1:nameEnd-1]), nameEnd+len(":")
		}
		v, end = valueFrom(m, text, at)
		b.add(name, v)
	}
	return Value{large: b.finish(0)}, end + 1
}

// detach copies a name from outside the document if a leaf would otherwise share it.
func detach(name []byte) []byte {
	if len(name) > maxText {
		return bytes.Clone(name)
	}
	return name
}
