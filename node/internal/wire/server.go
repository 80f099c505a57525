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

// Server serves the connections of one listener.
type Server struct {
	listener net.Listener
	open     func(*Conn) (Handler, error)
	traffic  *Traffic
	log      *slog.Logger

	running sync.WaitGroup
	mu      sync.Mutex
	conns   map[*Conn]struct{}
}

// Serve starts serving. open returns each connection's handler, or the error to
// send before closing it.
func Serve(l net.Listener, traffic *Traffic, log *slog.Logger, open func(*Conn) (Handler, error)) *Server {
	s := &Server{listener: l, open: open, traffic: traffic, log: log, conns: map[*Conn]struct{}{}}
	s.running.Go(func() {
		err := redcon.Serve(guardedListener{l, s}, s.takeOver, nil, nil)
		if err != nil {
			log.Error("stopped accepting clients", "error", err)
		}
	})
	return s
}

// Close stops accepting, lets commands that have begun finish, and returns when
// every connection is closed. One that is still open after the grace is cut.
func (s *Server) Close(grace time.Duration) {
	_ = s.listener.Close() // it fails only if already closed; redcon then stops each Conn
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
	c.Out.close()
	s.mu.Lock()
	delete(s.conns, c)
	s.mu.Unlock()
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
			s.log.Warn("cannot accept a client", "error", err)
			time.Sleep(pause)
			pause = min(2*pause, time.Second)
			continue
		}
		c := &Conn{Conn: socket, Out: newOutbox(socket, s.traffic), log: s.log}
		c.Out.limit = func() setting.OutputLimit {
			if c.handler == nil {
				return setting.OutputLimit{}
			}
			return c.handler.OutputLimit()
		}
		s.running.Add(1)
		s.mu.Lock()
		s.conns[c] = struct{}{}
		s.mu.Unlock()
		handler, err := s.open(c)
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
// and never say when the input has run dry. Detached, it parses when asked to.
func (s *Server) takeOver(rc redcon.Conn, _ redcon.Command) {
	c := rc.NetConn().(*Conn)
	c.parser = rc.Detach()
	c.survive(c.handler.Serve)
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
