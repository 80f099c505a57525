package wire

import (
	"crypto/tls"
	"errors"
	"net"
	"sync"
	"syscall"
	"time"
)

const (
	// firstByteTimeout is how long a connection may be silent before it is taken for a plain one.
	// A TLS client speaks at once, where a pool may open a plain connection ahead of need.
	firstByteTimeout = time.Second
	// maxUndecided bounds the connections that wait for their first byte, since no other limit counts them yet.
	maxUndecided = SpareSockets * 4
	// tlsHandshakeByte begins every TLS connection, and neither a command nor an HTTP request.
	tlsHandshakeByte = 0x16
)

// ListenEither is ListenTLS for a port that also takes plain connections.
func ListenEither(l net.Listener, config *tls.Config) net.Listener {
	e := &eitherListener{Listener: l, config: config, decided: make(chan accepted), closed: make(chan struct{})}
	e.stop = sync.OnceFunc(func() { close(e.closed) })
	go e.run()
	return e
}

type accepted struct {
	conn net.Conn
	err  error
}

type eitherListener struct {
	net.Listener
	config  *tls.Config
	decided chan accepted
	closed  chan struct{}
	stop    func()
}

func (e *eitherListener) run() {
	undecided := make(chan struct{}, maxUndecided)
	for {
		select {
		case undecided <- struct{}{}:
		case <-e.closed:
			return
		}
		conn, err := e.Listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			e.deliver(accepted{err: err}) // the caller's pause holds this loop up too
			<-undecided
			continue
		}
		go func() {
			if beginsTLS(conn) {
				conn = tls.Server(&countingConn{Conn: conn}, e.config)
			}
			e.deliver(accepted{conn: conn})
			<-undecided
		}()
	}
}

func (e *eitherListener) deliver(a accepted) {
	select {
	case e.decided <- a:
	case <-e.closed:
		if a.conn != nil {
			_ = a.conn.Close() // nobody is left to tell
		}
	}
}

// beginsTLS leaves the first byte in the socket, so that a plain connection needs no wrapper.
func beginsTLS(conn net.Conn) bool {
	socket, ok := conn.(syscall.Conn)
	if !ok {
		return true // a simulated network
	}
	raw, err := socket.SyscallConn()
	if err != nil || conn.SetReadDeadline(time.Now().Add(firstByteTimeout)) != nil {
		return false
	}
	var first [1]byte
	// Whatever fails here fails again for the connection's server.
	_ = raw.Read(func(fd uintptr) bool {
		_, _, err := syscall.Recvfrom(int(fd), first[:], syscall.MSG_PEEK)
		return err != syscall.EAGAIN && err != syscall.EINTR
	})
	_ = conn.SetReadDeadline(time.Time{})
	return first[0] == tlsHandshakeByte
}

func (e *eitherListener) Accept() (net.Conn, error) {
	select {
	case a := <-e.decided:
		return a.conn, a.err
	case <-e.closed:
		return nil, net.ErrClosed
	}
}

func (e *eitherListener) Close() error {
	e.stop()
	return e.Listener.Close()
}
