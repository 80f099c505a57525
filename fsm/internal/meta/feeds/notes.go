package feeds

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/mayfly/mayfly/fsm/glob"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/hash"
	"github.com/mayfly/mayfly/keyspace/meter"
)

// This file is the first half of engine.Recorder: it notes what the running command changes.

// note is a record that one feed is about to get.
type note struct {
	feed  *changeFeed
	db    int
	event string
	// key is nil for an event of the whole database, and for another shard's record, whose details have it.
	key []byte
	// details are the fields that follow the key. If nil, they describe the key as the command leaves it.
	details [][]byte
	// rescued is the feed's own stream, if a flush has taken it out of the database.
	rescued *keyspace.Entry
}

// recordPrice is about what one record costs, without a value.
const recordPrice = 8 * meter.Key

// matchSteps, and a few for each byte of the key, bound the work of a pattern. The command can no
// longer be stopped, so a match that needs more is taken to succeed: an extra record does less harm
// than a missing one.
const matchSteps = 64 << 10

func (f *changeFeed) wants(event string) bool {
	return f.events[0] == allEvents || slices.Contains(f.events, event)
}

func (f *changeFeed) matches(m *meter.Meter, key []byte) bool {
	if string(f.pattern) == "*" {
		return true
	}
	limit := matchSteps + 4*len(key)
	matched, steps := glob.MatchWithin(f.pattern, key, limit)
	m.ChargeEach(steps, meter.Step)
	return matched || steps > limit
}

// interested calls take with each feed that is to record the event. Every caller has committed.
func (t *changeTable) interested(c *engine.Call, event string, key []byte, take func(*changeFeed)) {
	for _, f := range t.feeds[c.DB] {
		if !f.wants(event) || !f.matches(c.Meter(), key) {
			continue
		}
		// Two feeds that recorded each other's streams would never finish.
		if t.isStream(c, key) {
			return
		}
		take(f)
	}
}

func (t *changeTable) isStream(c *engine.Call, key []byte) bool {
	_, found := findChangeFeed(t.feeds[c.DB], key)
	if !found {
		_, found = find(*feedsOf(c), key)
	}
	return found
}

func (t *changeTable) note(c *engine.Call, f *changeFeed, event string, key []byte, details [][]byte) {
	if t.text == nil {
		t.text = make([]byte, 0, 1024) // so that an empty key is not nil
	}
	t.text = append(t.text, key...)
	key = t.text[len(t.text)-len(key):]
	t.notes = append(t.notes, note{feed: f, db: c.DB, event: event, key: key, details: details})
	c.Noted = true
}

// gone describes a key that has been removed, even if the same command goes on to make it anew.
var gone = [][]byte{typeField, []byte(keyspace.None.String())}

func (t *changeTable) KeyEvent(c *engine.Call, event string, key []byte) {
	if len(t.feeds[c.DB]) == 0 || event == fieldsEvent {
		return
	}
	c.Meter().Commit() // the last element of a list is announced just before the key is deleted
	t.interested(c, event, key, func(f *changeFeed) {
		var details [][]byte
		if event == "del" {
			details = gone
		}
		t.note(c, f, event, key, details)
	})
}

func (t *changeTable) WantsValues(db int) bool {
	return slices.ContainsFunc(t.feeds[db], func(f *changeFeed) bool {
		return f.values && (f.wants(expiredEvent) || f.wants(evictedEvent))
	})
}

func (t *changeTable) KeyRemoved(c *engine.Call, key []byte, e keyspace.Entry, evicted bool) {
	event, at := expiredEvent, keyspace.Millis(e.Deadline)
	if evicted {
		event, at = evictedEvent, c.Now
	}
	t.interested(c, event, key, func(f *changeFeed) {
		t.note(c, f, event, key, f.appendDetails(nil, c.Meter(), e, at))
	})
}

// appendDetails adds the fields that describe a key, with the hash fields that are alive at the time.
func (f *changeFeed) appendDetails(pairs [][]byte, m *meter.Meter, e keyspace.Entry, at keyspace.Millis) [][]byte {
	pairs = append(pairs, typeField, typeNames[e.Type])
	if e.Deadline != 0 {
		pairs = append(pairs, deadlineField, strconv.AppendInt(nil, int64(e.Deadline), 10))
	}
	if !f.values || e.Type == keyspace.None {
		return pairs
	}
	valueAt := len(pairs) + 1
	e.Deadline, e.Meter = keyspace.Deadline(at), m
	pairs = appendValue(pairs, e)
	if e.Type == keyspace.String {
		m.Charge(2 * meter.Copy(len(pairs[valueAt])))
	} else {
		m.ChargeEach(len(pairs[valueAt]), 4*meter.Step)
	}
	return pairs
}

var typeNames = func() (names [keyspace.Types][]byte) {
	for t := range names {
		names[t] = []byte(keyspace.Type(t).String())
	}
	return names
}()

func (t *changeTable) FieldsExpiring(c *engine.Call, key []byte, limit int) {
	t.interested(c, fieldsEvent, key, func(f *changeFeed) {
		e, _ := c.Database().Get(key)
		e.Meter = c.Meter()
		for dead := hash.Due(e, c.Now, limit); len(dead) > 0; {
			details, taken := describeFields(dead, f.values)
			c.Meter().ChargeEach(taken, 4*meter.Allocation)
			for _, text := range details {
				c.Meter().ChargeEach(len(text), meter.Step)
			}
			t.note(c, f, fieldsEvent, key, details)
			dead = dead[taken:]
		}
	})
}

// describeFields gives the details of one record, for as many of the fields as fit. A field that is
// too large even alone is left out, but for its name if that fits.
func describeFields(dead []hash.Field, withValues bool) (details [][]byte, taken int) {
	var x excerpt
	for _, f := range dead {
		parts := [][]byte{f.Name}
		if withValues {
			parts = append(parts, f.Value)
		}
		if !x.add(parts...) {
			break
		}
	}
	taken = len(x.elements)
	if taken == 0 {
		x = excerpt{}
		x.add(dead[0].Name)
	}
	x.truncated = taken == 0
	x.encode()
	names, values := []string{}, []string{}
	for _, element := range x.elements {
		names, values = append(names, element[0]), append(values, element[1:]...)
	}
	details = [][]byte{typeField, typeNames[keyspace.Hash], []byte("fields"), marshal(names)}
	if withValues {
		details = append(details, []byte("values"), marshal(values))
	}
	return x.appendFlags(details), max(taken, 1)
}

// Flushing also rescues the stream of each feed that records the flush. Its consumers would
// otherwise lose their groups, and the records that they have yet to read.
func (t *changeTable) Flushing(c *engine.Call, db int) {
	if !c.Standing.IsMain() && !c.Standing.Databases.Has(db) {
		return // FLUSHALL comes here too, but the database and its feeds are main's alone
	}
	for _, f := range t.feeds[db] {
		if !f.wants(flushEvent) {
			continue
		}
		n := note{feed: f, db: db, event: flushEvent}
		if e, _ := c.Keys.DB(db).Get(f.stream); e.Type == keyspace.Stream && c.Serves(db, f.stream) {
			e.Object, e.Channel = e.Object.Clone(), bytes.Clone(e.Channel)
			n.rescued = &e
		}
		t.notes, c.Noted = append(t.notes, n), true
	}
}

func (t *changeTable) Swapped(c *engine.Call, db int) {
	for _, f := range t.feeds[db] {
		if f.wants(swapEvent) {
			t.notes, c.Noted = append(t.notes, note{feed: f, db: db, event: swapEvent}), true
		}
	}
}

func (t *changeTable) Price(db int) meter.Work { return meter.Work(len(t.feeds[db])) * recordPrice }
