package importer

import (
	"bytes"
	"slices"
	"strings"
	"time"

	"github.com/mayfly/mayfly/fsm/rdb"
	"github.com/mayfly/mayfly/keyspace"
)

// A timer is a key whose expiry a feed of the file records, or a channel announces. Each must fire once,
// whether it fell due before the restore, falls due during it, or does so later. So a file that has timers
// is loaded in passes:
//
//  1. If the cluster has keys: take the deadline off its own copies of the timers that are about to fire.
//     One that fired after its feed's stream had been replaced would be in that stream twice.
//  2. Load all but the timers. The feeds come last, when their streams are whole.
//  3. Load the timers, dead or alive. The leader expires the dead ones like any other key.
//
// During the last pass a change feed asks only for expiries, or it would record the restoring of each timer.

// imminent is how far ahead a deadline is taken to be one that may pass during a restore.
const imminent = keyspace.Millis(time.Hour / time.Millisecond)

// pass is a visitor made of functions, of which only piece is required. The file has been checked, so
// what it cannot read has been reported and is to be skipped.
type pass struct {
	checked  *checker
	piece    func(key *rdb.Key, piece *rdb.Value, first bool) error
	function func(code []byte) error
	feed     func(db int, args [][]byte) error
}

func (p pass) Piece(key *rdb.Key, piece *rdb.Value, first bool) error {
	if len(p.checked.partlyRead) > 0 && p.checked.partlyRead[keyName{key.DB, string(key.Name)}] {
		return nil
	}
	return p.piece(key, piece, first)
}

func (p pass) Function(code []byte) error {
	if p.function == nil {
		return nil
	}
	return p.function(code)
}

func (p pass) Feed(db int, args [][]byte) error {
	if p.feed == nil {
		return nil
	}
	return p.feed(db, args)
}

func (pass) Skipped(*rdb.Key, string) error { return nil }

// mayHaveTimers is known once the whole file has been checked.
func (c *checker) mayHaveTimers() bool { return c.hasChannels || c.Feeds+c.ChangeFeeds > 0 }

func (c *checker) Feed(db int, args [][]byte) error {
	c.timers.AddFeed(db, args)
	return c.census.Feed(db, args)
}

// isTimer gives one answer for all pieces of a key, so it cannot go by the fields of one.
func (c *checker) isTimer(key *rdb.Key, piece *rdb.Value) bool {
	return c.timers.Key(key) || (piece.Type == keyspace.Hash && c.timers.Fields(key))
}

// countDue corrects the count of dead keys, which was made before the feeds were known.
func (c *checker) countDue() rdb.Visitor {
	return pass{checked: c, piece: func(key *rdb.Key, _ *rdb.Value, first bool) error {
		if first && key.Deadline.Passed(c.now()) && c.timers.Key(key) {
			c.Dead--
			c.Due++
		}
		return nil
	}}
}

func (l *loader) loadWithTimers(in *input, checked *checker) error {
	t := l.target
	read := func(p pass, doing string) error {
		p.checked = checked
		_, err := in.read(t.ctx, p, t.Options, doing)
		return err
	}
	if !t.Replace && t.requireEmpty() != nil {
		soon := l.now() + imminent
		err := read(pass{piece: func(key *rdb.Key, _ *rdb.Value, first bool) error {
			if first && key.Deadline.Passed(soon) && checked.timers.Key(key) {
				t.laneOf(key.DB, key.Name).add(key.DB, []byte("persist"), key.Name)
			}
			return l.sendIfFull()
		}}, "stopping timers")
		if err != nil {
			return err
		}
	}
	rest := restLoader{loader: l, checked: checked}
	if err := read(pass{piece: rest.piece, function: l.Function, feed: rest.feed}, "loading"); err != nil {
		return err
	}
	timers := timerLoader{loader: l, checked: checked}
	if rest.passedOver {
		if err := read(pass{piece: timers.piece}, "loading timers"); err != nil {
			return err
		}
		timers.putWaiting(true)
	}
	for _, f := range rest.narrowed {
		if err := t.changeFeeds(f.db, slices.Concat([][]byte{[]byte("feed"), []byte("add")}, f.args)...); err != nil {
			return err
		}
	}
	return nil
}

// restLoader loads all but the timers.
type restLoader struct {
	*loader
	checked *checker
	// afterKeys is set by the first key, and passedOver by the first timer.
	afterKeys, passedOver bool
	// narrowed has the change feeds that have yet to be added as the file has them.
	narrowed []feedArgs
}

type feedArgs struct {
	db   int
	args [][]byte
}

func (l *restLoader) piece(key *rdb.Key, piece *rdb.Value, first bool) error {
	l.afterKeys = true
	if l.checked.isTimer(key, piece) {
		l.passedOver = true
		return nil
	}
	return l.Piece(key, piece, first)
}

func (l *restLoader) feed(db int, args [][]byte) error {
	// A feed that comes ahead of the keys could not be added again: its key is about to hold another type.
	if len(args) < 3 || string(args[1]) != "events" || !l.afterKeys {
		return l.Feed(db, args)
	}
	l.narrowed = append(l.narrowed, feedArgs{db, args})
	expiries := rdb.ExpiryEvents(string(args[2]))
	if len(expiries) == 0 {
		l.ChangeFeeds++
		return nil
	}
	narrow := slices.Clone(args)
	narrow[2] = []byte(strings.Join(expiries, ","))
	return l.Feed(db, narrow)
}

// timerLoader gives a key its deadline only with its last piece, so that it fires once and whole. It
// learns which piece that is by waiting for the next.
type timerLoader struct {
	*loader
	checked *checker
	// The piece that waits, if its payload is not empty.
	key     rdb.Key
	payload []byte
	first   bool
}

func (l *timerLoader) piece(key *rdb.Key, piece *rdb.Value, first bool) error {
	if !l.checked.isTimer(key, piece) {
		return nil
	}
	l.putWaiting(first)
	if first && key.Deadline.Passed(l.now()) && l.checked.timers.Key(key) {
		l.Due++
		l.dead = false
	} else if err := l.census.Piece(key, piece, first); err != nil || l.dead {
		return err
	}
	l.key = rdb.Key{DB: key.DB, Name: bytes.Clone(key.Name), Deadline: key.Deadline, Channel: bytes.Clone(key.Channel)}
	l.payload, l.first = rdb.AppendPayload(l.payload, piece), first
	return l.sendIfFull()
}

func (l *timerLoader) putWaiting(last bool) {
	if len(l.payload) == 0 {
		return
	}
	if !last {
		l.key.Deadline, l.key.Channel = 0, nil
	}
	l.putPayload(&l.key, l.key.Deadline, l.payload, l.first)
	l.payload = l.payload[:0]
}
