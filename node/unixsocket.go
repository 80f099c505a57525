package node

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"syscall"
)

// noTCP is the Listen of a node whose clients all come through its Unix socket.
const noTCP = "none"

// listenUnix opens a Unix socket. It never has TLS: the file's mode says who may connect.
func listenUnix(path string, mode fs.FileMode) (net.Listener, error) {
	removeStaleSocket(path)
	l, err := net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: path})
	if err != nil {
		return nil, fmt.Errorf("cannot listen for clients: %w", err)
	}
	if mode != 0 {
		if err := os.Chmod(path, mode); err != nil {
			return nil, errors.Join(err, l.Close())
		}
	}
	return unixListener{l}, nil
}

// removeStaleSocket clears what a killed process left. It spares a socket in use, and any other file.
func removeStaleSocket(path string) {
	info, err := os.Lstat(path)
	if err != nil || info.Mode().Type() != fs.ModeSocket {
		return
	}
	conn, err := net.Dial("unix", path)
	if err == nil {
		_ = conn.Close() // nothing was sent
	} else if errors.Is(err, syscall.ECONNREFUSED) {
		_ = os.Remove(path) // if it stays, listening fails and says why
	}
}

// unixListener gives both ends of a connection the address that Redis shows: the path, with port 0.
type unixListener struct{ *net.UnixListener }

func (l unixListener) Accept() (net.Conn, error) {
	conn, err := l.AcceptUnix()
	if err != nil {
		return nil, err
	}
	return unixConn{conn, &net.UnixAddr{Net: "unix", Name: l.Addr().String() + ":0"}}, nil
}

type unixConn struct {
	*net.UnixConn
	addr net.Addr
}

func (c unixConn) LocalAddr() net.Addr  { return c.addr }
func (c unixConn) RemoteAddr() net.Addr { return c.addr }
