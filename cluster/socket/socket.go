// Package socket makes short reads and writes on a TCP connection cheaper. The
// peer port and the Redis front end both use it.
package socket

import (
	"io"
	"net"
	"os"
	"syscall"
)

// Conn reads and writes a plain connection's descriptor, which never blocks.
// One goroutine may read while another writes.
type Conn struct {
	net.Conn
	raw syscall.RawConn
	// The callbacks and their arguments are kept here so that a call allocates nothing.
	readOnce, writeOnce func(fd uintptr) bool
	in, out             []byte
	got, put            int
	readErr             error
}

// New returns nil for a connection that has no descriptor of its own, as under TLS.
func New(conn net.Conn) *Conn {
	direct, ok := conn.(syscall.Conn)
	if !ok {
		return nil
	}
	raw, err := direct.SyscallConn()
	if err != nil {
		return nil
	}
	s := &Conn{Conn: conn, raw: raw}
	s.readOnce = func(fd uintptr) bool {
		for s.readErr = syscall.EINTR; s.readErr == syscall.EINTR; {
			s.got, s.readErr = sysRead(fd, s.in)
		}
		return s.readErr != syscall.EAGAIN
	}
	s.writeOnce = func(fd uintptr) bool {
		if n, err := sysWrite(fd, s.out); err == nil {
			s.put = n
		}
		return true
	}
	return s
}

// Read waits for input, until the connection's deadline.
func (s *Conn) Read(p []byte) (int, error) {
	s.in = p
	err := s.raw.Read(s.readOnce)
	s.in = nil
	switch {
	case err != nil:
		return 0, err
	case s.readErr != nil:
		return 0, os.NewSyscallError("read", s.readErr)
	case s.got == 0 && len(p) > 0:
		return 0, io.EOF
	}
	return s.got, nil
}

// Write waits for room, until the connection's deadline.
func (s *Conn) Write(p []byte) (int, error) {
	n := s.Offer(p)
	if n == len(p) {
		return n, nil
	}
	rest, err := s.Conn.Write(p[n:])
	return n + rest, err
}

// Offer writes what the socket has room for, which after a failure is nothing.
func (s *Conn) Offer(p []byte) int {
	s.out, s.put = p, 0
	_ = s.raw.Write(s.writeOnce) // the caller's next write of the rest meets the error
	s.out = nil
	return s.put
}

// Quiet reports whether the connection is open with nothing to read. If there
// was input, some of it is lost.
func (s *Conn) Quiet() bool {
	var got error
	err := s.raw.Control(func(fd uintptr) { _, got = sysRead(fd, make([]byte, 1)) })
	return err == nil && got == syscall.EAGAIN
}
