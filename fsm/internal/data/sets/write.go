package sets

import (
	"bytes"

	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/fsm/setting"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/meter"
	"github.com/mayfly/mayfly/keyspace/set"
)

// Limits returns the limits of a packed set under the current settings.
func Limits(c *engine.Call) set.Limits {
	s := c.Settings
	return set.Limits{Integers: s.SetIntEntries, Entries: s.SetPackedEntries, Value: s.SetPackedValue,
		Seed: c.Keys.Seed()}
}

// change adds or removes members of an entry from c.Edit, and counts those for which that did
// something. If any did, it stores the set, or deletes it when empty, and announces the event.
func change(
	c *engine.Call, key []byte, e keyspace.Entry, members [][]byte, apply func(*set.Editor, []byte) bool, event string,
) (n int) {
	s := set.Edit(e, Limits(c))
	defer s.Release()
	for _, member := range members {
		if apply(s, member) {
			n++
		}
	}
	if n == 0 {
		return 0
	}
	c.Store(key, s.Entry())
	c.Notify(setting.EventSet, event, key)
	if s.Empty() {
		c.Delete(key)
	}
	return n
}

func sadd(c *engine.Call) error { return changeListed(c, (*set.Editor).Add) }
func srem(c *engine.Call) error { return changeListed(c, (*set.Editor).Remove) }

func changeListed(c *engine.Call, apply func(*set.Editor, []byte) bool) error {
	e, _, err := c.Edit(c.Args[1], keyspace.Set)
	if err == nil {
		c.Out.Int(change(c, c.Args[1], e, c.Args[2:], apply, c.Spec.Name))
	}
	return err
}

func spop(c *engine.Call) error {
	key, count, counted := c.Args[1], int64(1), len(c.Args) > 2
	if len(c.Args) > 3 {
		return resp.ErrSyntax
	}
	if counted {
		var ok bool
		count, ok = resp.ParseInt(c.Args[2])
		if !ok || count < 0 {
			return resp.Error("ERR value is out of range, must be positive")
		}
	}
	e, found, err := c.Edit(key, keyspace.Set)
	if err != nil {
		return err
	}
	if found && counted && count >= int64(set.Len(e)) {
		replyMembers(c, e)
		c.Notify(setting.EventSet, "spop", key)
		c.Delete(key)
		return nil
	}
	members, err := draw(c, e, count)
	c.Meter().Afford(meter.Work(len(members)) * meter.Search(set.Len(e)))
	if counted {
		c.Out.Set(len(members))
	} else if !found {
		c.Out.Null()
	}
	for _, member := range members {
		c.Out.Bulk(member)
	}
	change(c, key, e, members, (*set.Editor).Remove, "spop")
	return err
}

func smove(c *engine.Call) error {
	from, to, member := c.Args[1], c.Args[2], c.Args[3:]
	source, found, err := c.Edit(from, keyspace.Set)
	if err != nil {
		return err
	}
	if _, _, err := c.Typed(to, keyspace.Set); found && err != nil {
		return err
	}
	held := set.Has(source, member[0])
	if held && !bytes.Equal(from, to) {
		change(c, from, source, member, (*set.Editor).Remove, "srem")
		// That write may have moved the target's bytes, so it is read only now.
		change(c, to, c.Mutable(to), member, (*set.Editor).Add, "sadd")
	}
	c.Out.Flag(held)
	return nil
}
