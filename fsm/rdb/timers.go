package rdb

import (
	"bytes"
	"slices"
	"strings"

	"github.com/mayfly/mayfly/fsm/glob"
	"github.com/mayfly/mayfly/keyspace"
)

// Timers tells which keys of a file are timers: those whose expiry, or that of a field, a feed records
// or a channel announces. Any other key that is dead can be left out of a backup or a restore. A timer
// cannot, since someone has yet to hear of it. The zero value knows no feed.
type Timers struct {
	feeds [keyspace.MaxDatabases][]watch
}

// watch is what a feed asks to hear of.
type watch struct {
	stream, pattern []byte
	keys, fields    bool
}

// AddFeed takes the arguments of Visitor.Feed, and keeps them.
func (t *Timers) AddFeed(db int, args [][]byte) {
	if len(args) == 0 {
		return
	}
	w := watch{stream: args[0], pattern: []byte("*"), keys: true}
	for options := args[1:]; len(options) >= 2; options = options[2:] {
		switch string(options[0]) {
		case "match":
			w.pattern = options[1]
		case "events":
			events := ExpiryEvents(string(options[1]))
			w.keys, w.fields = slices.Contains(events, keyExpired), slices.Contains(events, fieldExpired)
		}
	}
	t.feeds[db] = append(t.feeds[db], w)
}

const keyExpired, fieldExpired = "expired", "hexpired"

// ExpiryEvents returns those in a change feed's list of events that a deadline brings about.
func ExpiryEvents(list string) []string {
	wanted := strings.Split(list, ",")
	return slices.DeleteFunc([]string{keyExpired, fieldExpired}, func(event string) bool {
		return !slices.Contains(wanted, event) && !slices.Contains(wanted, "all")
	})
}

// Key reports whether anyone is to hear of the key's own expiry.
func (t *Timers) Key(key *Key) bool {
	return key.Deadline != 0 && (key.Channel != nil || t.watched(key, func(w *watch) bool { return w.keys }))
}

// Fields reports whether anyone is to hear of the expiry of the key's fields, should it have any.
func (t *Timers) Fields(key *Key) bool {
	return t.watched(key, func(w *watch) bool { return w.fields })
}

// matchSteps bounds the work of one pattern. A match that needs more is taken to succeed, and the feed decides.
const matchSteps = 64 << 10

func (t *Timers) watched(key *Key, wants func(*watch) bool) (found bool) {
	for i := range t.feeds[key.DB] {
		w := &t.feeds[key.DB][i]
		if bytes.Equal(w.stream, key.Name) {
			return false // no feed records a feed's stream
		}
		if !found && wants(w) {
			matched, steps := glob.MatchWithin(w.pattern, key.Name, matchSteps)
			found = matched || steps > matchSteps
		}
	}
	return found
}
