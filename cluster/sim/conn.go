package sim

import (
	"bytes"
	"io"
	"net"
	"os"
	"slices"
	"syscall"
	"time"
)

const (
	// window is how much a stream takes before its far end reads.
	window      = 256 << 10
	segmentSize = 32 << 10
)

// A segment is some bytes of a stream or, if it has none, its end.
type segment struct {
	data []byte
	// due is when it arrives. It is zero while a cut holds the segment up, and then so are all later ones.
	due time.Time
}

// A conn is one end of a stream. One goroutine may read while another writes.
//
// No goroutine carries the bytes. A write puts them in the far end's inbox with their time of arrival, and sets the
// timer on which that end's reader waits.
type conn struct {
	host  *Host
	addr  *net.TCPAddr
	route route // from this end
	peer  *conn

	inbox   []segment
	unread  int       // the bytes in the inbox
	lastDue time.Time // of the latest segment that set out for this end
	// err is what each call returns, once this end is closed or reset.
	err error
	// unanswered says that this end has written to a peer that is gone.
	unanswered bool

	readDeadline, writeDeadline time.Time
	readable, writable          *time.Timer
}

func newConn(h *Host, addr *net.TCPAddr, to string) *conn {
	return &conn{host: h, addr: addr, route: route{h.ip, to}, readable: time.NewTimer(0), writable: time.NewTimer(0)}
}

func (c *conn) LocalAddr() net.Addr  { return c.addr }
func (c *conn) RemoteAddr() net.Addr { return c.peer.addr }

func passed(t time.Time) bool { return !t.IsZero() && !time.Now().Before(t) }

// schedule sets a timer for the earlier of two times, where zero is never.
func schedule(timer *time.Timer, a, b time.Time) {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		a = b
	}
	if a.IsZero() {
		timer.Stop()
	} else {
		timer.Reset(time.Until(a))
	}
}

func (c *conn) nextDue() time.Time {
	if len(c.inbox) == 0 {
		return time.Time{}
	}
	return c.inbox[0].due
}

func (c *conn) scheduleRead() {
	if c.err == nil {
		schedule(c.readable, c.nextDue(), c.readDeadline)
	}
}

// await gives up the network's lock until the timer fires.
func (c *conn) await(timer *time.Timer) {
	c.host.network.mu.Unlock()
	<-timer.C
	c.host.network.mu.Lock()
}

func (c *conn) Read(p []byte) (int, error) {
	c.host.network.mu.Lock()
	defer c.host.network.mu.Unlock()
	for {
		switch {
		case c.err != nil:
			return 0, c.err
		case passed(c.nextDue()) && c.inbox[0].data == nil:
			// Ahead of the deadline, so that a read which may not wait finds what a look at a socket would.
			return 0, io.EOF
		case passed(c.readDeadline):
			return 0, os.ErrDeadlineExceeded
		case !passed(c.nextDue()):
			c.scheduleRead()
			c.await(c.readable)
		default:
			return c.take(p), nil
		}
	}
}

func (c *conn) take(p []byte) int {
	if c.unread >= window {
		c.peer.writable.Reset(0)
	}
	first := &c.inbox[0]
	size := copy(p, first.data)
	first.data = first.data[size:]
	c.unread -= size
	if len(first.data) == 0 {
		c.inbox = slices.Delete(c.inbox, 0, 1)
	}
	return size
}

func (c *conn) Write(p []byte) (written int, err error) {
	c.host.network.mu.Lock()
	defer c.host.network.mu.Unlock()
	c.host.network.writes[c.route]++
	for written < len(p) {
		switch {
		case c.err != nil:
			return written, c.err
		case passed(c.writeDeadline):
			return written, os.ErrDeadlineExceeded
		case c.peer.err != nil && c.unanswered && !c.host.network.link(c.route).Cut:
			return written, syscall.EPIPE
		case c.peer.unread >= window:
			schedule(c.writable, c.writeDeadline, time.Time{})
			c.await(c.writable)
		default:
			size := min(len(p)-written, segmentSize)
			c.peer.receive(bytes.Clone(p[written : written+size]))
			written += size
			if c.peer.err != nil {
				c.unanswered = true
				c.release()
			}
		}
	}
	return written, nil
}

// receive sends a segment on its way to this end.
func (c *conn) receive(data []byte) {
	c.inbox = append(c.inbox, segment{data: data})
	c.unread += len(data)
	c.dispatch()
}

// dispatch gives each segment that has no time of arrival one, unless the link is cut.
func (c *conn) dispatch() {
	n := c.host.network
	link := n.link(c.peer.route)
	if link.Cut || c.err != nil {
		return
	}
	for i := range c.inbox {
		s := &c.inbox[i]
		if !s.due.IsZero() {
			continue
		}
		delay, lost := n.travel(link)
		if lost {
			delay += retransmission
		}
		if earliest := time.Now().Add(delay); earliest.After(c.lastDue) {
			c.lastDue = earliest
		}
		if link.BytesPerSecond > 0 {
			c.lastDue = c.lastDue.Add(time.Duration(len(s.data)) * time.Second / time.Duration(link.BytesPerSecond))
		}
		s.due = c.lastDue
		c.scheduleRead()
	}
}

// release sends on what a cut has held up. A machine that gets bytes for a stream that it does not have ends it.
func (c *conn) release() {
	ended := len(c.inbox) > 0 && c.inbox[len(c.inbox)-1].data == nil
	if c.unanswered && !c.host.network.link(c.route).Cut {
		c.writable.Reset(0)
		if !ended {
			c.receive(nil)
		}
	}
	c.dispatch()
}

func (c *conn) fail(err error) {
	c.err = err
	c.readable.Reset(0)
	c.writable.Reset(0)
	if len(c.inbox) > 0 {
		c.peer.unanswered = true
	}
}

func (c *conn) reset() { c.fail(syscall.ECONNRESET) }

func (c *conn) close(silently bool) {
	n := c.host.network
	i := slices.Index(n.conns, c)
	if i < 0 {
		return
	}
	n.conns = slices.Delete(n.conns, i, i+1)
	c.fail(net.ErrClosed)
	if silently {
		// What a cut had held up was still in this machine's memory.
		c.peer.inbox = slices.DeleteFunc(c.peer.inbox, func(s segment) bool { return s.due.IsZero() })
	} else {
		c.peer.receive(nil)
	}
	c.peer.release()
}

func (c *conn) Close() error {
	c.host.network.mu.Lock()
	defer c.host.network.mu.Unlock()
	c.close(false)
	return nil
}

func (c *conn) SetDeadline(t time.Time) error {
	_ = c.SetReadDeadline(t) // it cannot fail
	return c.SetWriteDeadline(t)
}

func (c *conn) SetReadDeadline(t time.Time) error {
	c.host.network.mu.Lock()
	defer c.host.network.mu.Unlock()
	c.readDeadline = t
	c.scheduleRead()
	return nil
}

func (c *conn) SetWriteDeadline(t time.Time) error {
	c.host.network.mu.Lock()
	defer c.host.network.mu.Unlock()
	c.writeDeadline = t
	c.writable.Reset(0) // a writer that waits looks again
	return nil
}
