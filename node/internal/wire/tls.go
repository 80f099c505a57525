package wire

import (
	"context"
	"crypto/tls"
	"net"
	"time"
)

const (
	// handshakeTimeout ends a connection that never finishes its TLS handshake.
	handshakeTimeout = 10 * time.Second
	// tlsBytes is about what TLS keeps for a connection: a record and its ciphers.
	tlsBytes = 20 << 10
)

// ListenTLS is tls.NewListener, with handshakes that count as their client's
// memory. crypto/tls gathers messages of up to 256 KiB from a peer that has proved nothing.
func ListenTLS(l net.Listener, config *tls.Config) net.Listener {
	return tls.NewListener(countingListener{l}, config)
}

type countingListener struct{ net.Listener }

func (l countingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &countingConn{Conn: conn}, nil
}

// countingConn is the socket under TLS.
type countingConn struct {
	net.Conn
	// account is set during the handshake, by the goroutine that reads.
	account *Account
}

func (c *countingConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	// The buffer that gathers a message grows by doubling.
	if c.account != nil && !c.account.Add(Input, 2*n) {
		return 0, ErrEvicted
	}
	return n, err
}

// bare returns the socket without TLS. Closing that never waits.
func bare(conn net.Conn) net.Conn {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	if counting, ok := conn.(*countingConn); ok {
		conn = counting.Conn
	}
	return conn
}

// handshake reports whether the connection is ready for commands.
func (c *Conn) handshake(timeout time.Duration) bool {
	secure, ok := c.Conn.(*tls.Conn)
	if !ok {
		return true
	}
	c.Memory.Add(Connection, tlsBytes)
	if counting, ok := secure.NetConn().(*countingConn); ok {
		counting.account = c.Memory
		defer func() { counting.account = nil }()
	}
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	return secure.HandshakeContext(ctx) == nil
}
