package streams

import (
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace/stream"
)

// defaultShown is how many entries of each list XINFO STREAM FULL shows.
const defaultShown = 10

// report writes the pairs of a map.
type report struct{ *resp.Writer }

func (r report) field(name string) *resp.Writer {
	r.BulkString(name)
	return r.Writer
}

func (r report) ifKnown(name string, n int64, known bool) {
	if known {
		r.field(name).Int64(n)
	} else {
		r.field(name).Null()
	}
}

func (r report) entry(name string, e stream.Entry, found bool) {
	if found {
		replyEntry(r.field(name), e)
	} else {
		r.field(name).Null()
	}
}

func (r report) progress(s *stream.Stream, g *stream.Group) {
	replyID(r.field("last-delivered-id"), g.LastID)
	r.ifKnown("entries-read", g.Read, g.Read != stream.Unknown)
	lag, known := s.Lag(g)
	r.ifKnown("lag", lag, known)
}

func described(c *engine.Call) (*stream.Stream, error) {
	s, err := view(c, c.Args[2])
	if s == nil && err == nil {
		err = engine.ErrNoKey
	}
	return s, err
}

func describeStream(c *engine.Call) error {
	s, err := described(c)
	if err != nil {
		return err
	}
	r, count := report{c.Out}, int64(defaultShown)
	switch options := c.Args[3:]; {
	case len(options) == 0:
		r.brief(c, s)
		return nil
	case len(options) == 1 && resp.Is(options[0], "full"):
	case len(options) == 3 && resp.Is(options[0], "full") && resp.Is(options[1], "count"):
		count, err = resp.Int(options[2])
		if err != nil {
			return err
		}
	default:
		return errSubcommand(c)
	}
	if count < 0 {
		count = defaultShown
	}
	r.full(c, s, count)
	return nil
}

// counters writes the seven pairs with which both forms begin.
func (r report) counters(s *stream.Stream) {
	first, _ := s.First()
	r.field("length").Int(s.Len())
	r.field("radix-tree-keys").Int(s.Blocks())
	r.field("radix-tree-nodes").Int(s.Blocks() + 1)
	replyID(r.field("last-generated-id"), s.LastID)
	replyID(r.field("max-deleted-entry-id"), s.MaxDeletedID)
	r.field("entries-added").Int64(s.Added)
	replyID(r.field("recorded-first-entry-id"), first.ID)
}

func (r report) brief(c *engine.Call, s *stream.Stream) {
	r.Map(10 + receiptFields(s))
	r.counters(s)
	r.receipts(c, s)
	r.field("groups").Int(s.GroupCount())
	e, found := s.First()
	r.entry("first-entry", e, found)
	e, found = s.Last()
	r.entry("last-entry", e, found)
}

func (r report) full(c *engine.Call, s *stream.Stream, count int64) {
	r.Map(9 + receiptFields(s))
	r.counters(s)
	r.receipts(c, s)
	replyEach(r.field("entries"), s.All(), count, replyEntry)
	r.field("groups").Array(s.GroupCount())
	for g := range s.Groups {
		// As with receiptFields, the newer field is there only when it has something to say.
		r.Map(7 + min(g.ReleasedCount(), 1))
		r.field("name").BulkString(g.Name)
		r.progress(s, g)
		r.field("pel-count").Int(g.PendingCount())
		if g.ReleasedCount() > 0 {
			r.field("nacked-count").Int(g.ReleasedCount())
		}
		replyEach(r.field("pending"), g.PendingFrom(stream.ID{}), count, func(out *resp.Writer, p stream.Pending) {
			out.Array(4)
			replyID(out, p.ID)
			out.BulkString(p.Consumer)
			out.Int64(int64(p.Delivered))
			out.Int64(p.Deliveries)
		})
		r.field("consumers").Array(g.ConsumerCount())
		for consumer := range g.Consumers {
			r.fullConsumer(g, consumer, count)
		}
	}
}

func (r report) fullConsumer(g *stream.Group, consumer stream.Consumer, count int64) {
	r.Map(5)
	r.field("name").BulkString(consumer.Name)
	r.field("seen-time").Int64(int64(consumer.Seen))
	r.field("active-time").Int64(int64(consumer.Active))
	r.field("pel-count").Int(consumer.Pending())
	held := g.HeldFrom(consumer.Name, stream.ID{})
	replyEach(r.field("pending"), held, count, func(out *resp.Writer, p stream.Pending) {
		out.Array(3)
		replyID(out, p.ID)
		out.Int64(int64(p.Delivered))
		out.Int64(p.Deliveries)
	})
}

func describeGroups(c *engine.Call) error {
	s, err := described(c)
	if err != nil {
		return err
	}
	r := report{c.Out}
	r.Array(s.GroupCount())
	for g := range s.Groups {
		r.Map(6)
		r.field("name").BulkString(g.Name)
		r.field("consumers").Int(g.ConsumerCount())
		r.field("pending").Int(g.PendingCount())
		r.progress(s, g)
	}
	return nil
}

func describeConsumers(c *engine.Call) error {
	s, err := described(c)
	if err != nil {
		return err
	}
	r, g := report{c.Out}, s.Group(string(c.Args[3]))
	if g == nil {
		return errNoGroup(c.Args[2], c.Args[3])
	}
	r.Array(g.ConsumerCount())
	for consumer := range g.Consumers {
		inactive := int64(stream.Unknown)
		if consumer.Active != stream.Unknown {
			inactive = idle(c, consumer.Active)
		}
		r.Map(4)
		r.field("name").BulkString(consumer.Name)
		r.field("pending").Int(consumer.Pending())
		r.field("idle").Int64(idle(c, consumer.Seen))
		r.field("inactive").Int64(inactive)
	}
	return nil
}
