package once

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
	"syscall"
)

// rotation chooses the node to which new connections go.
type rotation struct {
	others []string
	dial   func(ctx context.Context, network, addr string) (net.Conn, error)
	// turn counts the nodes that the client has left.
	turn atomic.Uint64
}

// leave moves on from the node of a turn. Many commands fail together, and only the first counts.
func (r *rotation) leave(turn uint64) { r.turn.CompareAndSwap(turn, turn+1) }

// connect dials the node whose turn it is or, if that fails, the next that answers.
func (r *rotation) connect(ctx context.Context, network, first string) (_ net.Conn, err error) {
	addrs := append([]string{first}, r.others...)
	for range addrs {
		turn := r.turn.Load()
		var c net.Conn
		c, err = r.dial(ctx, network, addrs[turn%uint64(len(addrs))])
		if err == nil {
			return r.track(c, turn), nil
		}
		r.leave(turn)
		if ctx.Err() != nil {
			break
		}
	}
	return nil, err
}

var errLeft = errors.New("the client has left this connection's node after a failure")

// conn takes no more commands once its turn is over, so that go-redis replaces it. That also keeps
// a watched transaction from being resent on the connection where its watch has ended.
type conn struct {
	net.Conn
	nodes *rotation
	turn  uint64
}

func (c *conn) Write(b []byte) (int, error) {
	if c.nodes.turn.Load() != c.turn {
		return 0, errLeft
	}
	return c.Conn.Write(b)
}

// socket is a conn that go-redis can check before it takes it from the pool.
type socket struct {
	*conn
	raw syscall.Conn
}

func (s socket) SyscallConn() (syscall.RawConn, error) {
	if s.nodes.turn.Load() != s.turn {
		return nil, errLeft
	}
	return s.raw.SyscallConn()
}

func (r *rotation) track(c net.Conn, turn uint64) net.Conn {
	tracked := &conn{Conn: c, nodes: r, turn: turn}
	if raw, ok := c.(syscall.Conn); ok {
		return socket{tracked, raw}
	}
	return tracked
}
