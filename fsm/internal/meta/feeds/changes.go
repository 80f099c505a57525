package feeds

import (
	"bytes"
	"slices"
	"strings"

	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/level"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace/stream"
)

// Changes declares the commands of change feeds. Like an expiry feed, one is for administrators.
var Changes = &engine.Family{
	Group: command.Stream, SectionName: "change feeds", SectionLevel: level.Two,
	Section: func() engine.Section { return new(changeTable) },
	Commands: []engine.Command{
		{Name: "feed|add", Arity: -3, Flags: command.Write | command.Grows | command.Admin | command.Shared,
			Keys: command.SecondKey, Level: level.Two, Run: addChangeFeed,
			Summary: "Records the database's changes in a stream."},
		{Name: "feed|del", Arity: 3, Flags: command.Write | command.Admin | command.Shared, Keys: command.SecondKey,
			Level: level.Two, Run: delChangeFeed, Summary: "Stops a change feed and keeps its stream."},
		{Name: "feed|list", Arity: 2, Flags: command.Read | command.Admin,
			Level: level.Two, Run: listChangeFeeds, Summary: "Describes the database's change feeds."},
	},
}

// The events that get special treatment.
const (
	allEvents    = "all"
	expiredEvent = "expired"
	evictedEvent = "evicted"
	fieldsEvent  = "hexpired"
	flushEvent   = "flush"
	swapEvent    = "swapdb"
)

// eventNames are those that EVENTS accepts, so that a misspelt one is not a feed that stays empty.
var eventNames = strings.Fields(`all flush swapdb expired evicted
	del expire persist restore rename_from rename_to move_from move_to copy_to sortstore
	set setrange append incrby incrbyfloat setbit pfadd
	lpush rpush lpop rpop linsert lset lrem ltrim
	hset hdel hincrby hincrbyfloat hexpire hpersist hexpired
	sadd srem spop sinterstore sunionstore sdiffstore
	zadd zincr zrem zpopmin zpopmax zremrangebyscore zremrangebyrank zremrangebylex
	zinterstore zunionstore zdiffstore zrangestore georadiusstore geosearchstore
	xadd xdel xtrim xsetid xgroup-create xgroup-destroy xgroup-setid xgroup-createconsumer xgroup-delconsumer
	json.set json.mset json.merge json.del json.clear json.numincrby json.nummultby json.numpowby json.toggle
	json.strappend json.arrappend json.arrinsert json.arrpop json.arrtrim
	bf.reserve bf.add bf.madd bf.insert bf.loadchunk`)

const errOtherKind resp.Error = "ERR FEED and EXPIRE.FEED cannot share a stream"

// parseEvents returns the names of a comma-separated list, sorted and without repeats.
func parseEvents(list []byte) (events []string, err error) {
	if len(list) > maxEventsLen {
		return nil, resp.Errorf("ERR a feed's list of events may have at most %d bytes", maxEventsLen)
	}
	for name := range strings.SplitSeq(strings.ToLower(string(list)), ",") {
		if !slices.Contains(eventNames, name) {
			return nil, resp.Errorf("ERR unknown event %.40q in EVENTS", name)
		}
		events = append(events, name)
	}
	if slices.Contains(events, allEvents) {
		return []string{allEvents}, nil
	}
	slices.Sort(events)
	return slices.Compact(events), nil
}

func addChangeFeed(c *engine.Call) error {
	events := []string{expiredEvent}
	options, err := parseFeed(c.Args[2:], &events)
	if err != nil {
		return err
	}
	feeds := &changesOf(c.State).feeds[c.DB]
	at, known := findChangeFeed(*feeds, options.stream)
	if !known && len(*feeds) == maxFeeds {
		return resp.Errorf("ERR a database may have at most %d change feeds", maxFeeds)
	}
	if _, taken := find(*feedsOf(c), options.stream); taken {
		return errOtherKind
	}
	sequence, err := ensureStream(c, options.stream)
	if err != nil {
		return err
	}
	if !known {
		*feeds = slices.Insert(*feeds, at, &changeFeed{sequence: sequence})
	}
	f := (*feeds)[at]
	options.dropped = f.dropped
	f.feed, f.events = options, events
	c.Out.OK()
	return nil
}

// lastSequence lets a feed go on from the records in its stream, as after a restore from a backup.
func lastSequence(s *stream.Stream) int64 {
	last, found := s.Last()
	if !found {
		return 0
	}
	position := 0
	for field, value := range last.Fields {
		if position == 1 {
			if n, ok := resp.ParseInt(value); ok && n > 0 && n < 1<<62 && bytes.Equal(field, sequenceField) {
				return n
			}
			break
		}
		position++
	}
	return 0
}

func delChangeFeed(c *engine.Call) error {
	feeds := &changesOf(c.State).feeds[c.DB]
	at, known := findChangeFeed(*feeds, c.Args[2])
	if known {
		*feeds = slices.Delete(*feeds, at, at+1)
		ForgetDeleted(c.State)
	}
	c.Out.Flag(known)
	return nil
}

func listChangeFeeds(c *engine.Call) error {
	feeds := changesOf(c.State).feeds[c.DB]
	c.Out.Array(len(feeds))
	for _, f := range feeds {
		c.Out.Map(describedFields + 3)
		f.describe(c.Out)
		c.Out.BulkString("trimmed")
		c.Out.Int64(f.trimmed)
		c.Out.BulkString("events")
		c.Out.BulkString(strings.Join(f.events, ","))
		c.Out.BulkString("seq")
		c.Out.Int64(f.sequence)
	}
	return nil
}
