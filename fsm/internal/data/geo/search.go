package geo

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/internal/data/keys"
	"github.com/mayfly/mayfly/fsm/internal/data/zsets"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/fsm/setting"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/meter"
	"github.com/mayfly/mayfly/keyspace/zset"
)

// distancePrice is the price of turning a score into a point and measuring the way to it.
const distancePrice meter.Work = 220

// match is a member inside the shape. Its name points into storage.
type match struct {
	member        []byte
	score, metres float64
	// turn counts the matches found before it.
	turn int
}

func search(form syntax) engine.Handler {
	return func(c *engine.Call) error {
		q, args := query{syntax: form, writes: c.Spec.Is(command.Write)}, c.Args[1:]
		if form == byOptions && q.writes {
			q.stores, q.target, args = true, args[0], args[1:]
		}
		e, found, err := c.Typed(args[0], keyspace.ZSet)
		if q.writes {
			keys.CountRead(c, args[0], found || err != nil)
		}
		if err != nil {
			return err
		}
		q.set = zset.Of(e)
		chargeNumbers(c, args[1:])
		if err := q.parse(c.Args[0], args[1:]); err != nil {
			return err
		}
		if q.stores {
			q.store(c, q.find(c.Meter()))
		} else {
			q.reply(c.Out, q.find(c.Meter()))
		}
		return nil
	}
}

// find returns the matches. Those at equal distances stay in the order found.
func (q *query) find(m *meter.Meter) []match {
	matches, order := q.scan(m), q.order
	if order == 0 && q.count > 0 && !q.firstFound {
		order = 1
	}
	if order != 0 {
		m.ChargeEach(len(matches), meter.Visit*meter.Work(bits.Len(uint(len(matches)))))
		slices.SortFunc(matches, func(a, b match) int {
			return cmp.Or(order*cmp.Compare(a.metres, b.metres), a.turn-b.turn)
		})
	}
	if q.count > 0 {
		return matches[:min(q.count, len(matches))]
	}
	return matches
}

// scan visits each member at most once.
func (q *query) scan(m *meter.Meter) (matches []match) {
	if q.set.Len() == 0 {
		return nil
	}
	m.Charge(10 * distancePrice)
	for _, area := range q.cells() {
		from, to := area.scores()
		for member, score := range q.set.Range(q.set.ScoreRank(from, false), q.set.ScoreRank(to, false), false) {
			m.Charge(distancePrice)
			if metres, inside := q.contains(pointAt(score)); inside {
				matches = append(matches, match{member, score, metres, len(matches)})
				if q.firstFound && len(matches) == q.count {
					return matches
				}
			}
		}
	}
	return matches
}

func (q *query) reply(out *resp.Writer, matches []match) {
	details := q.details()
	out.Array(len(matches))
	for _, m := range matches {
		if details > 0 {
			out.Array(1 + details)
		}
		out.Bulk(m.member)
		if q.withDist {
			replyDistance(out, m.metres/q.unit)
		}
		if q.withHash {
			out.Int64(int64(m.score))
		}
		if q.withCoord {
			replyPoint(out, pointAt(m.score))
		}
	}
}

func (q *query) store(c *engine.Call, matches []match) {
	c.Out.Int(len(matches))
	if _, exists := c.Peek(q.target); len(matches) == 0 {
		if exists {
			c.Delete(q.target)
		}
		return
	}
	ed := zset.Edit(c.Blank(), zsets.Options(c))
	defer ed.Close()
	ed.Expect(len(matches), 0)
	for _, m := range matches {
		if q.storeDist {
			m.score = m.metres / q.unit
		}
		ed.Put(m.member, m.score)
	}
	event := "georadiusstore"
	if q.syntax == byOptions {
		event = "geosearchstore"
	}
	c.Store(q.target, ed.Entry())
	c.Notify(setting.EventSortedSet, event, q.target)
}
