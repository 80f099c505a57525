package sorting

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"strconv"

	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/fsm/setting"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/list"
	"github.com/mayfly/mayfly/keyspace/meter"
	"github.com/mayfly/mayfly/keyspace/order"
	"github.com/mayfly/mayfly/keyspace/set"
	"github.com/mayfly/mayfly/keyspace/zset"
)

// item is an element with what it is sorted by: a score, or with ALPHA and BY a text. A missing
// text has the score 0, and any other 1.
type item struct {
	element, text []byte
	score         float64
}

func sort(c *engine.Call) error {
	o, err := parseOptions(c)
	if err != nil {
		return err
	}
	e, _ := c.Lookup(c.Args[1])
	if o.unsorted && e.Type == keyspace.Set && (o.store || c.InScript) {
		o.unsorted, o.alpha, o.by = false, true, nil // as Redis does, to make the order repeatable
	}
	items, err := load(e, &o)
	if err != nil {
		return err
	}
	f := &fetcher{c: c}
	if !o.unsorted {
		items, err = arrange(f, items, &o)
		if err != nil {
			return err
		}
	}
	if o.store {
		return store(f, items, &o)
	}
	c.Out.Array(len(items) * max(1, len(o.gets)))
	return project(f, items, o.gets, func(value []byte, found bool) {
		if found {
			c.Out.Bulk(value)
		} else {
			c.Out.Null()
		}
	})
}

// load gathers the elements: all of them, or the final ones if there is no sorting to do. If a pattern
// will be followed they are copied out of storage.
func load(e keyspace.Entry, o *options) (items []item, err error) {
	copied := o.by != nil || len(o.gets) > 0
	add := func(element []byte) {
		if copied {
			e.Meter.Charge(meter.Allocation + meter.Copy(len(element)))
			element = bytes.Clone(element)
		}
		items = append(items, item{element: element})
	}
	backward := o.unsorted && o.descending && e.Type != keyspace.Set
	span := func(n int) (from, to int) {
		from, to = 0, n
		if o.unsorted {
			from, to = o.window(n)
		}
		e.Meter.ChargeEach(to-from, 2*meter.Visit)
		items = make([]item, 0, to-from)
		if backward {
			return n - to, n - from
		}
		return from, to
	}
	switch e.Type {
	case keyspace.None:
	case keyspace.List:
		from, to := span(list.Of(e).Len())
		for element := range list.Of(e).Range(from, to, backward) {
			add(element)
		}
	case keyspace.ZSet:
		from, to := span(zset.Of(e).Len())
		for member := range zset.Of(e).Range(from, to, backward) {
			add(member)
		}
	case keyspace.Set:
		n := set.Len(e)
		from, to := span(n)
		if to-from == n {
			for member := range set.All(e) {
				add(member)
			}
			break
		}
		for at := set.Ranks(e); from < to; from++ {
			add(at(from))
		}
	default:
		return nil, engine.ErrWrongType
	}
	return items, nil
}

// arrange sorts the items and returns those within LIMIT. Items that are equal in score, text and
// element cannot be told apart, so the result does not depend on the sorting algorithm.
func arrange(f *fetcher, items []item, o *options) (_ []item, err error) {
	for i := range items {
		it := &items[i]
		weight, found := it.element, true
		if o.by != nil {
			weight, found, err = f.fetch(o.by, it.element)
			if err != nil {
				return nil, err
			}
		}
		switch {
		case !found:
		case !o.alpha:
			it.score, err = score(f.c.Meter(), weight)
			if err != nil {
				return nil, err
			}
		case o.by != nil:
			f.c.Meter().Charge(meter.Allocation + meter.Copy(len(weight)))
			it.score, it.text = 1, bytes.Clone(weight)
		}
	}
	places := make([]order.Item, len(items))
	for i := range items {
		places[i] = order.Item{Key: order.OfFloat(items[i].score), Index: i}
	}
	texts := []order.Text{func(i int) []byte { return items[i].text }, func(i int) []byte { return items[i].element }}
	if o.by == nil || !o.alpha {
		texts = texts[1:]
	}
	order.Sort(f.c.Meter(), places, texts...)
	if o.descending {
		slices.Reverse(places)
	}
	from, to := o.window(len(items))
	sorted := make([]item, to-from)
	for i, place := range places[from:to] {
		sorted[i] = items[place.Index]
	}
	return sorted, nil
}

// score reads a number as Redis does here and nowhere else: the text ends at a zero byte and may be
// empty, it must be decimal, and beyond a double's range it is an infinity or zero.
func score(m *meter.Meter, text []byte) (float64, error) {
	text, _, _ = bytes.Cut(text, []byte{0})
	m.Charge(meter.ParseFloat(text))
	if len(text) == 0 {
		return 0, nil
	}
	f, err := strconv.ParseFloat(string(text), 64)
	if errors.Is(err, strconv.ErrSyntax) || math.IsNaN(f) || bytes.ContainsAny(text, "xX_") {
		return 0, resp.Error("ERR One or more scores can't be converted into double")
	}
	return f, nil
}

// project emits each element, or what the patterns name for it.
func project(f *fetcher, items []item, gets []pattern, emit func(value []byte, found bool)) error {
	for _, it := range items {
		if len(gets) == 0 {
			emit(it.element, true)
		}
		for i := range gets {
			value, found, err := f.fetch(&gets[i], it.element)
			if err != nil {
				return err
			}
			emit(value, found)
		}
	}
	return nil
}

func store(f *fetcher, items []item, o *options) error {
	c := f.c
	result := list.Edit(c.Blank(), list.Limit(c.Settings.ListPackedSize))
	defer result.Close()
	if err := project(f, items, o.gets, func(value []byte, _ bool) { result.Push(value) }); err != nil {
		return err
	}
	if _, exists := c.Peek(o.destination); result.Len() > 0 {
		c.Store(o.destination, result.Entry())
		c.Notify(setting.EventList, "sortstore", o.destination)
	} else if exists {
		c.Delete(o.destination)
	}
	c.Out.Int(result.Len())
	return nil
}
