package wire

import (
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mayfly/mayfly/cluster/socket"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/fsm/setting"
)

const (
	// maxTransfer bounds a read or write, which the scheduler cannot interrupt.
	maxTransfer = 1 << 20
	// highWater is the backlog at which a handler waits for its client to read.
	highWater = 4 << 20
	// patience is how long it waits with no progress. Such a client may be
	// sending a whole pipeline before it reads, and waiting would deadlock.
	patience = 100 * time.Millisecond
	// linger bounds the wait for a closing connection's client to read on.
	linger = 2 * time.Second
)

// Traffic counts for all of a server's connections.
type Traffic struct {
	In, Out atomic.Int64
	// Reads and Writes count the transfers that made up those bytes.
	Reads, Writes atomic.Int64
	// CutOff counts clients that were closed at their output limit, and Flooded those at their limit on input.
	CutOff, Flooded atomic.Int64
}

func (t *Traffic) received(bytes int) {
	t.In.Add(int64(bytes))
	t.Reads.Add(1)
}

func (t *Traffic) sent(bytes int) {
	t.Out.Add(int64(bytes))
	t.Writes.Add(1)
}

// Outbox is a connection's way out. Replies are written straight to the socket
// when it has room. What does not fit, and every push, is queued for a goroutine
// that lives as long as there is a backlog, so no sender waits on a slow client
// while it holds a lock.
type Outbox struct {
	owner   *Conn
	conn    net.Conn
	socket  *socket.Conn // if nil, everything is queued
	traffic *Traffic
	account *Account
	// authenticated is set for good once the client has logged in.
	authenticated atomic.Bool

	mu       sync.Mutex // guards the rest
	queue    [][]byte
	held     [][]byte // pushes that wait for the replies being built
	holding  bool
	backlog  int // bytes queued, held or being written
	draining bool
	stalled  bool
	broken   bool
	overSoft time.Time
	progress chan struct{}
	// afterEviction counts the output since the account was written off.
	afterEviction int
}

func newOutbox(c *Conn, traffic *Traffic) *Outbox {
	return &Outbox{
		owner: c, conn: c.Conn, socket: socket.New(c.Conn), traffic: traffic, progress: make(chan struct{}, 1),
	}
}

func (o *Outbox) limit() setting.OutputLimit {
	if o.owner.handler == nil {
		return setting.OutputLimit{}
	}
	return o.owner.handler.OutputLimit()
}

// Hold keeps pushes back until the next Send. Otherwise the invalidation of a
// key could overtake the reply that carries its old value.
func (o *Outbox) Hold() {
	o.mu.Lock()
	o.holding = true
	o.mu.Unlock()
}

// SendReplies is Send for all that a Writer holds, and empties it. The chunks of
// a large reply are taken over, not copied.
func (o *Outbox) SendReplies(w *resp.Writer) {
	if w.Len() == len(w.Buf) {
		o.Send(w.Buf)
		w.Truncate(0)
		return
	}
	o.Hold() // the lock is let go between chunks, and no push may land there
	w.Drain(o.sendChunk)
	o.Send(nil)
}

func (o *Outbox) sendChunk(chunk []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	rest := o.offer(chunk)
	// The backlog is counted by length, so a chunk that is far from full is copied.
	if len(rest) < len(chunk) || len(chunk) < cap(chunk)-cap(chunk)/8 {
		o.enqueue(rest)
		resp.Recycle(chunk)
	} else if o.admit(len(chunk)) {
		o.queue = append(o.queue, chunk)
		o.startDrain()
	}
}

// offer writes what the socket takes without waiting, and returns the rest.
func (o *Outbox) offer(b []byte) []byte {
	if len(b) == 0 || o.draining || o.broken || o.socket == nil {
		return b
	}
	n := o.socket.Offer(b[:min(len(b), maxTransfer)])
	o.traffic.sent(n)
	return b[n:]
}

// Send writes replies, then any pushes that were held. Only the handler calls
// it, and may reuse b afterwards.
func (o *Outbox) Send(b []byte) {
	o.mu.Lock()
	o.enqueue(o.offer(b))
	if len(o.held) > 0 {
		o.queue = append(o.queue, o.held...)
		o.startDrain()
	}
	o.held, o.holding = nil, false
	wait := o.backlog > highWater && !o.stalled
	o.mu.Unlock()
	if wait && !o.drainTo(highWater, patience) {
		o.mu.Lock()
		o.stalled = true
		o.mu.Unlock()
	}
}

// Push queues a message from any goroutine, and never waits. One longer than
// resp.ChunkBytes is kept and not copied, so the caller must never change it.
func (o *Outbox) Push(b []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case !o.admit(len(b)):
	case o.holding:
		o.held = appendShared(o.held, b)
	default:
		o.queue = appendShared(o.queue, b)
		o.startDrain()
	}
}

// Backlog is how many bytes wait for the client.
func (o *Outbox) Backlog() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.backlog
}

// fail drops the backlog and ends the connection's reads and writes.
func (o *Outbox) fail() {
	if !o.broken {
		o.sent(o.backlog)
		o.broken, o.queue, o.held = true, nil, nil
		go bare(o.conn).Close() //nolint:errcheck // it waits for calls in progress, and nobody is left to tell
	}
}

func (o *Outbox) enqueue(b []byte) {
	if o.admit(len(b)) {
		o.queue = appendChunks(o.queue, b)
		o.startDrain()
	}
}

// appendChunks copies b to the end of a list of chunks.
func appendChunks(chunks [][]byte, b []byte) [][]byte {
	for len(b) > 0 {
		if len(chunks) == 0 || len(chunks[len(chunks)-1]) >= resp.ChunkBytes {
			chunks = append(chunks, nil)
		}
		last := &chunks[len(chunks)-1]
		n := min(len(b), resp.ChunkBytes-len(*last))
		if size := len(*last) + n; size > cap(*last) {
			*last = append(make([]byte, 0, min(max(size, 2*cap(*last)), resp.ChunkBytes)), *last...)
		}
		*last, b = append(*last, b[:n]...), b[n:]
	}
	return chunks
}

// appendShared is appendChunks for a message that many clients may get. The pieces
// that it shares are longer than a chunk, and so are never added to or recycled.
func appendShared(chunks [][]byte, b []byte) [][]byte {
	for len(b) > resp.ChunkBytes {
		n := min(len(b), 2*resp.ChunkBytes)
		chunks, b = append(chunks, b[:n]), b[n:]
	}
	return appendChunks(chunks, b)
}

func (o *Outbox) startDrain() {
	if !o.draining {
		o.draining = true
		go o.drain()
	}
}

func (o *Outbox) drain() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for len(o.queue) > 0 {
		chunk := o.queue[0]
		o.queue[0], o.queue = nil, o.queue[1:]
		o.mu.Unlock()
		n, err := o.conn.Write(chunk)
		o.traffic.sent(n)
		resp.Recycle(chunk)
		o.mu.Lock()
		if err != nil {
			o.fail()
		} else if !o.broken {
			o.sent(n)
			o.stalled = false
		}
		select {
		case o.progress <- struct{}{}:
		default:
		}
	}
	o.draining = false
}

// drainTo waits for the backlog to fall to the level, for as long as the
// client keeps reading.
func (o *Outbox) drainTo(level int, idle time.Duration) bool {
	for o.Backlog() > level {
		select {
		case <-o.progress:
		case <-time.After(idle):
			return false
		}
	}
	return true
}

// close sends the backlog and closes the socket. Closing with input unread
// resets the connection and can destroy the last reply, so input is read and
// dropped for a moment first.
func (o *Outbox) close() {
	o.Send(nil)
	if half, ok := o.conn.(interface{ CloseWrite() error }); o.drainTo(0, linger) && ok {
		if errors.Join(o.conn.SetDeadline(time.Now().Add(patience)), half.CloseWrite()) == nil {
			_, _ = io.Copy(io.Discard, o.conn) // ends with the deadline or the client
		}
	}
	_ = o.conn.Close() // nobody is left to tell
}
