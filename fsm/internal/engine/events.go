package engine

import (
	"strconv"

	"github.com/mayfly/mayfly/fsm/setting"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/meter"
)

// Changed tells watchers, trackers and blocked clients that a key has changed.
// Store, Delete and Remove call it.
func (c *Call) Changed(key []byte) { c.changed(key, c.Client) }

func (c *Call) changed(key []byte, by Client) {
	c.changes++
	for _, w := range c.keyWatchers {
		w.KeyChanged(c.DB, key)
	}
	c.Touched(key)
	c.Observer.Changed(c.DB, key, by)
}

// unrecorded are the classes that are no change of their own, or reach feeds through KeyRemoved.
const unrecorded = setting.EventMiss | setting.EventNew | setting.EventExpired | setting.EventEvicted

// Notify tells the feeds of a keyspace event, and publishes it if notify-keyspace-events asks for it.
func (c *Call) Notify(class setting.Events, event string, key []byte) {
	if class&unrecorded == 0 {
		c.recorder.KeyEvent(c, event, key)
	}
	enabled := c.Settings.Events
	if enabled&class == 0 || !c.Observer.Listening() {
		return
	}
	channel := func(kind string) []byte {
		return append(strconv.AppendInt(append(c.scratch[:0], kind...), int64(c.DB), 10), "__:"...)
	}
	if enabled&setting.EventKeyspace != 0 {
		c.scratch = append(append(channel("__keyspace@"), key...), event...)
		split := len(c.scratch) - len(event)
		c.Observer.Publish(c.scratch[:split], c.scratch[split:], false)
	}
	if enabled&setting.EventKeyevent != 0 {
		c.scratch = append(channel("__keyevent@"), event...)
		c.Observer.Publish(c.scratch, key, false)
	}
}

// Expired does everything that follows the deletion of a dead key. The entry
// comes from Detach.
func (c *Call) Expired(key []byte, e keyspace.Entry) {
	c.Stats.ExpiredKeys.Add(1)
	c.Observer.Expired(e.Deadline)
	c.changed(key, nil)
	c.Notify(setting.EventExpired, "expired", key)
	if e.Channel != nil {
		c.Observer.Publish(e.Channel, key, false)
	}
	for _, w := range c.expiryWatchers {
		w.KeyRemoved(c, key, e, false)
	}
}

// Evicted does everything that follows the deletion of a live key to make
// room. The entry comes from Detach.
func (c *Call) Evicted(key []byte, e keyspace.Entry) {
	c.Stats.EvictedKeys.Add(1)
	c.changed(key, nil)
	c.Notify(setting.EventEvicted, "evicted", key)
	for _, w := range c.expiryWatchers {
		w.KeyRemoved(c, key, e, true)
	}
}

// replacing tells the watchers that a database's keys give way to those of next, which may be nil.
func (c *Call) replacing(db int, next *keyspace.DB) {
	c.meter.Commit()
	c.meter.Charge(meter.Key)
	old := c.Keys.DB(db)
	if old.Len() == 0 && (next == nil || next.Len() == 0) {
		return
	}
	for _, w := range c.keyWatchers {
		c.meter.Charge(w.Replacing(db, old, next))
	}
}

// Flush empties a database.
func (c *Call) Flush(db int) {
	c.replacing(db, nil)
	c.recorder.Flushing(c, db)
	// FLUSHALL would otherwise tell every tracking client once for each database.
	news := db == c.DB || c.Keys.DB(db).Len() > 0
	c.changes += int64(c.Keys.DB(db).Len())
	if c.Tap != nil && c.Keys.DB(db).Len() > 0 {
		c.Tap.Flushed(db)
	}
	c.Keys.DB(db).Flush()
	if c.Sharded(db) {
		SectionOf[Parking](c.State).Flushed(c, db)
	}
	if c.Export != nil {
		c.Export.Flushed(db)
	}
	if news {
		c.Observer.Replaced(db)
	}
}

// Swap exchanges two databases.
func (c *Call) Swap(a, b int) {
	if a == b {
		return
	}
	c.replacing(a, c.Keys.DB(b))
	c.replacing(b, c.Keys.DB(a))
	c.Keys.Swap(a, b)
	if c.Tap != nil {
		c.Tap.Swapped(a, b)
	}
	c.recorder.Swapped(c, a)
	c.recorder.Swapped(c, b)
	c.changes++
	c.Observer.Replaced(a)
	c.Observer.Replaced(b)
}
