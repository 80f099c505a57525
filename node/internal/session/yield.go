package session

import (
	"context"
	"slices"
)

// pops are the commands that take from a key for which other clients may be waiting.
// The value is set for one that also adds to a key.
var pops = map[string]bool{
	"lpop": false, "rpop": false, "lmpop": false, "blpop": false, "brpop": false, "blmpop": false,
	"zpopmin": false, "zpopmax": false, "zmpop": false, "bzpopmin": false, "bzpopmax": false, "bzmpop": false,
	"lmove": true, "rpoplpush": true, "blmove": true, "brpoplpush": true, "xreadgroup": false,
}

// yieldToWaiters holds a pop back until this node's clients that already wait for its keys have
// been served. A waiter's attempt is a later log entry than the push, so a pop sent right
// behind each push would win every time.
func (c *Session) yieldToWaiters(r *Row, args [][]byte) {
	hub := c.srv.events.Blocked
	if hub.Len() == 0 || c.down {
		return
	}
	if _, isPop := pops[r.Name]; !isPop {
		return
	}
	var awaited [][]byte
	r.Keys.Each(args, func(key []byte) {
		if hub.Awaited(c.db, key) {
			awaited = append(awaited, key)
		}
	})
	if len(awaited) == 0 {
		return
	}
	// The hub must have seen every earlier push, through this connection or another node.
	// A run of pops stays one batch.
	if len(c.batch.ops) == 0 || slices.ContainsFunc(c.batch.pending, pending.mayPush) {
		c.runBatch()
		c.srv.backend.TryBarrier()
	}
	ctx, cancel := context.WithTimeout(c.srv.ctx, c.srv.RequestTimeout())
	defer cancel()
	for _, key := range awaited {
		hub.Yield(ctx, c.db, key)
	}
}

func (p pending) mayPush() bool {
	if p.row == nil {
		return false
	}
	adds, isPop := pops[p.row.Name]
	return adds || (!isPop && p.row.Replicated())
}
