package peer

import (
	"bufio"
	"context"
	"crypto/x509"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/mayfly/mayfly/cluster/socket"
)

// Op says what a frame is. The numbers are part of the peer protocol.
type Op byte

// The first three frame the protocol itself; the rest are requests.
const (
	opHello Op = iota + 1
	opReply
	opRefusal
	OpAppend
	OpVote
	OpPreVote
	OpTimeoutNow
	OpSnapshot
	OpNotice // has no reply
	OpForward
	OpReadIndex
	OpProbe
	OpClock
	OpServe
	OpPledge    // open to nodes that are in no cluster yet
	OpPlanStand // likewise
	OpReport
	OpAdmin
	OpDismiss
	OpDigest
	OpVerdict
	OpState
	OpSaving
	OpPoll
	OpOperator
	OpShard
	opCount
)

const (
	frameHeader = 5 // length, then Op
	// MaxFrame is the largest body that members may send each other.
	MaxFrame = 1 << 30
	// maxGuestFrame bounds what is read from anyone who is not a member.
	maxGuestFrame = 64 << 10
	keptBuffer    = 256 << 10
	streamChunk   = 256 << 10
	// stallTimeout ends a stream or a reply that makes no progress.
	stallTimeout = 30 * time.Second
)

// Refusal is a peer's own answer that it would not or could not serve a request.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Conn carries one request at a time. The caller writes its frame and reads
// the reply on its own goroutine, and the peer answers on the goroutine that
// read the request, so a round trip involves no hand-off on either side.
// Concurrent calls use several connections.
type Conn struct {
	net       *Net
	tcp       net.Conn
	socket    *socket.Conn // over tcp; nil on a simulated network
	stream    net.Conn     // socket or tcp, or TLS over that
	in        *bufio.Reader
	out       []byte
	peerID    string
	caller    string            // the member that dialled, if this node accepted; guarded by net.mu
	proof     *x509.Certificate // of the secret, if the peer has shown one; written under net.mu
	streaming bool              // set by Upload and Download; guarded by net.mu
	idleSince time.Time
	broken    bool
}

// write sends a frame. Short parts are joined, so that most frames take one call. A long part is not copied.
func (c *Conn) write(op Op, parts ...[]byte) error {
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	if size > MaxFrame {
		return fmt.Errorf("a message of %d bytes is too large for a peer", size)
	}
	c.out = append(binary.BigEndian.AppendUint32(c.out[:0], uint32(size)), byte(op))
	for _, part := range parts {
		if len(c.out)+len(part) > keptBuffer {
			if err := c.flush(); err != nil {
				return err
			}
		}
		if len(part) <= keptBuffer {
			c.out = append(c.out, part...)
		} else if _, err := c.stream.Write(part); err != nil {
			return err
		}
	}
	return c.flush()
}

func (c *Conn) flush() error {
	if len(c.out) == 0 {
		return nil
	}
	_, err := c.stream.Write(c.out)
	c.out = c.out[:0]
	return err
}

// read returns the next frame. The body is newly allocated, so it may be kept.
func (c *Conn) read(limit uint32) (Op, []byte, error) {
	header, err := c.in.Peek(frameHeader)
	if err != nil {
		return 0, nil, err
	}
	size, op := binary.BigEndian.Uint32(header), Op(header[4])
	if size > limit {
		return 0, nil, fmt.Errorf("a frame of %d bytes is over the limit of %d", size, limit)
	}
	_, _ = c.in.Discard(frameHeader) // cannot fail after Peek
	body := make([]byte, size)
	_, err = io.ReadFull(c.in, body)
	return op, body, err
}

func (c *Conn) readReply(limit uint32) ([]byte, error) {
	op, body, err := c.read(limit)
	switch {
	case err != nil:
		return nil, err
	case op == opRefusal:
		return nil, Refusal(body)
	case op != opReply:
		return nil, fmt.Errorf("frame %d where a reply was due", op)
	}
	return body, nil
}

// Call sends the parts as one request and returns the reply.
func (c *Conn) Call(ctx context.Context, timeout time.Duration, op Op, parts ...[]byte) ([]byte, error) {
	// The Net's own context needs no watching: its end closes every connection.
	if ctx != c.net.ctx {
		stop := context.AfterFunc(ctx, func() { _ = c.tcp.Close() })
		defer func() { c.broken = !stop() || c.broken }()
	}
	if err := c.Send(timeout, op, parts...); err != nil {
		return nil, err
	}
	reply, err := c.readReply(MaxFrame)
	_, refused := errors.AsType[Refusal](err)
	c.broken = err != nil && !refused
	return reply, err
}

// Send writes a request and does not wait for a reply.
func (c *Conn) Send(timeout time.Duration, op Op, parts ...[]byte) error {
	err := c.tcp.SetDeadline(time.Now().Add(timeout))
	if err == nil {
		err = c.write(op, parts...)
	}
	c.broken = err != nil
	return err
}

func (c *Conn) close() {
	_ = c.tcp.Close()
	c.net.mu.Lock()
	delete(c.net.open, c)
	c.net.mu.Unlock()
}

// gossipConn hands a connection to the gossip library after the handshake.
type gossipConn struct {
	net.Conn
	c *Conn
}

func (g gossipConn) Read(p []byte) (int, error) { return g.c.in.Read(p) }
func (g gossipConn) Close() error               { g.c.close(); return nil }
