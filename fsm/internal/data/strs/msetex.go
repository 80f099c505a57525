package strs

import (
	"math"

	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/fsm/setting"
	"github.com/mayfly/mayfly/keyspace"
)

// countedPairs splits MSETEX's arguments into its keys and values, in turn, and its options.
func countedPairs(args [][]byte) (pairs, rest [][]byte, err error) {
	n, err := resp.IntBetween(args[1], 1, math.MaxInt32)
	if err != nil {
		return nil, nil, resp.Error("ERR invalid numkeys value")
	}
	args = args[2:]
	if 2*n > int64(len(args)) {
		return nil, nil, resp.Error("ERR wrong number of key-value pairs")
	}
	return args[:2*n], args[2*n:], nil
}

func findCountedPairs(args [][]byte) []int {
	pairs, _, _ := countedPairs(args) // with a bad count there are no keys
	positions := make([]int, len(pairs)/2)
	for i := range positions {
		positions[i] = 2 + 2*i
	}
	return positions
}

func msetex(c *engine.Call) error {
	pairs, rest, err := countedPairs(c.Args)
	if err != nil {
		return err
	}
	o, err := parseOptions(rest, ifMissing|ifPresent|keepTTL)
	if err != nil {
		return err
	}
	deadline, err := o.deadline(c)
	if err != nil {
		return err
	}
	for i := 0; o.has(conditions) && i < len(pairs); i += 2 {
		if _, found := c.Peek(pairs[i]); found != o.has(ifPresent) {
			c.Out.Int(0)
			return nil
		}
	}
	for i := 0; i < len(pairs); i += 2 {
		key, e := pairs[i], keyspace.Entry{Type: keyspace.String, Packed: pairs[i+1], Deadline: deadline}
		old, _ := c.Lookup(key)
		if o.has(keepTTL) {
			e.Deadline, e.Channel = old.Deadline, old.Channel
		}
		c.Store(key, e)
		// Redis announces the two in this order here, and in the other for SET.
		if deadline != 0 {
			c.Notify(setting.EventGeneric, "expire", key)
		}
		c.Notify(setting.EventString, "set", key)
	}
	c.Out.Int(1)
	return nil
}
