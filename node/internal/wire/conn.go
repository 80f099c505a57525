package wire

import (
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidwall/redcon"

	"github.com/mayfly/mayfly/fsm/resp"
)

const (
	smallBuffer = 4 << 10
	largeBuffer = 64 << 10
	// connectionBytes is about what any connection costs: its goroutine's stack,
	// its blocks and the handler.
	connectionBytes = 24 << 10
	// sliceBytes is the size of an argument's slice header.
	sliceBytes = 24
	// Commands of up to maxShared bytes share their allocations: a block for their bytes, and one for their
	// arguments' slice headers.
	maxShared  = 256
	blockBytes = 4 << 10
	blockArgs  = 128
	// greeting is made up as each connection's first command, for Server.takeOver.
	greeting = "x\n"
)

// Conn is the guard between a socket and redcon, whose parser trusts its input:
// a huge count spins it, a huge length panics it, and a slow upload overflows
// its stack. Conn checks framing and limits first and lets redcon parse only
// whole, small arrays. Inline and large commands it splits itself.
// Output bypasses redcon altogether and goes through the Outbox.
type Conn struct {
	net.Conn
	Out *Outbox
	// Memory counts what the connection and its handler hold.
	Memory  *Account
	handler Handler
	log     *slog.Logger

	// block and args are only ever added to, so what has been handed out of them stays as it is.
	block []byte
	args  [][]byte

	buf       []byte // read from the socket; the part before start is used up
	start     int
	filled    bool // the last read filled the buffer, so a larger one would help
	framer    framer
	whole     int    // length of the command at start, once it is known
	limits    Limits // by which that command was judged
	malformed error  // what is wrong with the input at start
	failed    error  // why the socket gives no more input

	// mu orders a stop against the clearing of a read deadline.
	mu      sync.Mutex
	stopped atomic.Bool
	// draining is set when the server closes. drainBy, which the handler's goroutine owns,
	// is when it stops waiting for the rest of a pipeline.
	draining atomic.Bool
	drainBy  time.Time
}

// Await waits until a whole command has arrived. It returns false when there will
// be no more. The handler has sent its replies, so a protocol error can follow them.
func (c *Conn) Await() bool {
	for !c.HasCommand() {
		if c.malformed != nil && !c.stopped.Load() {
			c.Refuse(c.malformed.Error())
		}
		if c.stopped.Load() || c.failed != nil {
			return false
		}
		if c.draining.Load() {
			c.failed = c.finishPipeline()
		} else if err := c.fill(); !c.draining.Load() || !errors.Is(err, os.ErrDeadlineExceeded) {
			c.failed = err
		}
	}
	return true
}

// HasCommand reports whether a whole command, perhaps an empty one, has arrived.
func (c *Conn) HasCommand() bool {
	if c.whole == 0 && c.start < len(c.buf) {
		c.limits = c.handler.Limits()
		if !c.limits.Unauthenticated && !c.Out.authenticated.Load() {
			c.Out.authenticated.Store(true)
		}
		c.whole, c.malformed = c.framer.next(c.buf[c.start:], &c.limits)
	}
	return c.whole > 0 && !c.stopped.Load()
}

// Next returns the next command that has arrived, or nil. It never waits. The
// caller may keep the arguments, but see Limits.Keeping.
func (c *Conn) Next() [][]byte {
	for c.HasCommand() {
		args, err := c.parse()
		if err != nil {
			c.buf, c.start, c.whole = nil, 0, 0
			c.malformed, c.failed = err, err
		} else if len(args) > 0 {
			return args
		}
	}
	return nil
}

func (c *Conn) parse() ([][]byte, error) {
	command := c.buf[c.start : c.start+c.whole]
	if len(command) > maxShared || command[0] != '*' || command[1] <= '0' || c.limits.Keeping {
		return c.parseAlone()
	}
	c.start, c.whole = c.start+c.whole, 0
	if len(command) > cap(c.block)-len(c.block) {
		// The arguments' block goes too, or it would keep any number of these alive.
		c.block, c.args = make([]byte, 0, blockBytes), nil
	}
	if len(command)/smallestArgBytes > cap(c.args) {
		c.args = make([][]byte, 0, blockArgs)
	}
	c.block = append(c.block, command...)
	_, args, _, _, err := redcon.ReadNextCommand(c.block[len(c.block)-len(command):], c.args)
	c.args = args[len(args):]
	return slices.Clip(args), err
}

// parseAlone splits the command at start without redcon, into memory of its own.
func (c *Conn) parseAlone() ([][]byte, error) {
	command := c.take()
	if len(command) > largeBuffer && command[0] == '*' {
		// The handler counts its commands too, but only once it has them.
		count, _, _ := header(command)
		if !c.Memory.Set(Commands, cap(command)+int(count)*sliceBytes) {
			c.Stop()
			return nil, nil
		}
	}
	return split(command)
}

// Read gives redcon the greeting, after which it reads no more. It never touches the socket.
func (c *Conn) Read(p []byte) (n int, err error) { return copy(p, greeting), nil }

// take removes the whole command from the buffer, as bytes that the caller owns.
func (c *Conn) take() []byte {
	end := c.start + c.whole
	command := c.buf[c.start:end]
	c.start, c.whole = end, 0
	if rest := c.buf[end:]; len(command) > largeBuffer && len(rest) < len(command) {
		c.buf, c.start = resp.Append(nil, rest), 0
		c.Memory.Set(Input, cap(c.buf))
		return command
	}
	return resp.Append(nil, command)
}

// fill reads from the socket once. The buffer grows with what has arrived,
// never with what a header announces.
func (c *Conn) fill() error {
	pending := c.buf[c.start:]
	size := max(cap(c.buf), smallBuffer)
	switch {
	case len(pending) > size/2 && len(c.buf) == cap(c.buf), c.filled && size < largeBuffer:
		size = c.grownSize(size)
	case size > largeBuffer && len(pending) == 0:
		size = largeBuffer
	}
	if size != cap(c.buf) {
		if !c.Memory.Set(Input, size) {
			return ErrEvicted
		}
		c.buf, c.start = resp.Append(make([]byte, 0, size), pending), 0
	} else if c.start > 0 && len(pending) <= size/2 {
		c.buf, c.start = resp.Append(c.buf[:0], pending), 0
	}
	var source io.Reader = c.Conn
	if c.Out.socket != nil {
		source = c.Out.socket
	}
	n, err := source.Read(c.buf[len(c.buf):min(cap(c.buf), len(c.buf)+maxTransfer)])
	c.buf = c.buf[:len(c.buf)+n]
	if n > 0 {
		c.filled = len(c.buf) == cap(c.buf)
	}
	c.Out.traffic.received(n)
	return err
}

// grownSize doubles the buffer, but not far past the end of a long argument: the
// command that ends there keeps the whole array. Growing by at least a quarter
// keeps the copying linear.
func (c *Conn) grownSize(size int) int {
	if c.whole > 0 || c.framer.needs == 0 {
		return 2 * size
	}
	return min(2*size, max(c.framer.needs+largeBuffer, size+size/4))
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
// those commands without another Await.
func (c *Conn) Absorb() {
	c.setDeadline(time.Now().Add(5 * time.Millisecond))
	c.readAhead(c.handler.Limits().readAhead())
	c.setDeadline(time.Time{})
}

// KeepAlive sets the time between TCP probes, or turns them off with zero.
func (c *Conn) KeepAlive(period time.Duration) {
	if tcp, ok := bare(c.Conn).(*net.TCPConn); ok {
		// This fails only on a closed socket, and so will the first read.
		_ = tcp.SetKeepAliveConfig(net.KeepAliveConfig{
			Enable: period > 0, Idle: period, Interval: period / 3, Count: 3,
		})
	}
}

// Watch lets a handler that waits learn that its client has left: the channel
// is closed then, or when the connection is stopped or sends more than the
// limit. The handler calls done before it returns.
func (c *Conn) Watch() (gone <-chan struct{}, done func()) {
	left, ended := make(chan struct{}), make(chan struct{})
	limit := c.handler.Limits().readAhead()
	go func() {
		defer close(ended)
		c.readAhead(limit)
		flooded := len(c.buf)-c.start >= limit
		if flooded {
			c.Out.traffic.Flooded.Add(1)
		}
		if c.failed != nil || c.stopped.Load() || c.draining.Load() || flooded {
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
	if !c.stopped.Load() && !c.draining.Load() {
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

// Write discards redcon's own output, which is always empty.
func (c *Conn) Write(p []byte) (int, error) { return len(p), nil }
