package compatibility

import (
	"context"
	"io"
	"log/slog"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/mayfly/mayfly/fsm/fsmtest"
	"github.com/mayfly/mayfly/node"
)

// patience ends a test whose server does not answer.
const patience = 2 * time.Minute

// start runs a cluster of one on the folder until stop is called or the test ends.
func start(t *testing.T, name, dir string) (addr string, stop func()) {
	t.Helper()
	const anyPort = "127.0.0.1:0"
	n, err := node.Start(node.Config{
		ID: name, Dir: dir, Listen: anyPort, HTTPListen: anyPort, PeerListen: anyPort,
		Settings: map[string]string{"request-timeout": "60000"},
		Logger:   slog.New(slog.NewTextHandler(t.Output(), nil)),
	})
	if err != nil {
		t.Fatal(err)
	}
	stop = sync.OnceFunc(func() {
		if err := n.Close(); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(stop)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	if err := n.WaitReady(ctx); err != nil {
		t.Fatal(err)
	}
	return n.Addr(), stop
}

func connect(t *testing.T, addr string) *fsmtest.Session {
	return fsmtest.NewSession(t, 3, func() io.ReadWriter {
		conn, err := net.Dial("tcp", addr)
		must(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		must(t, conn.SetDeadline(time.Now().Add(patience)))
		return conn
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// do runs a command that must succeed.
func do(t *testing.T, s *fsmtest.Session, args ...string) fsmtest.Reply {
	t.Helper()
	reply := s.Do(args...)
	if reply.Kind == '-' {
		t.Fatalf("%q: %v", args, reply)
	}
	return reply
}
