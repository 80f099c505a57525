package manual

import (
	"context"
	"io"
	"log/slog"
	"net"
	"testing"
	"time"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
	"github.com/mayfly/mayfly/fsm/fsmtest"
	"github.com/mayfly/mayfly/node"
)

// startNode runs a cluster of one, which the generators ask about itself.
func startNode(t *testing.T) *node.Node {
	anyPort := harness.Loopback(0)
	n, err := node.Start(node.Config{
		Dir: t.TempDir(), Listen: anyPort, HTTPListen: anyPort, PeerListen: anyPort,
		Backups:  node.Backups{Dir: t.TempDir()}, // it has metrics of its own
		Settings: map[string]string{"request-timeout": "60000"},
		Logger:   slog.New(slog.NewTextHandler(t.Output(), nil)),
	})
	must(t, err)
	t.Cleanup(func() { must(t, n.Close()) })
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	must(t, n.WaitReady(ctx))
	return n
}

// connect returns a function that runs a command, which must succeed, in RESP3.
func connect(t *testing.T, addr string) func(args ...string) fsmtest.Reply {
	session := fsmtest.NewSession(t, 3, func() io.ReadWriter {
		conn, err := net.Dial("tcp", addr)
		must(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		must(t, conn.SetDeadline(time.Now().Add(harness.Patience)))
		return conn
	})
	return func(args ...string) fsmtest.Reply {
		reply := session.Do(args...)
		if reply.Kind == '-' {
			t.Fatalf("%q: %v", args, reply)
		}
		return reply
	}
}
