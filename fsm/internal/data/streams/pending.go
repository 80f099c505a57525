package streams

import (
	"strconv"

	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace/meter"
	"github.com/mayfly/mayfly/keyspace/stream"
)

// pendingQuery is the long form of XPENDING.
type pendingQuery struct {
	minIdle, count int64
	from, to       stream.ID
	// rest starts with the consumer, if one is named.
	rest [][]byte
}

func parsePendingQuery(args [][]byte) (q pendingQuery, err error) {
	if len(args) < 3 || len(args) > 6 {
		return q, resp.ErrSyntax
	}
	if resp.Is(args[0], "idle") {
		q.minIdle, err = resp.Int(args[1])
		if err != nil {
			return q, err
		}
		args = args[2:]
		if len(args) < 3 {
			return q, resp.ErrSyntax
		}
	}
	q.count, err = resp.Int(args[2])
	if err != nil {
		return q, err
	}
	q.from, q.to, err = parseInterval(args[0], args[1])
	q.rest = args[3:]
	return q, err
}

func xpending(c *engine.Call) (err error) {
	var q pendingQuery
	summary := len(c.Args) == 3
	if !summary {
		q, err = parsePendingQuery(c.Args[3:])
		if err != nil {
			return err
		}
	}
	s, err := view(c, c.Args[1])
	switch name := string(c.Args[2]); {
	case err != nil:
		return err
	case s == nil || s.Group(name) == nil:
		return errNoKeyOrGroup(c.Args[1], c.Args[2], "")
	case summary:
		sumUpPending(c.Out, s.Group(name))
	default:
		listPending(c, s.Group(name), q)
	}
	return nil
}

func sumUpPending(out *resp.Writer, g *stream.Group) {
	out.Array(4)
	out.Int(g.PendingCount())
	if g.PendingCount() == 0 {
		out.Null()
		out.Null()
		out.NullArray()
		return
	}
	first, last := g.PendingSpan()
	replyID(out, first)
	replyID(out, last)
	start, n := out.Len(), 0
	for consumer := range meter.Each(out.Meter, meter.Visit, g.Consumers) {
		if consumer.Pending() > 0 {
			out.Strings(consumer.Name, strconv.Itoa(consumer.Pending()))
			n++
		}
	}
	out.InsertArray(start, n)
}

func listPending(c *engine.Call, g *stream.Group, q pendingQuery) {
	pending, price := g.PendingFrom(q.from), meter.Visit
	if len(q.rest) > 0 {
		pending, price = g.HeldFrom(string(q.rest[0]), q.from), meter.Search(g.PendingCount())
	}
	start, n := c.Out.Len(), 0
	for p := range meter.Each(c.Meter(), price, pending) {
		if int64(n) >= q.count || q.to.Less(p.ID) {
			break
		}
		if isIdle(c, p, q.minIdle) {
			c.Out.Array(4)
			replyID(c.Out, p.ID)
			c.Out.BulkString(p.Consumer)
			c.Out.Int64(shownIdle(c, p))
			c.Out.Int64(p.Deliveries)
			n++
		}
	}
	c.Out.InsertArray(start, n)
}
