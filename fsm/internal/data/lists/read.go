package lists

import (
	"bytes"
	"math"

	"github.com/mayfly/mayfly/fsm/internal/data/arg"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/list"
)

// view returns the list under the first key, which is empty if there is none.
func view(c *engine.Call) (list.List, error) {
	e, _, err := c.Typed(c.Args[1], keyspace.List)
	return list.Of(e), err
}

// parseIndex reads an index, which counts from the tail if it is negative.
func parseIndex(text []byte, length int) (index int, inside bool, err error) {
	n, err := resp.Int(text)
	if n < 0 {
		n += int64(length)
	}
	return int(n), n >= 0 && n < int64(length), err
}

// parseSigned reads a number whose sign is a direction, so it can be negated.
func parseSigned(text []byte) (int, error) {
	n, err := resp.IntBetween(text, -math.MaxInt64, math.MaxInt64)
	return int(n), err
}

func replyElements(out *resp.Writer, l list.List, from, to int, backward bool) {
	out.Array(to - from)
	for element := range l.Range(from, to, backward) {
		out.Bulk(element)
	}
}

func llen(c *engine.Call) error {
	l, err := view(c)
	c.Out.Int(l.Len())
	return err
}

func lindex(c *engine.Call) error {
	l, err := view(c)
	if l.Len() == 0 {
		c.Out.Null()
		return err
	}
	index, inside, err := parseIndex(c.Args[2], l.Len())
	if inside {
		c.Out.Bulk(l.At(index))
	} else {
		c.Out.Null()
	}
	return err
}

func lrange(c *engine.Call) error {
	r, err := arg.ParseRange(c.Args[2], c.Args[3])
	if err != nil {
		return err
	}
	l, err := view(c)
	from, to := r.Elements(l.Len())
	replyElements(c.Out, l, from, to, false)
	return err
}

// search holds LPOS's options. A count of -1 asks for one index, not an array.
type search struct{ rank, count, maxLen int }

func parseSearch(options [][]byte) (s search, err error) {
	s = search{rank: 1, count: -1}
	for ; len(options) > 0 && err == nil; options = options[2:] {
		switch {
		case len(options) < 2:
			return s, resp.ErrSyntax
		case resp.Is(options[0], "rank"):
			s.rank, err = parseSigned(options[1])
			if err == nil && s.rank == 0 {
				err = resp.Error("ERR RANK can't be zero: use 1 to start from the first match, 2 from the second ... " +
					"or use negative to start from the end of the list")
			}
		case resp.Is(options[0], "count"):
			s.count, err = arg.AtLeast(options[1], 0, "ERR COUNT can't be negative")
		case resp.Is(options[0], "maxlen"):
			s.maxLen, err = arg.AtLeast(options[1], 0, "ERR MAXLEN can't be negative")
		default:
			err = resp.ErrSyntax
		}
	}
	return s, err
}

func lpos(c *engine.Call) error {
	s, err := parseSearch(c.Args[3:])
	if err != nil {
		return err
	}
	l, err := view(c)
	if err != nil {
		return err
	}
	window := l.Len()
	if s.maxLen > 0 {
		window = min(window, s.maxLen)
	}
	from, to := endOf(s.rank < 0).span(window, l.Len())
	index, step := from, 1
	if s.rank < 0 {
		index, step = to-1, -1
	}
	start, skip, found := c.Out.Len(), max(s.rank, -s.rank)-1, 0
	for element := range l.Range(from, to, s.rank < 0) {
		switch {
		case !bytes.Equal(element, c.Args[2]):
		case skip > 0:
			skip--
		default:
			c.Out.Int(index)
			found++
		}
		index += step
		if found > 0 && (s.count < 0 || found == s.count) {
			break
		}
	}
	if s.count >= 0 {
		c.Out.InsertArray(start, found)
	} else if found == 0 {
		c.Out.Null()
	}
	return nil
}
