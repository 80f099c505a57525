package hashes

import (
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/setting"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/hash"
)

// Limits returns the limits of a packed hash under the current settings.
func Limits(c *engine.Call) hash.Limits {
	return hash.Limits{Entries: c.Settings.HashPackedEntries, Value: c.Settings.HashPackedValue, Seed: c.Keys.Seed()}
}

// Get returns a field of a hash, unless it is missing or dead.
func Get(c *engine.Call, e keyspace.Entry, name []byte) (hash.Field, bool) {
	if f, found := hash.Get(e, name); found && !c.Passed(f.Deadline) {
		return f, true
	}
	return hash.Field{}, false
}

func countLive(c *engine.Call, e keyspace.Entry) int { return hash.Len(e) - hash.Dead(e, c.Passed) }

// reading makes the handler of a command that only looks at the hash under its first key.
func reading(run func(c *engine.Call, e keyspace.Entry) error) engine.Handler {
	return func(c *engine.Call) error {
		e, _, err := c.Typed(c.Args[1], keyspace.Hash)
		if err != nil {
			return err
		}
		return run(c, e)
	}
}

// edit opens the hash under the command's first key. The caller releases the editor.
func edit(c *engine.Call) (*hash.Editor, error) {
	e, _, err := c.Edit(c.Args[1], keyspace.Hash)
	if err != nil {
		return nil, err
	}
	return hash.Edit(e, Limits(c)), nil
}

// save stores a changed hash and announces the events. It deletes a hash that has no fields left.
func save(c *engine.Call, key []byte, h *hash.Editor, events ...string) {
	c.Store(key, h.Entry())
	for _, event := range events {
		c.Notify(setting.EventHash, event, key)
	}
	if h.Empty() {
		c.Delete(key)
	}
}

func replyValue(c *engine.Call, f hash.Field, found bool) {
	if found {
		c.Out.Bulk(f.Value)
	} else {
		c.Out.Null()
	}
}

// fieldExpiry is the gate's way to the deadlines inside a hash.
type fieldExpiry struct{}

func (fieldExpiry) AnyAlive(c *engine.Call, e keyspace.Entry) bool { return countLive(c, e) > 0 }

func (fieldExpiry) Purge(c *engine.Call, key []byte, limit int) (removed int) {
	c.FieldsExpiring(key, limit)
	h := hash.Edit(c.Mutable(key), Limits(c))
	defer h.Release()
	h.Expire(c.Now, limit, func(d keyspace.Deadline) {
		removed++
		c.Observer.Expired(d)
	})
	if removed == 0 {
		return 0
	}
	c.Stats.ExpiredFields.Add(int64(removed))
	// The client that met the dead fields did not make this change, so it must hear of it even if
	// it tracks keys with NOLOOP.
	client := c.Client
	c.Client = nil
	save(c, key, h, "hexpired")
	c.Client = client
	return removed
}
