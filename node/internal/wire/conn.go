package wire

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

const (
	smallBuffer = 4 << 10
	largeBuffer = 64 << 10
	// maxDirect is the longest command that redcon parses. Its buffer holds
	// 4 KiB, and once made to grow it keeps the memory.
	maxDirect = 2 << 10
	// token stands in, to redcon, for a command that is handed over aside.
	token = "x\n"
)

// Conn is the guard between a socket and redcon, whose parser trusts its input:
// a huge count spins it, a huge length panics it, and a slow upload overflows
// its stack. Conn checks framing and limits first and lets redcon read only
// whole, small arrays. Inline and large commands go to the handler aside, in
// their turn. Output bypasses redcon altogether and goes through the Outbox.
type Conn struct {
	net.Conn
	Out     *Outbox
	handler Handler
	log     *slog.Logger

	buf    []byte // read from the socket; the part before start is used up
	start  int
	filled bool // the last read filled the buffer, so a larger one would help
	framer framer
	whole  int // length of the command at start, once it is known
	aside  [][]byte
	failed error // why the socket gives no more input
	// panicked means that the handler's state cannot be trusted.
	panicked bool

	// mu orders a stop against the clearing of a read deadline.
	mu      sync.Mutex
	stopped atomic.Bool
}

// Read gives redcon its next commands. It calls the handler's Idle before it
// waits for the client, and before it ends the connection.
func (c *Conn) Read(p []byte) (n int, err error) {
	defer c.survive(&err)
	for !c.panicked {
		if !c.stopped.Load() {
			n, err = c.release(p)
			if n > 0 {
				return n, nil
			}
		}
		c.handler.Idle()
		if err == nil && c.HasCommand() {
			continue // the handler has absorbed more
		}
		if err != nil {
			c.Refuse(err.Error())
		}
		if c.stopped.Load() || c.failed != nil {
			break
		}
		c.failed = c.fill()
	}
	return 0, io.EOF
}

// release copies whole commands to p. If it has copied any it keeps an error
// for the next call, so that commands ahead of a bad one are answered.
func (c *Conn) release(p []byte) (n int, err error) {
	limits := c.handler.Limits()
	for {
		if c.whole == 0 {
			c.whole, err = c.framer.next(c.buf[c.start:], &limits)
			if c.whole == 0 {
				return n, err
			}
		}
		command := c.buf[c.start : c.start+c.whole]
		direct := command[0] == '*' && command[1] > '0' && len(command) <= maxDirect
		switch {
		case direct && len(command) <= len(p)-n:
			n += copy(p[n:], command)
			c.start, c.whole = c.start+c.whole, 0
			// The next command is judged once this one, perhaps AUTH, has run.
			if limits.Unauthenticated {
				return n, nil
			}
		case n > 0:
			return n, nil
		case direct || len(p) < len(token):
			// redcon rewinds its buffer only when it is exactly full, and skips blank lines.
			for i := range p {
				p[i] = '\n'
			}
			return len(p), nil
		default:
			c.aside, err = split(c.take())
			if err != nil {
				c.buf, c.start = nil, 0
				return 0, err
			}
			if len(c.aside) > 0 {
				return copy(p, token), nil
			}
		}
	}
}

// take removes the whole command from the buffer, as bytes that the caller owns.
func (c *Conn) take() []byte {
	end := c.start + c.whole
	command := c.buf[c.start:end]
	c.start, c.whole = end, 0
	if rest := c.buf[end:]; len(command) > largeBuffer && len(rest) < len(command) {
		c.buf, c.start = bytes.Clone(rest), 0
		return command
	}
	return bytes.Clone(command)
}

// fill reads from the socket once. The buffer grows with what has arrived,
// never with what a header announces.
func (c *Conn) fill() error {
	pending := c.buf[c.start:]
	size := max(cap(c.buf), smallBuffer)
	switch {
	case len(pending) > size/2 && len(c.buf) == cap(c.buf), c.filled && size < largeBuffer:
		size *= 2
	case size > largeBuffer && len(pending) == 0:
		size = largeBuffer
	}
	if size != cap(c.buf) {
		c.buf, c.start = append(make([]byte, 0, size), pending...), 0
	} else if c.start > 0 && len(pending) <= size/2 {
		c.buf, c.start = append(c.buf[:0], pending...), 0
	}
	var source io.Reader = c.Conn
	if c.Out.socket != nil {
		source = c.Out.socket
	}
	n, err := source.Read(c.buf[len(c.buf):cap(c.buf)])
	c.buf = c.buf[:len(c.buf)+n]
	c.filled = len(c.buf) == cap(c.buf)
	c.Out.traffic.In.Add(int64(n))
	return err
}

// readAhead buffers input until the read deadline, a failure or the limit.
func (c *Conn) readAhead(limit int) {
	for c.failed == nil && len(c.buf)-c.start < limit {
		if err := c.fill(); errors.Is(err, os.ErrDeadlineExceeded) {
			return
		} else if err != nil {
			c.failed = err
		}
	}
}

// Absorb takes in what the client has already sent, so that the handler gets
// those commands before its next Idle.
func (c *Conn) Absorb() {
	c.setDeadline(time.Now().Add(5 * time.Millisecond))
	c.readAhead(c.handler.Limits().BufferBytes)
	c.setDeadline(time.Time{})
}

// HasCommand reports whether the handler is about to get another command.
func (c *Conn) HasCommand() bool {
	if c.whole == 0 && c.start < len(c.buf) {
		limits := c.handler.Limits()
		c.whole, _ = c.framer.next(c.buf[c.start:], &limits) // release meets the error again
	}
	return c.whole > 0 && !c.stopped.Load()
}

// KeepAlive sets the time between TCP probes, or turns them off with zero.
func (c *Conn) KeepAlive(period time.Duration) {
	socket := c.Conn
	if secure, ok := socket.(*tls.Conn); ok {
		socket = secure.NetConn()
	}
	if tcp, ok := socket.(*net.TCPConn); ok {
		// This fails only on a closed socket, and so will the first read.
		_ = tcp.SetKeepAliveConfig(net.KeepAliveConfig{Enable: period > 0, Idle: period, Interval: period / 3, Count: 3})
	}
}

// Watch lets a handler that waits learn that its client has left: the channel
// is closed then, or when the connection is stopped or sends more than the
// limit. The handler calls done before it returns.
func (c *Conn) Watch() (gone <-chan struct{}, done func()) {
	left, ended := make(chan struct{}), make(chan struct{})
	limit := c.handler.Limits().BufferBytes
	go func() {
		defer close(ended)
		c.readAhead(limit)
		if c.failed != nil || c.stopped.Load() || len(c.buf)-c.start >= limit {
			c.Stop()
			close(left)
		}
	}()
	return left, func() {
		c.setDeadline(longAgo)
		<-ended
		c.setDeadline(time.Time{})
	}
}

var longAgo = time.Unix(1, 0)

func (c *Conn) setDeadline(t time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.stopped.Load() {
		_ = c.SetReadDeadline(t) // fails only on a closed socket, and so will the read
	}
}

// Stop ends the connection gently, from any goroutine: commands that have begun
// finish and are answered, and no more begin.
func (c *Conn) Stop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.stopped.Swap(true) {
		_ = c.SetReadDeadline(longAgo) // as in setDeadline
	}
}

// Refuse sends an error and stops. The handler has sent its earlier replies.
func (c *Conn) Refuse(message string) {
	c.Out.Send(appendError(message))
	c.Stop()
}

// Close is Stop. redcon calls it at will, so the socket is closed elsewhere.
func (c *Conn) Close() error {
	c.Stop()
	return nil
}

// Write discards redcon's own output, which is always empty.
func (c *Conn) Write(p []byte) (int, error) { return len(p), nil }
