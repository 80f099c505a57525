package streams

import (
	"iter"
	"math"
	"slices"

	"github.com/mayfly/mayfly/fsm/internal/data/arg"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/meter"
	"github.com/mayfly/mayfly/keyspace/stream"
)

// XAUTOCLAIM's COUNT, and how many pending entries it looks at for each.
const (
	defaultClaims = 100
	maxClaims     = math.MaxInt64 / 16
	looksPerClaim = 10
)

// claim is how pending entries are to change hands.
type claim struct {
	minIdle   int64
	delivered keyspace.Millis
	// deliveries replaces the count, unless it is negative.
	deliveries    int64
	justID, force bool
	lastID        stream.ID
}

func parseClaimInt(text []byte, what, command string) (int64, error) {
	n, ok := resp.ParseInt(text)
	if !ok {
		return 0, resp.Errorf("ERR Invalid %s argument for %s", what, command)
	}
	return n, nil
}

func newClaim(c *engine.Call, command string) (claim, error) {
	minIdle, err := parseClaimInt(c.Args[4], "min-idle-time", command)
	return claim{minIdle: minIdle, delivered: c.Now, deliveries: -1}, err
}

func (k *claim) parseOptions(now keyspace.Millis, args [][]byte) (err error) {
	for i := 0; err == nil && i < len(args); i++ {
		var n int64
		switch option, more := args[i], i+1 < len(args); {
		case resp.Is(option, "force"):
			k.force = true
		case resp.Is(option, "justid"):
			k.justID = true
		case more && resp.Is(option, "idle"):
			i++
			n, err = parseClaimInt(args[i], "IDLE option", "XCLAIM")
			k.delivered = now - keyspace.Millis(n)
		case more && resp.Is(option, "time"):
			i++
			n, err = parseClaimInt(args[i], "TIME option", "XCLAIM")
			k.delivered = keyspace.Millis(n)
		case more && resp.Is(option, "retrycount"):
			i++
			k.deliveries, err = parseClaimInt(args[i], "RETRYCOUNT option", "XCLAIM")
		case more && resp.Is(option, "lastid"):
			i++
			k.lastID, err = parseID(args[i])
		default:
			err = resp.Errorf("ERR Unrecognized XCLAIM option '%s'", arg.Shown(option))
		}
	}
	if k.delivered < 0 || k.delivered > now {
		k.delivered = now
	}
	return err
}

// idle is never negative, although a restored stream may have times in the future.
func idle(c *engine.Call, since keyspace.Millis) int64 { return int64(max(c.Now-since, 0)) }

// take gives the consumer a pending entry and adds it to the reply.
func (m member) take(k claim, p stream.Pending, e stream.Entry) {
	p.Consumer, p.Delivered = m.name, k.delivered
	if k.deliveries >= 0 {
		p.Deliveries = k.deliveries
	} else if !k.justID {
		p.Deliveries = m.oneMore(p.Deliveries)
	}
	m.assign(p)
	m.markActive()
	if k.justID {
		replyID(m.call.Out, p.ID)
	} else {
		replyEntry(m.call.Out, e)
	}
}

// commitClaims comes before the entries with the IDs change hands.
func (o *Opened) commitClaims(k claim, g *stream.Group, ids iter.Seq[stream.ID]) {
	var estimate meter.Work
	for id := range ids {
		estimate += o.SeekPrice(id) + stream.PendingPrice(g.PendingCount())
		if !k.justID {
			e, _ := o.get(id)
			estimate += priceOfReply(e)
		}
		o.call.Meter().Afford(estimate)
	}
	o.commit(estimate)
}

func openForClaim(c *engine.Call) (Opened, error) {
	s, err := prepare(c, c.Args[1])
	if err == nil && s.Group(string(c.Args[2])) == nil {
		err = errNoKeyOrGroup(c.Args[1], c.Args[2], "")
	}
	return s, err
}

func xclaim(c *engine.Call) error {
	s, err := openForClaim(c)
	if err != nil {
		return err
	}
	k, err := newClaim(c, "XCLAIM")
	if err != nil {
		return err
	}
	ids, options := parseIDs(c.Args[5:])
	if err := k.parseOptions(c.Now, options); err != nil {
		return err
	}
	s.commitClaims(k, s.Group(string(c.Args[2])), slices.Values(ids))
	m := s.join(c.Args[2], c.Args[3])
	if m.group.LastID.Less(k.lastID) {
		m.group.LastID = k.lastID
	}
	start, taken := c.Out.Len(), 0
	for _, id := range ids {
		e, exists := s.get(id)
		switch p, pending := m.group.Pending(id); {
		case !exists:
			m.group.Acknowledge(id)
		case pending && isIdle(c, p, k.minIdle):
			m.take(k, p, e)
			taken++
		case !pending && k.force:
			m.take(k, stream.Pending{ID: id, Deliveries: 1}, e)
			taken++
		}
	}
	s.settle()
	c.Out.InsertArray(start, taken)
	return nil
}

func (k *claim) parseAutoOptions(args [][]byte) (count int64, err error) {
	count = defaultClaims
	for i := 0; i < len(args); i++ {
		switch {
		case i+1 < len(args) && resp.Is(args[i], "count"):
			i++
			count, err = resp.IntBetween(args[i], 1, maxClaims)
			if err != nil {
				return 0, resp.Error("ERR COUNT must be > 0")
			}
		case resp.Is(args[i], "justid"):
			k.justID = true
		default:
			return 0, resp.ErrSyntax
		}
	}
	return count, nil
}

func xautoclaim(c *engine.Call) error {
	k, err := newClaim(c, "XAUTOCLAIM")
	if err != nil {
		return err
	}
	from, err := parseStart(c.Args[5])
	if err != nil {
		return err
	}
	count, err := k.parseAutoOptions(c.Args[6:])
	if err != nil {
		return err
	}
	s, err := openForClaim(c)
	if err != nil {
		return err
	}
	g := s.Group(string(c.Args[2]))
	stale, gone, cursor := s.findStale(g, from, count, k.minIdle)
	c.Meter().ChargeEach(len(gone), stream.PendingPrice(g.PendingCount()))
	s.commitClaims(k, g, func(yield func(stream.ID) bool) {
		for i := 0; i < len(stale) && yield(stale[i].ID); i++ {
		}
	})
	m := s.join(c.Args[2], c.Args[3])
	c.Out.Array(3)
	replyID(c.Out, cursor)
	c.Out.Array(len(stale))
	for _, p := range stale {
		e, _ := s.get(p.ID)
		m.take(k, p, e)
	}
	c.Out.Array(len(gone))
	for _, id := range gone {
		m.group.Acknowledge(id)
		replyID(c.Out, id)
	}
	s.settle()
	return nil
}

// findStale returns up to count pending entries that are idle or no longer in the
// stream, and where to go on from: the zero ID at the end.
func (o *Opened) findStale(
	g *stream.Group, from stream.ID, count, minIdle int64,
) (stale []stream.Pending, gone []stream.ID, cursor stream.ID) {
	looks := count * looksPerClaim
	for p := range g.PendingFrom(from) {
		if looks == 0 || int64(len(stale)+len(gone)) == count {
			return stale, gone, p.ID
		}
		looks--
		if _, exists := o.get(p.ID); !exists {
			gone = append(gone, p.ID)
		} else if isIdle(o.call, p, minIdle) {
			stale = append(stale, p)
		}
	}
	return stale, gone, stream.ID{}
}
