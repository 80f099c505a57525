package zsets

import (
	"github.com/mayfly/mayfly/fsm/internal/data/keys"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace/meter"
	"github.com/mayfly/mayfly/keyspace/zset"
)

// query is a command of the ZRANGE family.
type query struct {
	by      measure
	reverse bool
	// open lets options choose the measure and the direction.
	open, stores bool

	layout        layout
	offset, limit int64
	interval      interval
}

// parse reads the two bounds and the options.
func (q *query) parse(m *meter.Meter, args [][]byte) (err error) {
	q.limit = -1
	for options := args[2:]; len(options) > 0 && err == nil; options = options[1:] {
		switch option := options[0]; {
		case !q.stores && resp.Is(option, "withscores"):
			q.layout = withScores
		case len(options) > 2 && resp.Is(option, "limit"):
			q.offset, err = resp.Int(options[1])
			if err == nil {
				q.limit, err = resp.Int(options[2])
			}
			options = options[2:]
		case q.open && !q.reverse && resp.Is(option, "rev"):
			q.reverse = true
		case q.open && q.by == byRank && resp.Is(option, "byscore"):
			q.by = byScore
		case q.open && q.by == byRank && resp.Is(option, "bylex"):
			q.by = byLex
		default:
			err = resp.ErrSyntax
		}
	}
	switch {
	case err != nil:
	case q.by == byRank && q.limit != -1:
		err = resp.Error("ERR syntax error, LIMIT is only supported in combination with either BYSCORE or BYLEX")
	case q.by == byLex && q.layout == withScores:
		err = resp.Error("ERR syntax error, WITHSCORES not supported in combination with BYLEX")
	case q.by != byRank && q.reverse:
		q.interval, err = q.by.parse(m, args[1], args[0])
	default:
		q.interval, err = q.by.parse(m, args[0], args[1])
	}
	return err
}

// ranks returns the half-open range of ranks that the query selects.
func (q *query) ranks(z zset.Set) (from, to int) {
	from, to = q.interval.ranks(z)
	if q.by == byRank {
		if q.reverse {
			return z.Len() - to, z.Len() - from
		}
		return from, to
	}
	if q.offset < 0 || q.offset >= int64(to-from) {
		return 0, 0
	}
	skip := int(q.offset)
	n := to - from - skip
	if q.limit >= 0 {
		n = min(n, int(q.limit))
	}
	if q.reverse {
		return to - skip - n, to - skip
	}
	return from + skip, from + skip + n
}

func (q query) reply(c *engine.Call) error {
	if err := q.parse(c.Meter(), c.Args[2:]); err != nil {
		return err
	}
	z, err := View(c, c.Args[1])
	from, to := q.ranks(z)
	replyMembers(c.Out, to-from, z.Range(from, to, q.reverse), q.layout)
	return err
}

func zrangestore(c *engine.Call) error {
	q := query{open: true, stores: true}
	if err := q.parse(c.Meter(), c.Args[3:]); err != nil {
		return err
	}
	source, err := View(c, c.Args[2])
	keys.CountRead(c, c.Args[2], err != nil || source.Len() > 0)
	if err != nil {
		return err
	}
	from, to := q.ranks(source)
	z := zset.Edit(c.Blank(), Options(c))
	defer z.Close()
	if q.by == byRank {
		z.Expect(to-from, 0)
	}
	for member, score := range source.Range(from, to, q.reverse) {
		z.Put(member, score)
	}
	replace(c, c.Args[1], z, c.Spec.Name)
	return nil
}
