package lists

import (
	"bytes"

	"github.com/mayfly/mayfly/fsm/internal/data/arg"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/fsm/setting"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/list"
)

// end is one end of a list, with the events of a push and a pop there.
type end struct {
	last           bool
	pushed, popped string
}

var (
	head = end{false, "lpush", "lpop"}
	tail = end{true, "rpush", "rpop"}
)

func endOf(last bool) end {
	if last {
		return tail
	}
	return head
}

// span returns the indexes of the n elements at this end of a list.
func (at end) span(n, length int) (from, to int) {
	if at.last {
		return length - n, length
	}
	return 0, n
}

func (at end) insert(l *list.Editor, element []byte) {
	index, _ := at.span(0, l.Len())
	l.Insert(index, element)
}

// edit opens the list under a key, which is empty if there is none.
func edit(c *engine.Call, key []byte) (*list.Editor, error) {
	e, _, err := c.Edit(key, keyspace.List)
	if err != nil {
		return nil, err
	}
	return list.Edit(e, list.Limit(c.Settings.ListPackedSize)), nil
}

// save stores a changed list, or deletes it if it is empty, and announces the event.
func save(c *engine.Call, key []byte, l *list.Editor, event string) {
	if l.Len() == 0 {
		c.Notify(setting.EventList, event, key)
		c.Delete(key)
		return
	}
	c.Store(key, l.Entry())
	c.Notify(setting.EventList, event, key)
}

func (at end) push(c *engine.Call) error         { return at.add(c, true) }
func (at end) pushExisting(c *engine.Call) error { return at.add(c, false) }

func (at end) add(c *engine.Call, create bool) error {
	l, err := edit(c, c.Args[1])
	if err != nil {
		return err
	}
	defer l.Close()
	if create || l.Len() > 0 {
		for _, element := range c.Args[2:] {
			at.insert(l, element)
		}
		save(c, c.Args[1], l, at.pushed)
	}
	c.Out.Int(l.Len())
	return nil
}

func linsert(c *engine.Call) error {
	after, err := arg.Either(c.Args[2], "before", "after")
	if err != nil {
		return err
	}
	l, err := edit(c, c.Args[1])
	if err != nil {
		return err
	}
	defer l.Close()
	index := 0
	for element := range l.All() {
		if bytes.Equal(element, c.Args[3]) {
			break
		}
		index++
	}
	switch {
	case l.Len() == 0:
	case index == l.Len():
		c.Out.Int(-1)
		return nil
	default:
		if after {
			index++
		}
		l.Insert(index, c.Args[4])
		save(c, c.Args[1], l, "linsert")
	}
	c.Out.Int(l.Len())
	return nil
}

func lset(c *engine.Call) error {
	l, err := edit(c, c.Args[1])
	if err != nil {
		return err
	}
	defer l.Close()
	if l.Len() == 0 {
		return engine.ErrNoKey
	}
	index, inside, err := parseIndex(c.Args[2], l.Len())
	if err != nil {
		return err
	}
	if !inside {
		return resp.Error("ERR index out of range")
	}
	l.Cut(index, index+1)
	l.Insert(index, c.Args[3])
	save(c, c.Args[1], l, "lset")
	c.Out.OK()
	return nil
}

func lrem(c *engine.Call) error {
	count, err := parseSigned(c.Args[2])
	if err != nil {
		return err
	}
	l, err := edit(c, c.Args[1])
	if err != nil {
		return err
	}
	defer l.Close()
	matches, visited := 0, 0
	for element := range l.Range(0, l.Len(), count < 0) {
		visited++
		if bytes.Equal(element, c.Args[3]) {
			matches++
			if matches == max(count, -count) {
				break
			}
		}
	}
	if matches > 0 {
		from, to := endOf(count < 0).span(visited, l.Len())
		l.Remove(from, to, c.Args[3])
		save(c, c.Args[1], l, "lrem")
	}
	c.Out.Int(matches)
	return nil
}

func ltrim(c *engine.Call) error {
	r, err := arg.ParseRange(c.Args[2], c.Args[3])
	if err != nil {
		return err
	}
	l, err := edit(c, c.Args[1])
	if err != nil {
		return err
	}
	defer l.Close()
	if l.Len() > 0 {
		from, to := r.Elements(l.Len())
		l.Cut(to, l.Len())
		l.Cut(0, from)
		save(c, c.Args[1], l, "ltrim")
	}
	c.Out.OK()
	return nil
}
