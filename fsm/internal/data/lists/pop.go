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

// single, as a count, takes one element and replies with no array around it.
const single = -1

// take pops from a list that is not empty, and replies with the elements.
func (at end) take(c *engine.Call, key []byte, l *list.Editor, count int) {
	from, to := at.span(min(max(count, -count), l.Len()), l.Len())
	if count == single {
		c.Out.Bulk(l.At(from))
	} else {
		replyElements(c.Out, l.List, from, to, at.last)
	}
	if from < to {
		l.Cut(from, to)
		save(c, key, l, at.popped)
	}
}

func (at end) pop(c *engine.Call) (err error) {
	count := single
	if len(c.Args) > 3 {
		return c.Spec.ArityError()
	} else if len(c.Args) == 3 {
		count, err = arg.PopCount(c.Args[2])
		if err != nil {
			return err
		}
	}
	l, err := edit(c, c.Args[1])
	if err != nil {
		return err
	}
	defer l.Close()
	switch {
	case l.Len() > 0:
		at.take(c, c.Args[1], l, count)
	case count == single:
		c.Out.Null()
	default:
		c.Out.NullArray()
	}
	return nil
}

func (at end) blockingPop(c *engine.Call) error {
	return at.popFirst(c, c.Args[1:len(c.Args)-1], len(c.Args)-1, single)
}

func lmpop(c *engine.Call) error {
	p, err := MultiPop(c, "left", "right")
	if err != nil {
		return err
	}
	return endOf(p.Last).popFirst(c, p.Keys, 1, p.Count)
}

func (at end) popFirst(c *engine.Call, keys [][]byte, timeoutArg, count int) error {
	key, found, err := Await(c, keyspace.List, keys, timeoutArg, count, (*resp.Writer).NullArray)
	if !found {
		return err
	}
	l, err := edit(c, key)
	if err != nil {
		return err
	}
	defer l.Close()
	c.Out.Array(2)
	c.Out.Bulk(key)
	at.take(c, key, l, count)
	return nil
}

func rpoplpush(c *engine.Call) error { return move(c, tail, head) }

func lmove(c *engine.Call) error {
	fromLast, err := arg.Either(c.Args[3], "left", "right")
	if err != nil {
		return err
	}
	toLast, err := arg.Either(c.Args[4], "left", "right")
	if err != nil {
		return err
	}
	return move(c, endOf(fromLast), endOf(toLast))
}

func move(c *engine.Call, from, to end) error {
	sourceKey, found, err := Await(c, keyspace.List, c.Args[1:2], len(c.Args)-1, 1, (*resp.Writer).Null)
	if !found {
		return err
	}
	source, err := edit(c, sourceKey)
	if err != nil {
		return err
	}
	defer source.Close()
	targetKey, target := c.Args[2], source
	if !bytes.Equal(sourceKey, targetKey) {
		target, err = edit(c, targetKey)
		if err != nil {
			return err
		}
		defer target.Close()
	}
	index, _ := from.span(1, source.Len())
	element := bytes.Clone(source.At(index))
	c.Out.Bulk(element)
	source.Cut(index, index+1)
	to.insert(target, element)
	if target == source {
		save(c, targetKey, target, to.pushed)
		c.Notify(setting.EventList, from.popped, sourceKey)
		return nil
	}
	save(c, targetKey, target, to.pushed)
	save(c, sourceKey, source, from.popped)
	return nil
}
