package jsonpath

import (
	"slices"

	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace/document"
	"github.com/mayfly/mayfly/keyspace/meter"
)

// maxMatches bounds the memory of one command. It is part of the log's meaning.
const maxMatches = 1 << 22

var errTooManyMatches = resp.Errorf("ERR a path may match at most %d values", maxMatches)

// Match is a value that a path has selected.
type Match struct {
	document.Value
	// At is set only by Locate.
	At document.Location
}

// Select returns the matches for a read, in order. Those of a legacy path end with the first.
func (p Path) Select(m *meter.Meter, root document.Value) ([]Match, error) {
	w := walker{scope: scope{m, root}, keeps: true, limit: maxMatches + 1}
	if p.Legacy {
		w.limit = 1
	}
	return w.collect(p.steps)
}

// Locate returns all matches, in order, with their locations.
func (p Path) Locate(m *meter.Meter, root document.Value) ([]Match, error) {
	w := walker{scope: scope{m, root}, keeps: true, locates: true, limit: maxMatches + 1}
	return w.collect(p.steps)
}

// scope is what stays the same while a path is evaluated.
type scope struct {
	meter *meter.Meter
	root  document.Value
}

// walker evaluates a path, depth first. Each step goes a level down, so the document's depth bounds
// the recursion. Its methods report whether to go on.
type walker struct {
	scope
	keeps, locates bool
	limit, count   int
	last           document.Value
	matches        []Match
	at             document.Location
}

func (w *walker) collect(steps []step) ([]Match, error) {
	if w.locates {
		w.at = make(document.Location, 0, min(len(steps), document.MaxDepth))
	}
	w.walk(steps, w.root)
	if w.count > maxMatches {
		return nil, errTooManyMatches
	}
	return w.matches, nil
}

func (w *walker) walk(steps []step, v document.Value) bool {
	w.meter.Charge(meter.Visit)
	if len(steps) == 0 {
		return w.found(v)
	}
	if !v.Kind().HasMembers() {
		return true
	}
	return w.apply(&steps[0], steps[1:], v) && (!steps[0].deep || w.enterAll(steps, v, nil))
}

func (w *walker) found(v document.Value) bool {
	if w.keeps {
		w.meter.Charge(2*meter.Allocation + 4*meter.Step*meter.Work(len(w.at)))
		w.matches = append(w.matches, Match{v, slices.Clone(w.at)})
	}
	w.last = v
	w.count++
	return w.count < w.limit
}

// enter goes on in a member, if it exists.
func (w *walker) enter(steps []step, rank int, member document.Value) bool {
	if member.Len() == 0 {
		return true
	}
	if !w.locates {
		return w.walk(steps, member)
	}
	w.at = append(w.at, rank)
	more := w.walk(steps, member)
	w.at = w.at[:len(w.at)-1]
	return more
}

// enterAll goes on in each member that meets the filter, which may be nil.
func (w *walker) enterAll(steps []step, v document.Value, filter condition) bool {
	return v.Each(w.meter, 0, func(rank int, _ []byte, member document.Value) bool {
		return (filter != nil && !filter.holds(w.scope, member)) || w.enter(steps, rank, member)
	})
}

func (w *walker) apply(s *step, rest []step, v document.Value) bool {
	switch isArray := v.Kind() == document.Array; {
	case s.kind == byName && !isArray:
		member, rank := v.Find(w.meter, s.name)
		return w.enter(rest, rank, member)
	case s.kind == byIndex && isArray:
		rank := s.index
		if rank < 0 {
			rank += v.Count(w.meter)
		}
		return rank < 0 || w.enter(rest, rank, v.At(w.meter, rank))
	case s.kind == bySlice && isArray:
		return w.enterSlice(s.slice, rest, v)
	case s.kind == byWildcard:
		return w.enterAll(rest, v, nil)
	case s.kind == byFilter:
		return w.enterAll(rest, v, s.filter)
	case s.kind == byUnion:
		for i := range s.union {
			w.meter.Charge(meter.Visit)
			if !w.apply(&s.union[i], rest, v) {
				return false
			}
		}
	}
	return true
}

func (w *walker) enterSlice(s slice, rest []step, v document.Value) bool {
	n := v.Count(w.meter)
	// Going backwards, both ends are one lower.
	low, high, start, end := 0, n, 0, n
	if s.stride < 0 {
		low, high, start, end = -1, n-1, n-1, -1
	}
	resolve := func(index int) int {
		if index < 0 {
			index += n
		}
		return max(low, min(index, high))
	}
	if s.hasStart {
		start = resolve(s.start)
	}
	if s.hasEnd {
		end = resolve(s.end)
	}
	more := true
	if s.stride == 1 {
		v.Each(w.meter, start, func(rank int, _ []byte, member document.Value) bool {
			more = rank >= end || w.enter(rest, rank, member)
			return more && rank < end
		})
		return more
	}
	for rank := start; more && ((s.stride > 0 && rank < end) || (s.stride < 0 && rank > end)); rank += s.stride {
		more = w.enter(rest, rank, v.At(w.meter, rank))
	}
	return more
}
