package zsets

import (
	"iter"

	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/fsm/setting"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/zset"
)

// Options returns how the cluster stores sorted sets.
func Options(c *engine.Call) zset.Options {
	return zset.Options{Entries: c.Settings.ZSetPackedEntries, Value: c.Settings.ZSetPackedValue, Seed: c.Keys.Seed()}
}

// View returns the sorted set under a key, which is empty if there is none.
func View(c *engine.Call, key []byte) (zset.Set, error) {
	e, _, err := c.Typed(key, keyspace.ZSet)
	return zset.Of(e), err
}

func edit(c *engine.Call, key []byte) (*zset.Editor, error) {
	e, _, err := c.Edit(key, keyspace.ZSet)
	if err != nil {
		return nil, err
	}
	return zset.Edit(e, Options(c)), nil
}

// save stores a changed set, or deletes it if it is empty, and announces the event.
func save(c *engine.Call, key []byte, z *zset.Editor, event string) {
	if z.Len() == 0 {
		c.Notify(setting.EventSortedSet, event, key)
		c.Delete(key)
		return
	}
	c.Store(key, z.Entry())
	c.Notify(setting.EventSortedSet, event, key)
}

// replace puts a new set in the place of whatever the key holds, announces the
// event and replies with the set's size. An empty set only deletes the key.
func replace(c *engine.Call, key []byte, z *zset.Editor, event string) {
	if _, found := c.Peek(key); z.Len() > 0 {
		save(c, key, z, event)
	} else if found {
		c.Delete(key)
	}
	c.Out.Int(z.Len())
}

// layout is how a reply lists members.
type layout uint8

const (
	membersOnly layout = iota
	withScores         // pairs in RESP3, and flat in RESP2
	flat
	pairs
)

// replyMembers writes an array of the n members that the sequence yields.
func replyMembers(out *resp.Writer, n int, members iter.Seq2[[]byte, float64], l layout) {
	if l == withScores {
		l = flat
		if out.RESP3 {
			l = pairs
		}
	}
	if l == flat {
		n *= 2
	}
	out.Array(n)
	for member, score := range members {
		if l == pairs {
			out.Array(2)
		}
		out.Bulk(member)
		if l != membersOnly {
			out.Double(score)
		}
	}
}
