package documents

import (
	"errors"

	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace/document"
	"github.com/mayfly/mayfly/keyspace/meter"
)

// clamp resolves an index, which counts from the end if negative, to one from zero to most.
func clamp(index int64, count, most int) int {
	if index < 0 {
		index += int64(count)
	}
	return int(max(0, min(index, int64(most))))
}

// parseIndexes reads as many integers as there are arguments, over the defaults.
func parseIndexes(args [][]byte, indexes ...*int64) (err error) {
	if len(args) > len(indexes) {
		return resp.ErrSyntax
	}
	for i := 0; i < len(args) && err == nil; i++ {
		*indexes[i], err = resp.Int(args[i])
	}
	return err
}

func arrayAppend(c *engine.Call) error {
	return insertAll(c, c.Args[3:], func(count int) int64 { return int64(count) })
}

func arrayInsert(c *engine.Call) error {
	index, err := resp.Int(c.Args[3])
	if err != nil {
		return err
	}
	return insertAll(c, c.Args[4:], func(count int) int64 {
		if index < 0 {
			return index + int64(count)
		}
		return index
	})
}

func insertAll(c *engine.Call, texts [][]byte, rankAmong func(count int) int64) (err error) {
	values := make([]document.Parsed, len(texts))
	for i, text := range texts {
		values[i], err = parseValue(c, text)
		if err != nil {
			return err
		}
	}
	u := update{kind: document.Array}
	u.change = func(ed *document.Editor, at document.Location, v document.Value) (outcome, error) {
		count := v.Count(c.Meter())
		rank := rankAmong(count)
		if rank < 0 || rank > int64(count) {
			return outcome{}, errors.New("index out of bounds")
		}
		return newLength(count + len(values)), ed.Insert(at, int(rank), values)
	}
	return u.reply(c, c.Args[2], writeLength)
}

func arrayPop(c *engine.Call) error {
	path, index := legacyRoot, int64(-1)
	if len(c.Args) > 2 {
		path = c.Args[2]
		if err := parseIndexes(c.Args[3:], &index); err != nil {
			return err
		}
	}
	u := update{kind: document.Array}
	u.change = func(ed *document.Editor, at document.Location, v document.Value) (outcome, error) {
		m, count := c.Meter(), v.Count(c.Meter())
		if count == 0 {
			return outcome{applies: true}, nil
		}
		rank := clamp(index, count, count-1)
		element := v.At(m, rank)
		m.Charge(meter.Allocation + element.AppendPrice() + meter.Copy(element.Len()))
		o := outcome{applies: true, changed: true, text: element.Append(make([]byte, 0, element.Len()))}
		ed.Remove(at, rank, rank+1)
		return o, nil
	}
	return u.reply(c, path, func(c *engine.Call, o outcome, _ bool) {
		if o.changed {
			c.Out.Bulk(o.text)
		} else {
			c.Out.Null()
		}
	})
}

func arrayTrim(c *engine.Call) error {
	var first, last int64
	if err := parseIndexes(c.Args[3:], &first, &last); err != nil {
		return err
	}
	u := update{kind: document.Array, twice: true}
	u.change = func(ed *document.Editor, at document.Location, v document.Value) (outcome, error) {
		count := v.Count(c.Meter())
		from, to := clamp(first, count, count), clamp(last, count, count-1)+1
		if from >= to || count == 0 {
			from, to = 0, 0
		}
		ed.Remove(at, to, count)
		ed.Remove(at, 0, from)
		return outcome{applies: true, changed: to-from < count, length: to - from}, nil
	}
	return u.reply(c, c.Args[2], writeLength)
}

func arrayIndex(c *engine.Call) error {
	var start, stop int64
	if err := parseIndexes(c.Args[4:], &start, &stop); err != nil {
		return err
	}
	wanted, err := parseValue(c, c.Args[3])
	if err != nil {
		return err
	}
	t, err := open(c, c.Args[1], c.Args[2])
	if err != nil {
		return err
	}
	return t.describe(c, document.Array, func(v document.Value) {
		m, count, found := c.Meter(), v.Count(c.Meter()), -1
		end := count
		if stop != 0 {
			end = clamp(stop, count, count)
		}
		v.Each(m, clamp(start, count, count-1), func(rank int, _ []byte, element document.Value) bool {
			if rank < end && document.Equal(m, element, wanted.Value, true) {
				found = rank
			}
			return rank < end && found < 0
		})
		c.Out.Int(found)
	})
}
