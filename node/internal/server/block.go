package server

import (
	"math"
	"time"

	"github.com/mayfly/mayfly/node/internal/blocking"
)

type blockState struct {
	waiter *blocking.Waiter
	// parked says that the latest attempt found nothing and wrote no reply.
	parked bool
}

// runBlocking runs a command that may wait. Attempts are made by this goroutine,
// so neither a timeout nor a disconnect can overtake one that is in flight.
func (c *session) runBlocking(r *row, args [][]byte) {
	defer c.stopWaiting()
	c.batch.add(r, c.op(args))
	err := c.execute()
	c.settle(err)
	if err != nil || !c.block.parked {
		return
	}
	w := c.block.waiter
	if w.Retry != nil {
		args = w.Retry
	}
	timeout := after(w.TimeoutMs)
	gone, resume := c.suspend()
	defer resume()
	c.edit(func() { c.blocked = true })
	for {
		c.send()
		select {
		case <-w.Turn:
			if c.retry(r, args, gone) {
				return
			}
			c.srv.Blocked.Rest(w)
			continue
		case <-gone:
			return
		case <-timeout:
		case err = <-c.unblock:
		}
		if err != nil {
			c.replyError(err)
		} else {
			c.reply().NullArray()
		}
		c.ran(r, args, 0, err != nil)
		return
	}
}

// retry reports whether the wait is over.
func (c *session) retry(r *row, args [][]byte, gone <-chan struct{}) bool {
	select {
	case <-gone:
		return true
	default:
	}
	if err := c.authorize(r, args); err != nil {
		c.replyError(err)
		return true
	}
	c.conn.Out.Hold()
	c.batch.add(r, c.op(args))
	err := c.execute()
	if err == errDown {
		c.batch.reset() // nothing was taken, so the client waits on through the election
		return false
	}
	c.settle(err)
	return err != nil || !c.block.parked
}

// suspend sends the replies so far, ahead of a long wait. gone is closed if the
// client leaves or the connection is stopped.
func (c *session) suspend() (gone <-chan struct{}, resume func()) {
	c.publishTally()
	c.send()
	gone, done := c.conn.Watch()
	return gone, func() {
		done()
		c.conn.Out.Hold()
	}
}

// after returns a channel that receives in ms milliseconds, or never for zero.
func after(ms int64) <-chan time.Time {
	if ms == 0 || ms > math.MaxInt64/int64(time.Millisecond) {
		return nil
	}
	return time.After(time.Duration(ms) * time.Millisecond)
}

func (c *session) stopWaiting() {
	if c.block.waiter == nil {
		return
	}
	c.srv.Blocked.Leave(c.block.waiter)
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
func (c *session) interrupt(reply error) (waiting bool) {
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
