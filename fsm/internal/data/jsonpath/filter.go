package jsonpath

import (
	"math"
	"unicode/utf8"

	"github.com/mayfly/mayfly/keyspace/document"
	"github.com/mayfly/mayfly/keyspace/meter"
)

// condition is a filter, or a part of one. current is the value that @ stands for.
type condition interface {
	holds(s scope, current document.Value) bool
}

// operand is a side of a comparison. Its value may be the zero Value, for nothing.
type operand interface {
	value(s scope, current document.Value) document.Value
}

// junction is || if one term that holds decides it, and && if one that does not.
type junction struct {
	terms   []condition
	decider bool
}

func (j junction) holds(s scope, current document.Value) bool {
	for _, term := range j.terms {
		if term.holds(s, current) == j.decider {
			return j.decider
		}
	}
	return !j.decider
}

type negation struct{ condition }

func (n negation) holds(s scope, current document.Value) bool {
	s.meter.Charge(meter.Step)
	return !n.condition.holds(s, current)
}

type comparison struct {
	left, right operand
	// The outcomes for which it holds
	below, equal, above bool
}

func (c *comparison) holds(s scope, current document.Value) bool {
	a, b := c.left.value(s, current), c.right.value(s, current)
	if c.below || c.above {
		if order, ordered := document.Compare(s.meter, a, b); ordered {
			return (order < 0 && c.below) || (order == 0 && c.equal) || (order > 0 && c.above)
		}
	}
	return c.equal && document.Equal(s.meter, a, b, false)
}

// query is a path inside a filter. As a condition, it holds if it matches anything.
type query struct {
	steps    []step
	fromRoot bool
}

func (q *query) run(s scope, current document.Value, limit int) (last document.Value, count int) {
	if q.fromRoot {
		current = s.root
	}
	w := walker{scope: s, limit: limit}
	w.walk(q.steps, current)
	return w.last, w.count
}

func (q *query) holds(s scope, current document.Value) bool {
	_, count := q.run(s, current, 1)
	return count > 0
}

func (q *query) value(s scope, current document.Value) document.Value {
	if only, count := q.run(s, current, 2); count == 1 {
		return only
	}
	return document.Value{}
}

type literal document.Value

func (l literal) value(scope, document.Value) document.Value { return document.Value(l) }

// countOf is the function count.
type countOf struct{ query *query }

func (c countOf) value(s scope, current document.Value) document.Value {
	s.meter.Charge(meter.Allocation)
	_, count := c.query.run(s, current, math.MaxInt)
	return document.NewInt(int64(count))
}

// lengthOf is the function length.
type lengthOf struct{ operand }

func (l lengthOf) value(s scope, current document.Value) document.Value {
	s.meter.Charge(meter.Allocation)
	switch v := l.operand.value(s, current); {
	case v.Kind() == document.String:
		s.meter.Charge(meter.Work(v.Len()))
		return document.NewInt(int64(utf8.RuneCount(document.Unescape(s.meter, v.Escaped()))))
	case v.Kind().HasMembers():
		return document.NewInt(int64(v.Count(s.meter)))
	}
	return document.Value{}
}
