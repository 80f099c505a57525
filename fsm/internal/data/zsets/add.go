package zsets

import (
	"math"

	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace/meter"
	"github.com/mayfly/mayfly/keyspace/zset"
)

// addition holds ZADD's options.
type addition struct{ nx, xx, gt, lt, ch, incr bool }

func zadd(c *engine.Call) error    { return addition{}.run(c) }
func zincrby(c *engine.Call) error { return addition{incr: true}.run(c) }

// parse reads the options, and returns the scores and members that follow.
func (a *addition) parse(args [][]byte) (rest [][]byte, err error) {
options:
	for ; len(args) > 0; args = args[1:] {
		switch option := args[0]; {
		case resp.Is(option, "nx"):
			a.nx = true
		case resp.Is(option, "xx"):
			a.xx = true
		case resp.Is(option, "gt"):
			a.gt = true
		case resp.Is(option, "lt"):
			a.lt = true
		case resp.Is(option, "ch"):
			a.ch = true
		case resp.Is(option, "incr"):
			a.incr = true
		default:
			break options
		}
	}
	switch {
	case len(args) == 0 || len(args)%2 != 0:
		err = resp.ErrSyntax
	case a.nx && a.xx:
		err = resp.Error("ERR XX and NX options at the same time are not compatible")
	case a.nx && (a.gt || a.lt) || a.gt && a.lt:
		err = resp.Error("ERR GT, LT, and/or NX options at the same time are not compatible")
	case a.incr && len(args) > 2:
		err = resp.Error("ERR INCR option supports a single increment-element pair")
	}
	return args, err
}

func (a addition) run(c *engine.Call) error {
	args, err := a.parse(c.Args[2:])
	if err != nil {
		return err
	}
	scores := make([]float64, 0, 16)
	for i := 0; i < len(args); i += 2 {
		score, err := parseScore(c.Meter(), args[i])
		if err != nil {
			return err
		}
		scores = append(scores, score)
	}
	return a.apply(c, c.Args[1], scores, args)
}

// parseScore is resp.Float with a short cut for the commonest scores.
func parseScore(m *meter.Meter, text []byte) (float64, error) {
	if n, ok := resp.ParseInt(text); ok {
		return float64(n), nil
	}
	m.Charge(meter.ParseFloat(text))
	return resp.Float(text)
}

// apply takes the members from args, where each follows the text of its score.
func (a addition) apply(c *engine.Call, key []byte, scores []float64, args [][]byte) error {
	z, err := edit(c, key)
	if err != nil {
		return err
	}
	defer z.Close()
	firstLength := 0
	if z.Len() == 0 {
		firstLength = len(args[1])
	}
	z.Expect(len(scores), firstLength)
	var changes [zset.Added + 1]int
	var score float64
	allowed := false
	for i := range scores {
		score, allowed = a.decide(z, args[2*i+1], scores[i])
		if math.IsNaN(score) {
			return resp.Error("ERR resulting score is not a number (NaN)")
		} else if allowed {
			changes[z.Put(args[2*i+1], score)]++
		}
	}
	event, changed := "zadd", changes[zset.Added]+changes[zset.Updated]
	switch {
	case a.incr && allowed:
		event = "zincr"
		c.Out.Double(score)
	case a.incr:
		c.Out.Null()
	case a.ch:
		c.Out.Int(changed)
	default:
		c.Out.Int(changes[zset.Added])
	}
	if changed > 0 {
		save(c, key, z, event)
	} else if z.Len() > 0 && len(scores) > c.Settings.ZSetPackedEntries {
		c.Database().Put(key, z.Entry()) // only the form may have changed, as it does in Redis
	}
	return nil
}

// decide returns the score that a member would get, and whether the options allow it.
func (a addition) decide(z *zset.Editor, member []byte, score float64) (float64, bool) {
	if a == (addition{ch: a.ch}) {
		return score, true
	}
	old, found := z.Score(member)
	switch {
	case !found:
		return score, !a.xx
	case a.nx:
		return score, false
	case a.incr:
		score += old
	}
	return score, (!a.gt || score > old) && (!a.lt || score < old)
}

func zrem(c *engine.Call) error {
	z, err := edit(c, c.Args[1])
	if err != nil {
		return err
	}
	defer z.Close()
	removed := 0
	for _, member := range c.Args[2:] {
		if z.Delete(member) {
			removed++
		}
	}
	if removed > 0 {
		save(c, c.Args[1], z, "zrem")
	}
	c.Out.Int(removed)
	return nil
}
