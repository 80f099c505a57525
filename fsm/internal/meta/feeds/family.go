// Package feeds holds the feeds: streams to which the log entry that makes a change also appends a
// record of it. An expiry feed (EXPIRE.FEED) records expired keys, at once. A change feed (FEED)
// records any event, when the command has ended. They share their options and the form of a value.
package feeds

import (
	"bytes"
	"math"
	"slices"

	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/internal/data/streams"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/resp"
)

// These bound what one expiry costs. They are part of the log's meaning.
const (
	maxFeeds      = 16 // in each database
	maxNameLen    = 256
	maxPatternLen = 256
	maxEventsLen  = 2048
	defaultMaxLen = 100_000
)

// Family declares the commands. A feed shows keys that its maker has not named,
// so making one is for administrators.
var Family = &engine.Family{
	Group: command.Stream, SectionName: "feeds", Section: func() engine.Section { return new(table) },
	Commands: []engine.Command{
		{Name: "expire.feed|add", Arity: -3, Flags: command.Write | command.Grows | command.Admin | command.Shared,
			Keys: command.SecondKey, Run: add,
			Summary: "Records the database's expired keys in a stream."},
		{Name: "expire.feed|del", Arity: 3, Flags: command.Write | command.Admin | command.Shared,
			Keys: command.SecondKey, Run: del, Summary: "Stops a feed and keeps its stream."},
		{Name: "expire.feed|list", Arity: 2, Flags: command.Read | command.Admin, Run: describe,
			Summary: "Describes the database's feeds."},
	},
}

func feedsOf(c *engine.Call) *[]feed { return &engine.SectionOf[*table](c.State)[c.DB] }

// parseFeed reads the arguments of an ADD. EVENTS is allowed if there is a place for them.
func parseFeed(args [][]byte, events *[]string) (feed, error) {
	f := feed{stream: args[0], pattern: []byte("*"), maxLen: defaultMaxLen}
	for i := 1; i < len(args); i++ {
		switch more := i+1 < len(args); {
		case resp.Is(args[i], "values"):
			f.values = true
		case more && resp.Is(args[i], "match"):
			i++
			f.pattern = args[i]
		case more && events != nil && resp.Is(args[i], "events"):
			i++
			names, err := parseEvents(args[i])
			if err != nil {
				return f, err
			}
			*events = names
		case more && resp.Is(args[i], "maxlen"):
			i++
			n, err := resp.IntBetween(args[i], 1, math.MaxInt64)
			if err != nil {
				return f, resp.Error("ERR MAXLEN must be a positive integer")
			}
			f.maxLen = int(n)
		default:
			return f, resp.ErrSyntax
		}
	}
	if len(f.stream) > maxNameLen {
		return f, resp.Errorf("ERR the name of a feed's stream may have at most %d bytes", maxNameLen)
	}
	if len(f.pattern) > maxPatternLen {
		return f, resp.Errorf("ERR a feed's pattern may have at most %d bytes", maxPatternLen)
	}
	f.stream, f.pattern = bytes.Clone(f.stream), bytes.Clone(f.pattern)
	return f, nil
}

func add(c *engine.Call) error {
	f, err := parseFeed(c.Args[2:], nil)
	if err != nil {
		return err
	}
	feeds := feedsOf(c)
	at, known := find(*feeds, f.stream)
	if !known && len(*feeds) == maxFeeds {
		return resp.Errorf("ERR a database may have at most %d feeds", maxFeeds)
	}
	if _, taken := findChangeFeed(changesOf(c.State).feeds[c.DB], f.stream); taken {
		return errOtherKind
	}
	if _, err := ensureStream(c, f.stream); err != nil {
		return err
	}
	if known {
		f.dropped = (*feeds)[at].dropped
		(*feeds)[at] = f
	} else {
		*feeds = slices.Insert(*feeds, at, f)
	}
	c.Out.OK()
	return nil
}

// ensureStream makes a new feed's stream, and returns the number of its last record. If another shard serves the
// stream, that shard does so when it adopts the feed.
func ensureStream(c *engine.Call, name []byte) (sequence int64, err error) {
	if !c.Serves(c.DB, name) {
		return 0, nil
	}
	s, err := streams.Open(c, name)
	if err != nil {
		return 0, err
	}
	if !s.Found {
		s.Store()
	}
	return lastSequence(s.Stream), nil
}

func del(c *engine.Call) error {
	feeds := feedsOf(c)
	at, known := find(*feeds, c.Args[2])
	if known {
		*feeds = slices.Delete(*feeds, at, at+1)
		ForgetDeleted(c.State)
	}
	c.Out.Flag(known)
	return nil
}

func describe(c *engine.Call) error {
	feeds := *feedsOf(c)
	c.Out.Array(len(feeds))
	for _, f := range feeds {
		c.Out.Map(describedFields)
		f.describe(c.Out)
	}
	return nil
}

const describedFields = 5

func (f *feed) describe(out *resp.Writer) {
	out.BulkString("stream")
	out.Bulk(f.stream)
	out.BulkString("match")
	out.Bulk(f.pattern)
	out.BulkString("values")
	out.Flag(f.values)
	out.BulkString("maxlen")
	out.Int(f.maxLen)
	out.BulkString("dropped")
	out.Int64(f.dropped)
}
