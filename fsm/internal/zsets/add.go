package zsets

import (
	"math"

	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace/zset"
)

// Addition holds ZADD's options.
type Addition struct{ NX, XX, GT, LT, CH, Incr bool }

func zadd(c *engine.Call) error    { return Addition{}.run(c) }
func zincrby(c *engine.Call) error { return Addition{Incr: true}.run(c) }

// parse reads the options, and returns the scores and members that follow.
func (a *Addition) parse(args [][]byte) (rest [][]byte, err error) {
options:
	for ; len(args) > 0; args = args[1:] {
		switch option := args[0]; {
		case resp.Is(option, "nx"):
			a.NX = true
		case resp.Is(option, "xx"):
			a.XX = true
		case resp.Is(option, "gt"):
			a.GT = true
		case resp.Is(option, "lt"):
			a.LT = true
		case resp.Is(option, "ch"):
			a.CH = true
		case resp.Is(option, "incr"):
			a.Incr = true
		default:
			break options
		}
	}
	switch {
	case len(args) == 0 || len(args)%2 != 0:
		err = resp.ErrSyntax
	case a.NX && a.XX:
		err = resp.Error("ERR XX and NX options at the same time are not compatible")
	case a.NX && (a.GT || a.LT) || a.GT && a.LT:
		err = resp.Error("ERR GT, LT, and/or NX options at the same time are not compatible")
	case a.Incr && len(args) > 2:
		err = resp.Error("ERR INCR option supports a single increment-element pair")
	}
	return args, err
}

func (a Addition) run(c *engine.Call) error {
	args, err := a.parse(c.Args[2:])
	if err != nil {
		return err
	}
	scores := make([]float64, 0, 16)
	for i := 0; i < len(args); i += 2 {
		score, err := parseScore(args[i])
		if err != nil {
			return err
		}
		scores = append(scores, score)
	}
	return a.Apply(c, c.Args[1], scores, func(i int) []byte { return args[2*i+1] })
}

// parseScore is resp.Float with a short cut for the commonest scores.
func parseScore(text []byte) (float64, error) {
	if n, ok := resp.ParseInt(text); ok {
		return float64(n), nil
	}
	return resp.Float(text)
}

// Apply does what ZADD does once its arguments are read, its reply and event
// included. There is at least one score, and with Incr only one.
func (a Addition) Apply(c *engine.Call, key []byte, scores []float64, member func(i int) []byte) error {
	z, err := edit(c, key)
	if err != nil {
		return err
	}
	defer z.Close()
	firstLength := 0
	if z.Len() == 0 {
		firstLength = len(member(0))
	}
	z.Expect(len(scores), firstLength)
	var changes [zset.Added + 1]int
	var score float64
	allowed := false
	for i := range scores {
		if score, allowed = a.decide(z, member(i), scores[i]); math.IsNaN(score) {
			return resp.Error("ERR resulting score is not a number (NaN)")
		} else if allowed {
			changes[z.Put(member(i), score)]++
		}
	}
	event, changed := "zadd", changes[zset.Added]+changes[zset.Updated]
	switch {
	case a.Incr && allowed:
		event = "zincr"
		c.Out.Double(score)
	case a.Incr:
		c.Out.Null()
	case a.CH:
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
func (a Addition) decide(z *zset.Editor, member []byte, score float64) (float64, bool) {
	if a == (Addition{CH: a.CH}) {
		return score, true
	}
	old, found := z.Score(member)
	switch {
	case !found:
		return score, !a.XX
	case a.NX:
		return score, false
	case a.Incr:
		score += old
	}
	return score, (!a.GT || score > old) && (!a.LT || score < old)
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
