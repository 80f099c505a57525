package keys

import (
	"math"
	"strings"

	"github.com/mayfly/mayfly/fsm/internal/data/arg"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace"
)

// list writes the live keys that one step of a scan finds, with no header.
func list(c *engine.Call, cursor uint64, s *arg.Scan) (next uint64, n int) {
	next = ScanStep(c, cursor, s.Count, c.Scan, func(key []byte, e keyspace.Entry) {
		wanted := s.Type == nil || resp.Is(s.Type, strings.ToLower(e.Type.String()))
		if wanted && s.Pattern.Match(key) && c.Visible(key, e) {
			c.Out.Bulk(key)
			n++
		}
	}, func([]byte, keyspace.Entry) {})
	return next, n
}

func keys(c *engine.Call) error {
	s, start := arg.Scan{Count: math.MaxInt, Pattern: arg.NewPattern(c.Meter(), c.Args[1])}, c.Out.Len()
	_, n := list(c, 0, &s)
	c.Out.InsertArray(start, n)
	return s.Pattern.Err()
}

func scan(c *engine.Call) error {
	cursor, err := arg.Cursor(c.Args[1])
	if err != nil {
		return err
	}
	s, err := arg.ParseScan(c.Meter(), c.Args[2:], keyspace.None)
	if err != nil {
		return err
	}
	start := c.Out.Len()
	next, n := list(c, cursor, &s)
	arg.ScanReply(c.Out, start, next, n)
	return s.Pattern.Err()
}

// randomCandidates is how many neighbours in hash order RANDOMKEY chooses among.
// With one, a key's chance would be the size of the gap before it.
const randomCandidates = 16

func randomKey(c *engine.Call) error {
	var live [][]byte
	cursor := c.Rand().Uint64N(keyspace.CursorLimit)
	for unseen := c.Database().Len(); unseen > 0 && len(live) < randomCandidates; {
		cursor = c.Scan(cursor, min(unseen, randomCandidates-len(live)), func(key []byte, e keyspace.Entry) {
			unseen--
			if c.Visible(key, e) {
				live = append(live, key)
			}
		})
		if len(live) > 0 && c.Database().Len()-unseen > randomCandidates {
			break // dead keys abound, and one live one is enough
		}
	}
	if len(live) == 0 {
		c.Out.Null()
	} else {
		c.Out.Bulk(live[c.Rand().IntN(len(live))])
	}
	return nil
}

func dbSize(c *engine.Call) error {
	c.Out.Int(c.Size(c.DB))
	return nil
}

func swapDB(c *engine.Call) error {
	a, errA := parseDB(c, c.Args[1])
	b, errB := parseDB(c, c.Args[2])
	switch {
	case errA != nil && errA != resp.ErrBadDB:
		return resp.Error("ERR invalid first DB index")
	case errB != nil && errB != resp.ErrBadDB:
		return resp.Error("ERR invalid second DB index")
	case errA != nil || errB != nil:
		return resp.ErrBadDB
	case c.Sharded(a) || c.Sharded(b):
		return resp.Error("ERR a sharded database cannot be swapped")
	}
	c.Swap(a, b)
	c.Out.OK()
	return nil
}

func flushDB(c *engine.Call) error { return flush(c, c.DB, c.DB+1) }

func flushAll(c *engine.Call) error {
	// Keys may be left beyond the setting, if it was once higher. Extent differs between nodes, so it only
	// says where the search for them begins.
	end := c.Keys.Extent()
	for end > keyspace.Databases && c.Keys.DB(end-1).Len() == 0 {
		end--
	}
	return flush(c, 0, max(end, c.Settings.Databases, c.DB+1))
}

// flush takes SYNC and ASYNC alike: emptying a database visits no key.
func flush(c *engine.Call, from, to int) error {
	if len(c.Args) > 2 || len(c.Args) == 2 && !resp.Is(c.Args[1], "sync") && !resp.Is(c.Args[1], "async") {
		return resp.ErrSyntax
	}
	for db := from; db < to; db++ {
		c.Flush(db)
	}
	c.Out.OK()
	return nil
}
