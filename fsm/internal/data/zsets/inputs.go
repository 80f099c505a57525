package zsets

import (
	"cmp"
	"iter"
	"slices"

	"github.com/mayfly/mayfly/fsm/internal/data/arg"
	"github.com/mayfly/mayfly/fsm/internal/data/keys"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/meter"
	"github.com/mayfly/mayfly/keyspace/set"
	"github.com/mayfly/mayfly/keyspace/zset"
)

// maxRevisits bounds the members under keys that a command names more than once.
// Each mention counts towards the scores, so a short command could otherwise
// have a large set walked without limit.
const maxRevisits = 1 << 22

// collection is a sorted set, or a set whose members all score 1.
type collection interface {
	Len() int
	Score(member []byte) (float64, bool)
	All() iter.Seq2[[]byte, float64]
}

type plainSet struct {
	entry keyspace.Entry
	n     int
}

func (s plainSet) Len() int                            { return s.n }
func (s plainSet) Score(member []byte) (float64, bool) { return 1, set.Has(s.entry, member) }

func (s plainSet) All() iter.Seq2[[]byte, float64] {
	return func(yield func([]byte, float64) bool) {
		set.All(s.entry)(func(member []byte) bool { return yield(member, 1) })
	}
}

type source struct {
	collection
	weight float64
}

// inputs are the arguments of ZUNION and its kin.
type inputs struct {
	sources   []source
	aggregate func(a, b float64) float64
	layout    layout
	limit     int
	meter     *meter.Meter
}

// purpose is what becomes of the result, which decides the options allowed.
type purpose uint8

const (
	replying purpose = iota
	storing
	counting
)

// parse reads the arguments from the number of keys on, and looks up the keys.
func (op operation) parse(c *engine.Call, args [][]byte, p purpose) (*inputs, error) {
	n, err := resp.Int(args[0])
	switch {
	case err != nil:
		return nil, err
	case n < 1:
		return nil, resp.Errorf("ERR at least 1 input key is needed for '%s' command", c.Spec.Name)
	case n >= int64(len(args)):
		return nil, resp.ErrSyntax
	}
	in := &inputs{aggregate: sum, meter: c.Meter()}
	if err := in.lookUp(c, args[1:1+n], p); err != nil {
		return nil, err
	}
	if err := in.parseOptions(args[1+n:], op != difference && p != counting, p); err != nil {
		return nil, err
	}
	if op != difference {
		// Smallest first, as in Redis: the order of a sum decides its rounding.
		slices.SortStableFunc(in.sources, func(a, b source) int { return cmp.Compare(a.Len(), b.Len()) })
	}
	return in, nil
}

func (in *inputs) lookUp(c *engine.Call, names [][]byte, p purpose) error {
	seen, revisits := map[string]bool{}, 0
	for _, key := range names {
		e, found := c.Lookup(key)
		if p == storing {
			keys.CountRead(c, key, found)
		}
		s := source{weight: 1}
		switch e.Type {
		case keyspace.Set:
			s.collection = plainSet{e, set.Len(e)}
		case keyspace.ZSet, keyspace.None:
			s.collection = zset.Of(e)
		default:
			return engine.ErrWrongType
		}
		if seen[string(key)] {
			revisits += s.Len()
		}
		if revisits > maxRevisits {
			return resp.Errorf("ERR keys are repeated too often: the repeats hold more than %d members", maxRevisits)
		}
		seen[string(key)], in.sources = true, append(in.sources, s)
	}
	return nil
}

func (in *inputs) parseOptions(options [][]byte, weighted bool, p purpose) (err error) {
	for len(options) > 0 && err == nil {
		option, used := options[0], 2
		switch {
		case weighted && len(options) > len(in.sources) && resp.Is(option, "weights"):
			used = 1 + len(in.sources)
			for i, text := range options[1:used] {
				in.sources[i].weight, err = parseScore(in.meter, text)
				if err != nil {
					return resp.Error("ERR weight value is not a float")
				}
			}
		case weighted && len(options) > 1 && resp.Is(option, "aggregate"):
			in.aggregate, err = parseAggregate(options[1])
		case p == replying && resp.Is(option, "withscores"):
			in.layout, used = withScores, 1
		case p == counting && len(options) > 1 && resp.Is(option, "limit"):
			in.limit, err = arg.AtLeast(options[1], 0, "ERR LIMIT can't be negative")
		default:
			return resp.ErrSyntax
		}
		options = options[used:]
	}
	return err
}

func parseAggregate(name []byte) (func(a, b float64) float64, error) {
	switch {
	case resp.Is(name, "sum"):
		return sum, nil
	case resp.Is(name, "min"):
		return least, nil
	case resp.Is(name, "max"):
		return greatest, nil
	}
	return nil, resp.ErrSyntax
}
