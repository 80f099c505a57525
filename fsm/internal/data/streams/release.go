package streams

import (
	"math"

	"github.com/mayfly/mayfly/fsm/internal/data/arg"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace/meter"
	"github.com/mayfly/mayfly/keyspace/stream"
)

// This file hands entries from one consumer to the next through the group's queue: XNACK puts them
// at its front, and XREADGROUP's CLAIM takes from there.

// releasing is the arguments of XNACK.
type releasing struct {
	ids   []stream.ID
	force bool
	// recount gives an entry's new number of deliveries.
	recount func(deliveries int64) int64
}

func parseReleasing(args [][]byte) (r releasing, err error) {
	switch {
	case resp.Is(args[0], "silent"):
		r.recount = func(n int64) int64 { return max(n, 1) - 1 }
	case resp.Is(args[0], "fail"):
		r.recount = func(n int64) int64 { return n }
	case resp.Is(args[0], "fatal"):
		r.recount = func(int64) int64 { return math.MaxInt64 }
	default:
		return r, resp.Error("ERR mode must be SILENT, FAIL, or FATAL")
	}
	for args = args[1:]; err == nil && len(args) > 0; {
		switch {
		case len(args) > 1 && resp.Is(args[0], "ids"):
			r.ids, args, err = parseCountedIDs(args[1:], "ERR numids must be a positive integer",
				"ERR number of IDs doesn't match numids")
		case len(args) > 1 && resp.Is(args[0], "retrycount"):
			var count int64
			count, err = parseAtLeast(args[1], 0, "ERR Invalid RETRYCOUNT value, must be >= 0")
			r.recount, args = func(int64) int64 { return count }, args[2:]
		case resp.Is(args[0], "force"):
			r.force, args = true, args[1:]
		default:
			err = resp.Errorf("ERR Unrecognized XNACK option '%s'", arg.Shown(args[0]))
		}
	}
	if err == nil && r.ids == nil {
		err = resp.Error("ERR syntax error, expected IDS keyword")
	}
	return r, err
}

func xnack(c *engine.Call) error {
	s, err := openForClaim(c)
	if err != nil {
		return err
	}
	r, err := parseReleasing(c.Args[3:])
	if err != nil {
		return err
	}
	g, _ := s.EditGroup(string(c.Args[2]))
	c.Meter().Charge(priceOfQueue(g.Group))
	for _, id := range r.ids {
		c.Meter().Charge(2 * stream.PendingPrice(g.PendingCount()+len(r.ids)))
		if r.force {
			c.Meter().Charge(s.SeekPrice(id))
		}
	}
	s.commit(0)
	released := 0
	for _, id := range r.ids {
		p, found := g.Pending(id)
		if !found && r.force {
			_, found = s.Get(id)
		}
		if found {
			g.Release(id, r.recount(p.Deliveries))
			released++
		}
	}
	s.settle()
	c.Out.Int(released)
	return nil
}

// priceOfQueue is the price of MakeQueue.
func priceOfQueue(g *stream.Group) meter.Work {
	if g.HasQueue() {
		return 0
	}
	return meter.Work(g.PendingCount()) * stream.PendingPrice(g.PendingCount())
}

// isIdle reports whether a pending entry has waited long enough. One that was released always has.
func isIdle(c *engine.Call, p stream.Pending, minIdle int64) bool {
	return p.Released != 0 || idle(c, p.Delivered) >= minIdle
}

// shownIdle is the idle time that replies give.
func shownIdle(c *engine.Call, p stream.Pending) int64 {
	if p.Released != 0 {
		return -1
	}
	return idle(c, p.Delivered)
}

// mayClaim reports, in constant time, whether CLAIM would find work: an entry to take, one to drop from
// the queue, or the queue to make.
func mayClaim(c *engine.Call, g *stream.Group, minIdle int64) bool {
	for p := range g.LongestIdle() {
		return isIdle(c, p, minIdle)
	}
	return !g.HasQueue() && g.PendingCount() > 0
}

// priceOfClaiming estimates the work of CLAIM. It stops once that is more than the command can afford.
func (o *Opened) priceOfClaiming(r reading) meter.Work {
	g, spare, n := o.Group(string(r.group)), o.call.Meter().Spare(), int64(0)
	price, candidates := priceOfQueue(g), g.LongestIdle()
	if !g.HasQueue() {
		candidates = g.PendingFrom(stream.ID{})
	}
	for p := range candidates {
		due := isIdle(o.call, p, r.minIdle)
		if price > spare || !due && g.HasQueue() {
			break
		}
		if !due {
			continue
		}
		price += 2 * (o.SeekPrice(p.ID) + stream.PendingPrice(g.PendingCount()))
		if e, exists := o.Get(p.ID); exists {
			price += priceOfReply(e)
			n++
		}
		// Without a queue these are not yet the ones that will be taken, so all of them count.
		if n > 0 && n == r.count && g.HasQueue() {
			break
		}
	}
	return price
}

// findIdle returns up to r.count entries for CLAIM to take. Those that it meets which have left the
// stream stay pending, and leave the queue.
func (m member) findIdle(r reading) (claimed []stream.Pending) {
	m.call.Meter().Charge(priceOfQueue(m.group.Group))
	m.group.MakeQueue()
	var gone []stream.Pending
	for p := range m.group.LongestIdle() {
		if !isIdle(m.call, p, r.minIdle) || r.count > 0 && int64(len(claimed)) == r.count {
			break
		}
		m.call.Meter().Charge(stream.PendingPrice(m.group.PendingCount()))
		if _, exists := m.get(p.ID); exists {
			claimed = append(claimed, p)
		} else {
			gone = append(gone, p)
		}
	}
	for _, p := range gone {
		m.group.Dequeue(p)
	}
	return claimed
}

// claimIdle gives the consumer a pending entry that is in the stream, and adds it to the reply.
func (m member) claimIdle(p stream.Pending) {
	e, _ := m.get(p.ID)
	replyClaimed(m.call.Out, e, shownIdle(m.call, p), p.Deliveries)
	m.assign(stream.Pending{ID: p.ID, Consumer: m.name, Delivered: m.call.Now, Deliveries: m.oneMore(p.Deliveries)})
}

// replyClaimed is replyEntry for a read with CLAIM.
func replyClaimed(out *resp.Writer, e stream.Entry, idleMs, deliveries int64) {
	out.Array(4)
	replyIDAndFields(out, e)
	out.Int64(idleMs)
	out.Int64(deliveries)
}

// oneMore counts a delivery. The highest count marks a fatal failure, and stays.
func (m member) oneMore(deliveries int64) int64 {
	if deliveries == math.MaxInt64 && !m.call.AtLevelOne() {
		return deliveries
	}
	return deliveries + 1
}
