package importer

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/dustin/go-humanize"

	"github.com/mayfly/mayfly/fsm/rdb"
	"github.com/mayfly/mayfly/keyspace"
)

// Summary counts what a file or a source held.
type Summary struct {
	Version int
	// Keys counts the live keys by type.
	Keys                   [keyspace.Types]int64
	Dead, Functions, Feeds int64
	ChangeFeeds            int64
	// Due counts the timers that fell due before they were restored, and so fire at once.
	Due, Users, Settings int64
	// Unreadable counts the keys that SkipUnreadable has left out.
	Unreadable int64
	// Modules counts the keys that SkipModules has left out.
	Modules int64
	// Commands counts the writes that followed a live source's snapshot.
	Commands int64
}

// String gives the counts as a phrase.
func (s *Summary) String() string {
	var total int64
	var types []string
	for t, n := range s.Keys {
		total += n
		if n > 0 {
			types = append(types, humanize.Comma(n)+" "+keyspace.Type(t).String())
		}
	}
	text := counted(total, "key", "keys")
	if total > 0 {
		text += " (" + strings.Join(types, ", ") + ")"
	}
	for _, more := range []struct {
		n         int64
		one, many string
	}{
		{s.Functions, "function library", "function libraries"},
		{s.Feeds, "expiry feed", "expiry feeds"},
		{s.ChangeFeeds, "change feed", "change feeds"},
		{s.Due, "timer that fell due", "timers that fell due"},
		{s.Users, "user", "users"},
		{s.Settings, "setting", "settings"},
		{s.Commands, "later write", "later writes"},
		{s.Dead, "dead key skipped", "dead keys skipped"},
		{s.Unreadable, "unreadable key skipped", "unreadable keys skipped"},
		{s.Modules, "JSON or Bloom key skipped", "JSON or Bloom keys skipped"},
	} {
		if more.n > 0 {
			text += ", " + counted(more.n, more.one, more.many)
		}
	}
	return text
}

func counted(n int64, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return humanize.Comma(n) + " " + many
}

// census is the visitor that only counts.
type census struct {
	Summary
	// now tells dead keys from live. If it is nil, all are live.
	now func() keyspace.Millis
	// dead is the verdict on the key being read, which holds for all its pieces.
	dead bool
}

func (c *census) Piece(key *rdb.Key, piece *rdb.Value, first bool) error {
	if !first {
		return nil
	}
	c.dead = key.Deadline != 0 && c.now != nil && key.Deadline.Passed(c.now())
	if c.dead {
		c.Dead++
	} else {
		c.Keys[piece.Type]++
	}
	return nil
}

func (c *census) Function([]byte) error {
	c.Functions++
	return nil
}

func (c *census) Feed(_ int, args [][]byte) error {
	c.countFeed(args)
	return nil
}

// countFeed counts a feed, and returns the command that makes its kind.
func (c *census) countFeed(args [][]byte) (command string) {
	if len(args) > 1 && string(args[1]) == "events" {
		c.ChangeFeeds++
		return "feed"
	}
	c.Feeds++
	return "expire.feed"
}

// loader is the visitor that writes to the cluster.
type loader struct {
	census
	target *target
	// holding puts every deadline off until the cut-over.
	holding bool
	// keysOnly leaves out the functions, of which each master of a Redis Cluster has a copy.
	keysOnly bool
	// scratch holds a piece's payload.
	scratch []byte
}

// positionLoading marks a cluster that holds part of a snapshot.
const positionLoading = "loading"

func (l *loader) Piece(key *rdb.Key, piece *rdb.Value, first bool) error {
	if err := l.census.Piece(key, piece, first); err != nil || l.dead {
		return err
	}
	l.put(key, piece, first)
	return l.sendIfFull()
}

func (l *loader) put(key *rdb.Key, piece *rdb.Value, first bool) {
	deadline := key.Deadline
	if l.holding {
		deadline, piece = held(deadline), withHeldFields(piece)
	}
	l.scratch = rdb.AppendPayload(l.scratch[:0], piece)
	l.putPayload(key, deadline, l.scratch, first)
}

func (l *loader) putPayload(key *rdb.Key, deadline keyspace.Deadline, payload []byte, first bool) {
	args := append(make([][]byte, 0, 8), []byte("import"), []byte("put"), key.Name, decimal(int64(deadline)), payload)
	if !first {
		args = append(args, []byte("more"))
	}
	if key.Channel != nil {
		args = append(args, []byte("channel"), key.Channel)
	}
	l.target.laneOf(key.DB, key.Name).add(key.DB, args...)
}

func decimal(n int64) []byte { return strconv.AppendInt(nil, n, 10) }

func (l *loader) Function(code []byte) error {
	if l.keysOnly {
		return nil
	}
	l.Functions++
	l.target.main().add(0, []byte("function"), []byte("load"), []byte("replace"), code)
	return l.sendIfFull()
}

func (l *loader) Feed(db int, args [][]byte) error {
	return l.target.changeFeeds(db, append([][]byte{[]byte(l.countFeed(args)), []byte("add")}, args...)...)
}

func (l *loader) sendIfFull() error { return l.target.sendFull() }

// meter counts the bytes that pass through it, for another goroutine to report.
type meter struct {
	io.Reader
	// total is zero if unknown.
	total int64
	done  atomic.Int64
}

func (m *meter) Read(p []byte) (int, error) {
	n, err := m.Reader.Read(p)
	m.done.Add(int64(n))
	return n, err
}

func (m *meter) String() string {
	done := m.done.Load()
	if m.total == 0 {
		return humanize.IBytes(uint64(done))
	}
	return fmt.Sprintf("%d%% of %s", min(100*done/m.total, 100), humanize.IBytes(uint64(m.total)))
}
