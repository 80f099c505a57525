package session

import (
	"math"
	"time"

	"github.com/mayfly/mayfly/node/internal/events/blocking"
	"github.com/mayfly/mayfly/node/internal/wire"
)

type blockState struct {
	waiter *blocking.Waiter
	// parked says that the latest attempt found nothing and wrote no reply.
	parked bool
}

// maxAwaitedKeys bounds the queues that one command joins, which it does under the state's lock.
const maxAwaitedKeys = 100_000

func countKeys(r *Row, args [][]byte) (n int) {
	r.Keys.Each(args, func([]byte) { n++ })
	return n
}

// runBlocking runs a command that may wait. Attempts are made by this goroutine,
// so neither a timeout nor a disconnect can overtake one that is in flight.
func (c *Session) runBlocking(r *Row, args [][]byte) {
	defer c.stopWaiting()
	c.yieldToWaiters(r, args)
	c.batch.add(r, c.guardedOp(args))
	err := c.execute()
	c.endBatch(err)
	if err != nil || !c.block.parked {
		return
	}
	w := c.block.waiter
	if w.Retry != nil {
		args = w.Retry
	}
	c.conn.Memory.Add(wire.Commands, len(args)*waitOverhead) // until the next batch is counted
	timeout := After(w.TimeoutMs)
	gone, resume := c.Suspend()
	defer resume()
	c.edit(func() { c.blocked = true })
	for {
		c.send()
		select {
		case <-w.Turn:
			if w.Panic != "" {
				panic(w.Panic) // on this goroutine it costs only this connection
			}
			if c.retry(r, args, gone) {
				return
			}
			// If its keys have moved it is a new waiter, which may have its first turn already.
			if w == c.block.waiter {
				c.srv.events.Blocked.Rest(w)
			}
			w = c.block.waiter
			continue
		case <-gone:
			return
		case <-timeout:
		case err = <-c.unblock:
		}
		if err != nil {
			c.replyError(err)
		} else {
			c.Reply().NullArray()
		}
		c.ran(r, args, 0, err != nil)
		return
	}
}

// downPause comes between attempts at a shard that is down, which fail at once.
const downPause = 100 * time.Millisecond

// retry reports whether the wait is over.
func (c *Session) retry(r *Row, args [][]byte, gone <-chan struct{}) bool {
	select {
	case <-gone:
		return true
	default:
	}
	if err := c.authorize(r, args); err != nil {
		c.replyError(err)
		return true
	}
	c.block.waiter.AwaitOrder()
	c.conn.Out.Hold()
	c.batch.add(r, c.guardedOp(args))
	c.batch.request.Queued = c.block.waiter.Queued
	err := c.execute()
	if IsDown(err) {
		c.batch.reset() // nothing was taken, so the client waits on through the election
		c.block.waiter.Queued()
		c.block.waiter.Unanswered()
		select {
		case <-gone:
		case <-time.After(downPause):
		}
		return false
	}
	c.endBatch(err)
	return err != nil || !c.block.parked
}

// Suspend sends the replies so far, ahead of a long wait. gone is closed if the
// client leaves or the connection is stopped.
func (c *Session) Suspend() (gone <-chan struct{}, resume func()) {
	c.publishTally()
	c.send()
	gone, done := c.conn.Watch()
	return gone, func() {
		done()
		c.conn.Out.Hold()
	}
}

// After returns a channel that receives in ms milliseconds, or never for zero.
func After(ms int64) <-chan time.Time {
	if ms == 0 || ms > math.MaxInt64/int64(time.Millisecond) {
		return nil
	}
	return time.After(time.Duration(ms) * time.Millisecond)
}

func (c *Session) stopWaiting() {
	if c.block.waiter == nil {
		return
	}
	c.srv.events.Blocked.Leave(c.block.waiter)
	c.block = blockState{}
	c.edit(func() {
		c.blocked = false
		select {
		case <-c.unblock: //nolint:errcheck // it came too late, and was meant for the wait that has ended
		default:
		}
	})
}

// interrupt ends another connection's wait, and reports whether it was waiting.
func (c *Session) interrupt(reply error) (waiting bool) {
	c.edit(func() {
		if c.blocked {
			select {
			case c.unblock <- reply:
				waiting = true
			default:
			}
		}
	})
	return waiting
}
