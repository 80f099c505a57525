package zsets

import (
	"bytes"
	"errors"
	"math"
	"strconv"

	"github.com/mayfly/mayfly/fsm/internal/data/arg"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace/meter"
	"github.com/mayfly/mayfly/keyspace/zset"
)

// measure is what a range's bounds are given in.
type measure uint8

const (
	byRank measure = iota
	byScore
	byLex
)

// interval is a parsed range. Whatever its measure, it comes down to two ranks.
type interval struct {
	by        measure
	indexes   arg.Range
	low, high bound
}

type bound struct {
	score float64 // by strings, an infinity stands for "-" or "+"
	text  []byte
	open  bool
}

func (by measure) parse(m *meter.Meter, low, high []byte) (v interval, err error) {
	v.by = by
	if by == byRank {
		v.indexes, err = arg.ParseRange(low, high)
		return v, err
	}
	parse := scoreBound
	if by == byLex {
		parse = lexBound
	} else {
		m.Charge(meter.ParseFloat(low) + meter.ParseFloat(high))
	}
	v.low, err = parse(low)
	if err == nil {
		v.high, err = parse(high)
	}
	return v, err
}

// scoreBound has other rules than a score: an empty number is 0, one out of
// range is rounded, and hexadecimal is refused.
func scoreBound(text []byte) (b bound, err error) {
	text, _, _ = bytes.Cut(text, []byte{0})
	text, b.open = bytes.CutPrefix(text, []byte("("))
	if len(text) == 0 {
		return b, nil
	}
	b.score, err = strconv.ParseFloat(string(text), 64)
	if errors.Is(err, strconv.ErrSyntax) || math.IsNaN(b.score) || bytes.ContainsAny(text, "xX_") {
		return b, resp.Error("ERR min or max is not a float")
	}
	return b, nil
}

func lexBound(text []byte) (bound, error) {
	switch {
	case string(text) == "-":
		return bound{score: math.Inf(-1)}, nil
	case string(text) == "+":
		return bound{score: math.Inf(1)}, nil
	case len(text) > 0 && (text[0] == '(' || text[0] == '['):
		return bound{text: text[1:], open: text[0] == '('}, nil
	}
	return bound{}, resp.Error("ERR min or max not valid string range item")
}

// ranks returns the half-open range of ranks that the interval covers.
func (v *interval) ranks(z zset.Set) (from, to int) {
	if v.by == byRank {
		return v.indexes.Elements(z.Len())
	}
	rank := func(b bound, orEqual bool) int {
		switch {
		case v.by == byScore:
			return z.ScoreRank(b.score, orEqual)
		case b.score < 0:
			return 0
		case b.score > 0:
			return z.Len()
		}
		return z.LexRank(b.text, orEqual)
	}
	from = rank(v.low, v.low.open)
	return from, max(from, rank(v.high, !v.high.open))
}

func (by measure) count(c *engine.Call) error {
	v, err := by.parse(c.Meter(), c.Args[2], c.Args[3])
	if err != nil {
		return err
	}
	z, err := View(c, c.Args[1])
	from, to := v.ranks(z)
	c.Out.Int(to - from)
	return err
}

func (by measure) remove(c *engine.Call) error {
	v, err := by.parse(c.Meter(), c.Args[2], c.Args[3])
	if err != nil {
		return err
	}
	z, err := edit(c, c.Args[1])
	if err != nil {
		return err
	}
	defer z.Close()
	from, to := v.ranks(z.Set)
	if from < to {
		z.Cut(from, to)
		save(c, c.Args[1], z, c.Spec.Name)
	}
	c.Out.Int(to - from)
	return nil
}
