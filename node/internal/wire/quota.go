package wire

import (
	"time"

	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/fsm/setting"
)

// This file holds the limits on a connection's output.

// ErrEvicted is the last reply to a client that is closed for its share of Memory.
// It answers the first command that has not run, so it promises that this had no effect.
const ErrEvicted resp.Error = "ERR client evicted: this node's clients use more memory than maxmemory-clients, " +
	"and this connection used the most"

const (
	// backlogBeforeAuth is the output limit of a client that has never logged in.
	// It is not zero, because under TLS every reply passes through the backlog.
	backlogBeforeAuth = 128 << 10
	// spareReplyBytes is more than a handler's Writers hold and have not filled.
	spareReplyBytes = 6 * resp.ChunkBytes
	// graceBytes is the output that an evicted client may still be given, so that
	// commands that have begun can be answered.
	graceBytes = 4 * resp.ChunkBytes
)

// Reserve makes the Outbox the resp.Quota of its connection's replies, so that a
// client past a limit is cut off while they are built. Any goroutine may call it.
func (o *Outbox) Reserve(n int) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.broken {
		return false
	}
	o.checkLimit(o.backlog + max(0, o.account.Held(Replies)+n-spareReplyBytes))
	if o.broken {
		return false
	}
	o.charge(Replies, n)
	if o.broken {
		o.Release(n)
	}
	return !o.broken
}

// Release is the other half of resp.Quota.
func (o *Outbox) Release(n int) { o.account.Add(Replies, -n) }

// admit counts n more bytes of backlog, or cuts the client off.
func (o *Outbox) admit(n int) bool {
	if n == 0 || o.broken {
		return false
	}
	o.checkLimit(o.backlog + n)
	if !o.broken {
		o.backlog += n
		o.charge(Backlog, n)
	}
	return !o.broken
}

// sent takes n bytes off the backlog.
func (o *Outbox) sent(n int) {
	o.backlog -= n
	o.account.Add(Backlog, -n)
}

func (o *Outbox) charge(use Use, n int) {
	if !o.account.Add(use, n) {
		o.afterEviction += n
		if o.afterEviction > graceBytes {
			o.cutOff()
		}
	}
}

// checkLimit cuts the client off if so much output is past its limit.
func (o *Outbox) checkLimit(bytes int) {
	limit, size, name := o.limit(), int64(bytes), "client-output-buffer-limit"
	if !o.authenticated.Load() {
		limit, name = setting.OutputLimit{Hard: backlogBeforeAuth}, "the limit before AUTH"
	}
	if limit.Soft == 0 || size < limit.Soft {
		o.overSoft = time.Time{}
	} else if o.overSoft.IsZero() {
		o.overSoft = time.Now()
	}
	pastSoft := !o.overSoft.IsZero() && time.Since(o.overSoft).Seconds() > float64(limit.SoftSeconds)
	if pastSoft || (limit.Hard > 0 && size >= limit.Hard) {
		o.traffic.CutOff.Add(1)
		o.cutOff()
		// The caller may hold the state machine's lock, and a log can be slow.
		go o.owner.log.Warn("closed a client whose replies passed "+name, "client", o.conn.RemoteAddr(), "bytes", size)
	}
}

// cutOff ends the connection at once, and runs no more of its commands. No error
// is sent: the client would take it for the reply to a command that may have taken effect.
func (o *Outbox) cutOff() {
	o.owner.Stop()
	o.fail()
}

// evict closes a connection that Memory has written off. One that is owed no
// output ends gently, and so learns why from Server.finish.
func (c *Conn) evict(held int) {
	c.log.Warn("evicted a client to stay within maxmemory-clients", "client", c.RemoteAddr(), "bytes", held)
	c.Stop()
	c.Out.mu.Lock()
	defer c.Out.mu.Unlock()
	if c.Out.backlog > graceBytes {
		c.Out.cutOff()
	}
}
