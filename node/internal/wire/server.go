// Package wire carries commands from sockets to handlers and replies back. It
// runs redcon behind a guard that checks framing and limits.
//
//	socket --> Conn (framing, limits) --> redcon (parsing) --> Conn.Next --> Handler
//	socket <-- Outbox <-- replies from the Handler, pushes from anyone
//
// A handler gets only whole commands within its limits, in the order sent, and
// all commands ahead of malformed input are answered before that is refused.
// redcon starts one goroutine for each connection, which runs the handler and
// owns the input. The Outbox has a lock, and a goroutine while it has a backlog.
package wire

import (
	"errors"
	"log/slog"
	"net"
	"runtime/debug"
	"sync"
	"time"

	"github.com/tidwall/redcon"

	"github.com/mayfly/mayfly/fsm/setting"
)

// Handler serves one connection. Except for OutputLimit, its methods are called
// by one goroutine at a time.
type Handler interface {
	// Serve takes commands with the Conn's Await and Next, and answers them
	// through its Outbox. The connection is closed when it returns or panics.
	Serve()
	Limits() Limits
	// OutputLimit is called by whoever sends to the connection.
	OutputLimit() setting.OutputLimit
	// Closed is the last call.
	Closed()
}

// SpareSockets is how many connections a port may have open beyond its clients:
// those that it is refusing or closing.
const SpareSockets = 16

// Port is what the listeners of one kind of client share.
type Port struct {
	Traffic *Traffic
	Memory  *Memory
	Log     *slog.Logger
	// Sockets, if not nil, holds a token for each open connection. While it is full
	// new ones wait in the kernel, where they take no file descriptor.
	Sockets chan struct{}
	// Open returns a connection's handler, or the error to send before closing it.
	Open func(*Conn) (Handler, error)
}

// Server serves the connections of one listener.
type Server struct {
	port     Port
	listener net.Listener
	closing  chan struct{}
	once     sync.Once // closes closing

	running sync.WaitGroup
	mu      sync.Mutex
	conns   map[*Conn]struct{}
}

// Serve starts serving.
func Serve(l net.Listener, port Port) *Server {
	s := &Server{port: port, listener: l, closing: make(chan struct{}), conns: map[*Conn]struct{}{}}
	s.running.Go(func() {
		err := redcon.Serve(guardedListener{l, s}, s.takeOver, nil, nil)
		if err != nil {
			port.Log.Error("stopped accepting clients", "error", err)
		}
	})
	return s
}

// Close stops accepting, answers the commands that have been read, and returns when
// every connection is closed. One that is still open after the grace is cut.
func (s *Server) Close(grace time.Duration) {
	s.once.Do(func() { close(s.closing) })
	_ = s.listener.Close() // it fails only if already closed; redcon then closes each Conn
	cut := time.AfterFunc(grace, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		for c := range s.conns {
			_ = c.Conn.Close() // as above
		}
	})
	s.running.Wait()
	cut.Stop()
}

func (s *Server) finish(c *Conn) {
	defer s.running.Done()
	if c.handler != nil {
		c.survive(c.handler.Closed)
	}
	if c.Memory.closed.Load() {
		c.Out.Send(appendError(ErrEvicted.Error()))
	}
	c.buf = nil
	c.Out.close()
	c.Memory.close()
	if s.port.Sockets != nil {
		<-s.port.Sockets
	}
	s.mu.Lock()
	delete(s.conns, c)
	s.mu.Unlock()
}

// awaitSocket takes a token for a new connection, unless the server closes first.
func (s *Server) awaitSocket() bool {
	if s.port.Sockets == nil {
		return true
	}
	select {
	case s.port.Sockets <- struct{}{}:
		return true
	case <-s.closing:
		return false
	}
}

func (s *Server) newConn(socket net.Conn) *Conn {
	c := &Conn{Conn: socket, log: s.port.Log}
	c.Out = newOutbox(c, s.port.Traffic)
	c.Memory = s.port.Memory.open(c.evict)
	c.Out.account = c.Memory
	return c
}

type guardedListener struct {
	net.Listener
	server *Server
}

// Accept pauses after a failure, such as running out of descriptors, where
// redcon would spin.
func (l guardedListener) Accept() (net.Conn, error) {
	s := l.server
	for pause := 5 * time.Millisecond; ; {
		socket, err := l.Listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return nil, err
		} else if err != nil {
			s.port.Log.Warn("cannot accept a client", "error", err)
			time.Sleep(pause)
			pause = min(2*pause, time.Second)
			continue
		}
		if !s.awaitSocket() {
			_ = socket.Close() // nobody is left to tell
			return nil, net.ErrClosed
		}
		c := s.newConn(socket)
		s.running.Add(1)
		s.mu.Lock()
		s.conns[c] = struct{}{}
		s.mu.Unlock()
		handler, err := s.port.Open(c)
		if err == nil {
			c.handler = handler
			return c, nil
		}
		c.Refuse(err.Error())
		go s.finish(c)
	}
}

// takeOver is redcon's call with a connection's first command, which is always the
// greeting. Left to itself redcon would go on calling with one command at a time,
// and never say when the input has run dry. Once detached, the connection is the handler's.
func (s *Server) takeOver(rc redcon.Conn, _ redcon.Command) {
	c := rc.NetConn().(*Conn)
	rc.Detach()
	c.Memory.Add(Connection, connectionBytes)
	if c.handshake(handshakeTimeout) {
		c.survive(c.handler.Serve)
	}
	s.finish(c)
}

// survive calls a handler's method and stops the connection, which is all that a panic costs.
func (c *Conn) survive(method func()) {
	defer func() {
		if cause := recover(); cause != nil {
			c.log.Error("closed a client after an internal error", "error", cause, "stack", string(debug.Stack()))
		}
		c.Stop()
	}()
	method()
}

func appendError(message string) []byte { return redcon.AppendError(nil, message) }
