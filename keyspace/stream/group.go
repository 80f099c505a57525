package stream

import (
	"iter"

	"github.com/tidwall/btree"

	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/meter"
)

// What Size counts beside the bytes of names.
const (
	groupCharge    = 512
	consumerCharge = 96
	pendingCharge  = 144
)

// Unknown stands for a Group's Read that cannot be told, and for the Active
// time of a consumer that has never had an entry.
const Unknown = -1

// Group is a consumer group: how far it has read, who reads for it, and which
// entries they have yet to acknowledge. It is changed only through an Editor.
//
// Its B-trees are copy-on-write, and so is the stream's tree of groups. A
// write to a clone therefore copies a few nodes, however long the lists are.
type Group struct {
	Name string
	// LastID is where the next read of new entries starts after.
	LastID ID
	// Read counts the entries ever appended up to LastID, or is Unknown.
	Read int64

	consumers *btree.Map[string, Consumer]
	pending   *btree.BTreeG[Pending]
	// held has one item for each of pending that has not been released, in order of consumer.
	held *btree.BTreeG[holding]
	// queue is nil until MakeQueue. releases counts the calls of Release.
	queue    *btree.BTreeG[Pending]
	releases uint64
}

// Consumer is a named reader in a group.
type Consumer struct {
	Name string
	// Seen is when it last asked for entries, and Active when it last got one.
	Seen, Active keyspace.Millis

	pending int
}

// Pending counts the consumer's unacknowledged entries.
func (c Consumer) Pending() int { return c.pending }

// Pending is an entry that was delivered and not acknowledged. The entry itself
// may have been removed since.
type Pending struct {
	ID         ID
	Consumer   string
	Delivered  keyspace.Millis
	Deliveries int64
	// Released is zero while a consumer holds the entry. Otherwise it gives the order of release, and
	// Consumer and Delivered are zero.
	Released uint64
}

type holding struct {
	consumer string
	id       ID
}

// sharedGroup has the method by which the tree of groups copies the values in a
// node that it copies.
type sharedGroup struct{ *Group }

func (g sharedGroup) Copy() sharedGroup {
	clone := *g.Group
	clone.consumers, clone.pending, clone.held = g.consumers.Copy(), g.pending.Copy(), g.held.Copy()
	if g.queue != nil {
		clone.queue = g.queue.Copy()
	}
	return sharedGroup{&clone}
}

// GroupCount returns the number of groups.
func (s *Stream) GroupCount() int {
	if s.groups == nil {
		return 0
	}
	return s.groups.Len()
}

// Groups visits the groups in order of name.
func (s *Stream) Groups(yield func(*Group) bool) {
	if s.groups != nil {
		s.groups.Scan(func(_ string, g sharedGroup) bool { return yield(g.Group) })
	}
}

// Group returns a group to read, or nil.
func (s *Stream) Group(name string) *Group {
	if s.groups == nil {
		return nil
	}
	g, _ := s.groups.Get(name)
	return g.Group
}

// DeleteGroup removes a group and reports whether it was there.
func (s *Stream) DeleteGroup(name string) bool {
	g := s.Group(name)
	if g == nil {
		return false
	}
	s.size -= int64(groupCharge + len(name) + g.pending.Len()*pendingCharge)
	if g.queue != nil {
		s.size -= int64(g.queue.Len() * queuedCharge)
	}
	for c := range g.Consumers {
		s.size -= int64(consumerCharge + len(c.Name))
	}
	s.groups.Delete(name)
	return true
}

// ConsumerCount returns the number of consumers.
func (g *Group) ConsumerCount() int { return g.consumers.Len() }

// Consumers visits the consumers in order of name.
func (g *Group) Consumers(yield func(Consumer) bool) {
	g.consumers.Scan(func(_ string, c Consumer) bool { return yield(c) })
}

// Consumer returns the consumer with the name.
func (g *Group) Consumer(name string) (Consumer, bool) { return g.consumers.Get(name) }

// PendingCount returns the number of pending entries.
func (g *Group) PendingCount() int { return g.pending.Len() }

// PendingPrice is the price of adding, handing over or removing one pending entry, among so many.
func PendingPrice(pending int) meter.Work { return 4*meter.Allocation + meter.Search(pending) }

// Pending returns the pending entry with the ID.
func (g *Group) Pending(id ID) (Pending, bool) { return g.pending.Get(Pending{ID: id}) }

// PendingSpan returns the lowest and the highest pending ID, or zero IDs.
func (g *Group) PendingSpan() (first, last ID) {
	lowest, _ := g.pending.Min()
	highest, _ := g.pending.Max()
	return lowest.ID, highest.ID
}

// PendingFrom visits the pending entries in order from an ID on. The group must
// not change meanwhile.
func (g *Group) PendingFrom(id ID) iter.Seq[Pending] {
	return func(yield func(Pending) bool) { g.pending.Ascend(Pending{ID: id}, yield) }
}

// HeldFrom is PendingFrom for one consumer's entries.
func (g *Group) HeldFrom(consumer string, id ID) iter.Seq[Pending] {
	return func(yield func(Pending) bool) {
		c, found := g.Consumer(consumer)
		if !found {
			return
		}
		g.held.Ascend(holding{c.Name, id}, func(h holding) bool {
			p, _ := g.Pending(h.id)
			return h.consumer == c.Name && yield(p)
		})
	}
}

// Editor changes a group, whose LastID and Read it may also set. It is valid
// until the stream is cloned, or gains or loses a group.
type Editor struct {
	*Group
	stream *Stream
}

// CreateGroup adds a group, unless the name is taken.
func (s *Stream) CreateGroup(name string, lastID ID, read int64) (Editor, bool) {
	if s.Group(name) != nil {
		return Editor{}, false
	}
	if s.groups == nil {
		s.groups = btree.NewMap[string, sharedGroup](8)
	}
	g := &Group{
		Name: name, LastID: lastID, Read: read,
		consumers: btree.NewMap[string, Consumer](16),
		pending:   newTree(func(a, b Pending) bool { return a.ID.Less(b.ID) }),
		held: newTree(func(a, b holding) bool {
			return a.consumer < b.consumer || a.consumer == b.consumer && a.id.Less(b.id)
		}),
	}
	s.groups.Set(name, sharedGroup{g})
	s.size += int64(groupCharge + len(name))
	return Editor{g, s}, true
}

// EditGroup returns the editor of a group.
func (s *Stream) EditGroup(name string) (Editor, bool) {
	if s.groups == nil {
		return Editor{}, false
	}
	g, found := s.groups.GetMut(name)
	return Editor{g.Group, s}, found
}

// PutConsumer adds a consumer or sets its times.
func (e Editor) PutConsumer(name string, seen, active keyspace.Millis) {
	c, found := e.Consumer(name)
	if !found {
		c.Name = name
		e.stream.size += int64(consumerCharge + len(name))
	}
	c.Seen, c.Active = seen, active
	e.consumers.Set(c.Name, c)
}

// DeleteConsumer removes a consumer, if there is one, with its pending entries.
func (e Editor) DeleteConsumer(name string) {
	c, found := e.Consumer(name)
	if !found {
		return
	}
	ids := make([]ID, 0, c.pending)
	for p := range e.HeldFrom(c.Name, ID{}) {
		ids = append(ids, p.ID)
	}
	for _, id := range ids {
		e.Acknowledge(id)
	}
	e.consumers.Delete(name)
	e.stream.size -= int64(consumerCharge + len(name))
}

// Assign records a pending entry, in place of any with its ID. It returns false,
// changing nothing, if the group has no such consumer.
func (e Editor) Assign(p Pending) bool {
	c, found := e.Consumer(p.Consumer)
	if !found {
		return false
	}
	p.Consumer = c.Name // one copy of the name serves all
	p.Released = 0
	old, replaced := e.pending.Set(p)
	if replaced {
		e.Dequeue(old)
	}
	e.enqueue(p)
	if replaced && old.Released == 0 && old.Consumer == c.Name {
		return true
	}
	if replaced {
		e.disown(old)
	}
	c.pending++
	e.consumers.Set(c.Name, c)
	e.held.Set(holding{c.Name, p.ID})
	e.stream.size += pendingCharge
	return true
}

// Acknowledge removes a pending entry and reports whether it was there.
func (e Editor) Acknowledge(id ID) bool {
	p, found := e.pending.Delete(Pending{ID: id})
	if found {
		e.Dequeue(p)
		e.disown(p)
	}
	return found
}

func (e Editor) disown(p Pending) {
	e.stream.size -= pendingCharge
	if p.Released != 0 {
		return
	}
	c, _ := e.Consumer(p.Consumer)
	c.pending--
	e.consumers.Set(c.Name, c)
	e.held.Delete(holding{p.Consumer, p.ID})
}
