package wire

import (
	"bytes"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mayfly/mayfly/cluster/socket"
	"github.com/mayfly/mayfly/fsm/setting"
)

const (
	chunkBytes = 256 << 10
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
	// CutOff counts clients that were closed at their output limit.
	CutOff atomic.Int64
}

// Outbox is a connection's way out. Replies are written straight to the socket
// when it has room. What does not fit, and every push, is queued for a goroutine
// that lives as long as there is a backlog, so no sender waits on a slow client
// while it holds a lock.
type Outbox struct {
	conn    net.Conn
	socket  *socket.Conn // if nil, everything is queued
	traffic *Traffic
	limit   func() setting.OutputLimit

	mu       sync.Mutex
	queue    [][]byte
	held     []byte // pushes that wait for the replies being built
	holding  bool
	backlog  int // bytes queued, held or being written
	draining bool
	stalled  bool
	broken   bool
	overSoft time.Time
	progress chan struct{}
}

func newOutbox(conn net.Conn, traffic *Traffic) *Outbox {
	return &Outbox{conn: conn, socket: socket.New(conn), traffic: traffic, progress: make(chan struct{}, 1)}
}

// Hold keeps pushes back until the next Send. Otherwise the invalidation of a
// key could overtake the reply that carries its old value.
func (o *Outbox) Hold() {
	o.mu.Lock()
	o.holding = true
	o.mu.Unlock()
}

// Send writes replies, then any pushes that were held. Only the handler calls
// it, and may reuse b afterwards.
func (o *Outbox) Send(b []byte) {
	o.mu.Lock()
	if len(b) > 0 && !o.draining && o.socket != nil {
		n := o.socket.Offer(b)
		o.traffic.Out.Add(int64(n))
		b = b[n:]
	}
	o.backlog -= len(o.held)
	o.enqueue(b)
	o.enqueue(o.held)
	o.held, o.holding = nil, false
	wait := o.backlog > highWater && !o.stalled
	o.mu.Unlock()
	if wait && !o.drainTo(highWater, patience) {
		o.mu.Lock()
		o.stalled = true
		o.mu.Unlock()
	}
}

// Push queues a message from any goroutine, and never waits.
func (o *Outbox) Push(b []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.holding {
		o.enqueue(b)
	} else if o.admit(len(b)) {
		o.held = append(o.held, b...)
	}
}

// Backlog is how many bytes wait for the client.
func (o *Outbox) Backlog() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.backlog
}

// admit counts n more bytes, or cuts the client off.
func (o *Outbox) admit(n int) bool {
	if n == 0 || o.broken {
		return false
	}
	o.backlog += n
	limit, size := o.limit(), int64(o.backlog)
	if limit.Soft == 0 || size < limit.Soft {
		o.overSoft = time.Time{}
	} else if o.overSoft.IsZero() {
		o.overSoft = time.Now()
	}
	if (limit.Hard > 0 && size >= limit.Hard) ||
		(!o.overSoft.IsZero() && time.Since(o.overSoft).Seconds() > float64(limit.SoftSeconds)) {
		o.traffic.CutOff.Add(1)
		o.fail()
	}
	return !o.broken
}

// fail drops the backlog and ends the connection's reads and writes.
func (o *Outbox) fail() {
	o.broken, o.queue, o.held, o.backlog = true, nil, nil, 0
	go o.conn.Close() //nolint:errcheck // TLS may block in Close, and nobody is left to tell
}

func (o *Outbox) enqueue(b []byte) {
	if !o.admit(len(b)) {
		return
	}
	if last := len(o.queue) - 1; last >= 0 && len(o.queue[last])+len(b) <= chunkBytes {
		o.queue[last] = append(o.queue[last], b...)
	} else {
		for ; len(b) > 0; b = b[min(len(b), chunkBytes):] {
			o.queue = append(o.queue, bytes.Clone(b[:min(len(b), chunkBytes)]))
		}
	}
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
		o.traffic.Out.Add(int64(n))
		o.mu.Lock()
		if err != nil {
			o.fail()
		} else if !o.broken {
			o.backlog, o.stalled = o.backlog-n, false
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
