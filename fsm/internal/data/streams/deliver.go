package streams

import (
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace/meter"
	"github.com/mayfly/mayfly/keyspace/stream"
)

// Each mention of a stream in XREADGROUP can reread all that the consumer holds,
// and can store the consumer's name. These keep that in proportion to the
// command and the data, and are part of the log's meaning.
const (
	maxMentions      = 16
	maxConsumerBytes = 64 << 20
)

// member is a consumer at work in its group.
type member struct {
	*Opened
	group stream.Editor
	name  string
}

// join marks the consumer as seen, creating it if need be. The group exists.
func (o *Opened) join(group, consumer []byte) member {
	o.call.Meter().Charge(4 * meter.Allocation)
	g, _ := o.EditGroup(string(group))
	c, known := g.Consumer(string(consumer))
	if !known {
		c = stream.Consumer{Name: string(consumer), Active: stream.Unknown}
		o.notify("xgroup-createconsumer")
	}
	g.PutConsumer(c.Name, o.call.Now, c.Active)
	return member{o, g, c.Name}
}

// markActive records that the consumer has been given entries.
func (m member) markActive() { m.group.PutConsumer(m.name, m.call.Now, m.call.Now) }

func (r reading) checkSize() error {
	if len(r.keys)*len(r.consumer) > maxConsumerBytes {
		return resp.Error("ERR the consumer's name is too long for this many streams")
	}
	if len(r.keys) <= maxMentions {
		return nil
	}
	mentions := map[string]int{}
	for _, key := range r.keys {
		mentions[string(key)]++
		if mentions[string(key)] > maxMentions {
			return resp.Errorf("ERR XREADGROUP may name one stream at most %d times", maxMentions)
		}
	}
	return nil
}

// parseGroupID returns MaxID for ">". Redis takes that ID spelt out the same way.
func parseGroupID(text []byte) (stream.ID, error) {
	switch string(text) {
	case ">":
		return stream.MaxID, nil
	case "$", "+":
		return stream.ID{}, resp.Errorf("ERR The %[1]s ID is meaningless in the context of XREADGROUP: "+
			"you want to read the history of this consumer by specifying a proper ID, "+
			"or use the > ID to get new messages. "+
			"The %[1]s ID would just return an empty result set.", text)
	}
	return parseID(text)
}

func xreadgroup(c *engine.Call) error {
	r, err := parseReading(c, true)
	if err != nil {
		return err
	}
	if err := r.checkSize(); err != nil {
		return err
	}
	group, opened, after := string(r.group), make([]Opened, len(r.keys)), make([]stream.ID, len(r.keys))
	for i, key := range r.keys {
		opened[i], err = prepare(c, key)
		if err != nil {
			return err
		}
		if opened[i].Group(group) == nil {
			return errNoKeyOrGroup(key, r.group, " in XREADGROUP with GROUP option")
		}
		after[i], err = parseGroupID(r.ids[i])
		if err != nil {
			return err
		}
	}
	var estimate meter.Work
	for i := range opened {
		estimate += opened[i].priceOfReading(r, after[i])
		if r.claims && after[i] == stream.MaxID {
			estimate += opened[i].priceOfClaiming(r)
		}
		c.Meter().Afford(estimate)
	}
	c.Meter().Commit()
	reply := byStream{out: c.Out, start: c.Out.Len()}
	for i, key := range r.keys {
		m := opened[i].join(r.group, r.consumer)
		from, history := after[i].Next()
		var claimed []stream.Pending
		if r.claims && !history {
			claimed = m.findIdle(r)
		}
		if history {
			reply.begin(key)
			m.redeliver(from, r.count)
		} else if len(claimed) > 0 || hasAfter(m.Stream, m.group.LastID) {
			reply.begin(key)
			m.deliver(r, claimed)
		}
		m.settle()
	}
	// As in Redis, losing the key or the group ends the wait, with the retry's error.
	ready := func(c *engine.Call, key []byte) bool {
		s, _ := view(c, key)
		return s == nil || s.Group(group) == nil || hasAfter(s, s.Group(group).LastID) ||
			r.claims && mayClaim(c, s.Group(group), r.minIdle)
	}
	wait := engine.Wait{Keys: r.keys, TimeoutMs: r.timeoutMs, Ready: ready, Timed: r.claims}
	if reply.count > 0 || !r.blocks || !c.Block(wait) {
		reply.end()
	}
	return nil
}

// priceOfReading estimates the work of XREADGROUP on one stream, by looking at the entries that it
// would hand over. It stops once that is more than the command can afford.
func (o *Opened) priceOfReading(r reading, after stream.ID) (price meter.Work) {
	g, spare, n := o.Group(string(r.group)), o.call.Meter().Spare(), int64(0)
	add := func(e stream.Entry, finding meter.Work) bool {
		n++
		price += finding + priceOfReply(e)
		if !r.noAck {
			price += stream.PendingPrice(g.PendingCount() + int(n))
		}
		return n != r.count && price <= spare
	}
	if from, history := after.Next(); history {
		g.HeldFrom(string(r.consumer), from)(func(p stream.Pending) bool {
			e, _ := o.Get(p.ID)
			return add(e, o.SeekPrice(p.ID))
		})
	} else if from, more := g.LastID.Next(); more {
		o.call.Meter().Charge(2 * o.SeekPrice(from))
		o.Range(from, stream.MaxID)(func(e stream.Entry) bool { return add(e, 0) })
	}
	return price
}

// assign is the group's Assign, metered.
func (m member) assign(p stream.Pending) {
	m.call.Meter().Charge(stream.PendingPrice(m.group.PendingCount()) + meter.Read(len(m.name)))
	m.group.Assign(p)
}

// deliver hands over the claimed entries, and then those that the group has not read. There is at least one.
func (m member) deliver(r reading, claimed []stream.Pending) {
	out := m.call.Out
	start, n := out.Len(), len(claimed)
	for _, p := range claimed {
		m.claimIdle(p)
	}
	first, _ := m.First()
	from, more := m.group.LastID.Next()
	for e := range m.Range(from, stream.MaxID) {
		if !more || r.count > 0 && int64(n) == r.count {
			break
		}
		m.group.Advance(e.ID, first.ID)
		if !r.noAck {
			m.assign(stream.Pending{ID: e.ID, Consumer: m.name, Delivered: m.call.Now, Deliveries: 1})
		}
		if r.claims {
			replyClaimed(out, e, 0, 0)
		} else {
			replyEntry(out, e)
		}
		n++
	}
	out.InsertArray(start, n)
	if !r.noAck || len(claimed) > 0 {
		m.markActive()
	}
}

// redeliver hands over again what the consumer holds.
func (m member) redeliver(from stream.ID, count int64) {
	var held []stream.Pending
	for p := range m.group.HeldFrom(m.name, from) {
		held = append(held, p)
		if int64(len(held)) == count {
			break
		}
	}
	out := m.call.Out
	out.Array(len(held))
	for _, p := range held {
		if e, found := m.get(p.ID); found {
			p.Delivered, p.Deliveries = m.call.Now, m.oneMore(p.Deliveries)
			m.assign(p)
			replyEntry(out, e)
		} else {
			out.Array(2)
			replyID(out, p.ID)
			out.NullArray()
		}
	}
}

func xack(c *engine.Call) error {
	s, err := Open(c, c.Args[1])
	if err != nil {
		return err
	}
	acknowledged := 0
	if g, found := s.EditGroup(string(c.Args[2])); found {
		ids, rest := parseIDs(c.Args[3:])
		if len(rest) > 0 {
			return errBadID
		}
		for _, id := range ids {
			c.Meter().Charge(stream.PendingPrice(g.PendingCount()))
			if g.Acknowledge(id) {
				acknowledged++
			}
		}
		s.settle()
	}
	c.Out.Int(acknowledged)
	return nil
}
