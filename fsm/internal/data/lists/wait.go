package lists

import (
	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/internal/data/arg"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/list"
	"github.com/mayfly/mayfly/keyspace/zset"
)

// This file is what the pops of lists and of sorted sets have in common.

// Await returns the first of the keys that exists, which must be of the type.
// If none does, the command is over: a blocking one waits for as long as the
// argument at timeoutArg says, and one that cannot wait gets the empty reply.
// count is the most elements that it will take.
func Await(
	c *engine.Call, t keyspace.Type, keys [][]byte, timeoutArg, count int, empty func(*resp.Writer),
) (key []byte, found bool, err error) {
	blocking := c.Spec.Is(command.Blocking)
	var timeoutMs int64
	if blocking {
		timeoutMs, err = arg.TimeoutSeconds(c.Meter(), c.Args[timeoutArg], c.Now)
		if err != nil {
			return nil, false, err
		}
	}
	for _, key := range keys {
		if e, found := c.Peek(key); found && e.Type != t {
			return nil, false, engine.ErrWrongType
		} else if found {
			return key, true, nil
		}
	}
	// As in Redis, a value of another type under an awaited key wakes nobody.
	ready := func(c *engine.Call, key []byte) bool {
		e, _ := c.Peek(key)
		return e.Type == t
	}
	if !blocking || !c.Block(engine.Wait{Keys: keys, TimeoutMs: timeoutMs, Ready: ready, Len: length, Count: count}) {
		empty(c.Out)
	}
	return nil, false, nil
}

// length counts the elements of a list or a sorted set.
func length(c *engine.Call, key []byte) int {
	e, _ := c.Peek(key)
	if e.Type == keyspace.ZSet {
		return zset.Of(e).Len()
	}
	return list.Of(e).Len()
}

// MultiPop reads the arguments of LMPOP or ZMPOP, or of their blocking forms,
// whose timeout comes first. The two words name the ends.
func MultiPop(c *engine.Call, first, last string) (arg.MultiPop, error) {
	if c.Spec.Is(command.Blocking) {
		return arg.ParseMultiPop(c.Args[2:], first, last)
	}
	return arg.ParseMultiPop(c.Args[1:], first, last)
}
