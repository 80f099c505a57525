package wire

import (
	"io"
	"time"
)

// maxDrain bounds how long a closing server reads on from a client that keeps sending.
const maxDrain = time.Second

// Close makes the connection answer what it has read, and then end. redcon calls it
// when the listener closes, so the socket is closed elsewhere.
//
// A client whose connection ends sends its whole pipeline again. Unlike Stop, which
// may end it between two commands, this leaves none that is half applied.
func (c *Conn) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.draining.Swap(true) {
		_ = c.SetReadDeadline(longAgo) // as in setDeadline
	}
	return nil
}

// finishPipeline is fill for a draining connection. It reads only if the last read
// seems to have cut a pipeline short: it filled the buffer, or ended inside a command.
func (c *Conn) finishPipeline() error {
	now := time.Now()
	if c.drainBy.IsZero() {
		c.drainBy = now.Add(maxDrain)
	}
	if (!c.filled && c.start == len(c.buf)) || now.After(c.drainBy) {
		return io.EOF
	}
	c.mu.Lock()
	if !c.stopped.Load() {
		_ = c.SetReadDeadline(now.Add(patience)) // as in setDeadline
	}
	c.mu.Unlock()
	return c.fill()
}
