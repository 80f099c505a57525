package peer

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"time"
)

const (
	// CallTimeout suits a small request that the peer answers at once.
	CallTimeout = time.Second
	dialTimeout = 2 * time.Second
	maxIdle     = 8
	// trustIdle is how long an idle connection is reused without a check.
	trustIdle = 5 * time.Millisecond
	// sweepEvery is how often all idle connections are checked.
	sweepEvery = 10 * time.Second
)

func (n *Net) dial(ctx context.Context, addr string, lane lane, to string) (*Conn, error) {
	if addr == "" {
		return nil, fmt.Errorf("no address is known for node %s", to)
	}
	dialing, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	tcp, err := n.network.Dial(dialing, addr)
	if err != nil {
		return nil, err
	}
	c := n.track(tcp)
	if c == nil {
		return nil, net.ErrClosed
	}
	c.peerID = to
	stop := context.AfterFunc(ctx, func() { _ = tcp.Close() })
	err = c.greet(hello{Lane: lane, Cluster: n.hooks.Cluster(), Shard: n.hooks.Shard, From: n.id, To: to})
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		c.close()
		n.complain(err, addr)
		return nil, fmt.Errorf("peer %s: %w", addr, err)
	}
	return c, nil
}

// Acquire returns a connection to a member, to be given back with Release.
func (n *Net) Acquire(ctx context.Context, id string) (*Conn, error) {
	if c := n.reuse(id); c != nil {
		return c, nil
	}
	return n.dial(ctx, n.hooks.Resolve(id), laneMember, id)
}

// reuse returns an idle connection, or nil.
func (n *Net) reuse(id string) *Conn {
	for {
		n.mu.Lock()
		idle := n.idle[id]
		if len(idle) == 0 {
			n.mu.Unlock()
			return nil
		}
		c := idle[len(idle)-1]
		n.idle[id] = idle[:len(idle)-1]
		n.mu.Unlock()
		// Finding that the peer has hung up before a write is sent keeps its outcome known.
		if time.Since(c.idleSince) < trustIdle || c.quiet() {
			return c
		}
		c.close()
	}
}

// quiet reports whether an idle connection is still open, with nothing to read.
func (c *Conn) quiet() bool {
	if c.socket != nil {
		return c.socket.Quiet()
	}
	_ = c.tcp.SetReadDeadline(time.Now()) // if that fails, so does the read
	_, err := c.tcp.Read(make([]byte, 1))
	return errors.Is(err, os.ErrDeadlineExceeded)
}

// Release keeps a working connection for the next call. A broken one takes its
// idle siblings with it: they lead to the same place.
func (c *Conn) Release() {
	n := c.net
	c.idleSince = time.Now()
	var unwanted []*Conn
	n.mu.Lock()
	switch idle := n.idle[c.peerID]; {
	case c.broken:
		unwanted = append(idle, c)
		delete(n.idle, c.peerID)
	case len(idle) >= maxIdle:
		unwanted = []*Conn{c}
	default:
		n.idle[c.peerID] = append(idle, c)
	}
	n.mu.Unlock()
	for _, c := range unwanted {
		c.close()
	}
}

// sweep closes the idle connections whose peer has hung up, or has failed TCP's
// keep-alive. Acquire never meets those to a member that has left for good.
func (n *Net) sweep() {
	var dead []*Conn
	n.mu.Lock()
	for id, idle := range n.idle {
		idle = slices.DeleteFunc(idle, func(c *Conn) bool {
			gone := !c.quiet()
			if gone {
				dead = append(dead, c)
			}
			return gone
		})
		n.idle[id] = idle
		if len(idle) == 0 {
			delete(n.idle, id)
		}
	}
	n.mu.Unlock()
	for _, c := range dead {
		c.close()
	}
}

// Call makes one request of a member.
func (n *Net) Call(ctx context.Context, id string, timeout time.Duration, op Op, parts ...[]byte) ([]byte, error) {
	c, err := n.Acquire(ctx, id)
	if err != nil {
		return nil, err
	}
	defer c.Release()
	return c.Call(ctx, timeout, op, parts...)
}

// CallGuest makes one request of a node with which this one shares no cluster yet.
func (n *Net) CallGuest(id string, op Op, body []byte) ([]byte, error) {
	c, err := n.dial(n.ctx, n.hooks.Resolve(id), laneGuest, id)
	if err != nil {
		return nil, err
	}
	defer c.close()
	return c.Call(n.ctx, handshakeTimeout, op, body)
}

// ErrNotSent wraps the failure of a call that did not reach its peer.
var ErrNotSent = errors.New("not sent")

// CallShard makes one request of whichever node is at addr, which stands for an ID among the idle connections.
func (n *Net) CallShard(ctx context.Context, addr string, timeout time.Duration, parts ...[]byte) ([]byte, error) {
	c := n.reuse(addr)
	if c == nil {
		dialing, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		var err error
		c, err = n.dial(dialing, addr, laneShard, addr)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", ErrNotSent, err)
		}
	}
	defer c.Release()
	return c.Call(ctx, timeout, OpShard, parts...)
}

// DialGossip opens a gossip stream to whichever node is at addr.
func (n *Net) DialGossip(addr string, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(n.ctx, timeout)
	defer cancel()
	c, err := n.dial(ctx, addr, laneGossip, "")
	if err != nil {
		return nil, err
	}
	return gossipConn{c.stream, c}, nil
}
