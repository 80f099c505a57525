// Package console reads and changes the cache for a user of the dashboard.
//
// It does so as any client would, with ordinary commands over a connection that never leaves the process. So the
// user's permissions, renamed commands, limits on work and the audit log all hold, with no second copy of any.
package console

import (
	"context"
	"errors"
	"net"
	"sync"
)

// Port is a listener for the node's sessions, to which only Open connects.
type Port struct {
	conns   chan net.Conn
	closed  chan struct{}
	closing sync.Once
}

// NewPort returns an open port.
func NewPort() *Port { return &Port{conns: make(chan net.Conn), closed: make(chan struct{})} }

// Accept implements net.Listener.
func (p *Port) Accept() (net.Conn, error) {
	select {
	case conn := <-p.conns:
		return conn, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

// Close implements net.Listener.
func (p *Port) Close() error {
	p.closing.Do(func() { close(p.closed) })
	return nil
}

// Addr implements net.Listener.
func (p *Port) Addr() net.Addr { return &net.TCPAddr{} }

// dial returns a connection that the node takes to be from the given address, in protected mode and in its logs.
func (p *Port) dial(ctx context.Context, from net.Addr) (net.Conn, error) {
	near, far := net.Pipe()
	select {
	case p.conns <- relayed{far, from}:
		return near, nil
	case <-p.closed:
		return nil, errors.New("the node is stopping")
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

type relayed struct {
	net.Conn
	from net.Addr
}

func (r relayed) RemoteAddr() net.Addr { return r.from }
