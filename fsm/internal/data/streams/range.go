package streams

import (
	"iter"
	"math"

	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace/stream"
)

func xlen(c *engine.Call) error {
	s, err := view(c, c.Args[1])
	if s == nil {
		c.Out.Int(0)
	} else {
		c.Out.Int(s.Len())
	}
	return err
}

func xrange(c *engine.Call) error {
	return readRange(c, c.Args[2], c.Args[3], (*stream.Stream).Range)
}

func xrevrange(c *engine.Call) error {
	return readRange(c, c.Args[3], c.Args[2], (*stream.Stream).Backward)
}

func readRange(
	c *engine.Call, start, end []byte, walk func(s *stream.Stream, from, to stream.ID) iter.Seq[stream.Entry],
) error {
	from, to, err := parseInterval(start, end)
	count := int64(math.MaxInt64)
	for args := c.Args[4:]; err == nil && len(args) > 0; args = args[2:] {
		if len(args) < 2 || !resp.Is(args[0], "count") {
			return resp.ErrSyntax
		}
		count, err = resp.Int(args[1])
	}
	if err != nil {
		return err
	}
	s, err := view(c, c.Args[1])
	switch {
	case s == nil:
		c.Out.Array(0)
	case count <= 0:
		c.Out.NullArray()
	default:
		replyEach(c.Out, walk(s, from, to), count, replyEntry)
	}
	return err
}
