package e2e

import (
	"fmt"
	"io"
	"net"
	"syscall"
	"testing"
	"time"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

func TestTenThousandConnections(t *testing.T) {
	const connections = 10000
	var files syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files))
	if files.Cur < 2*connections {
		t.Skipf("a process may open only %d files", files.Cur)
	}
	c := startTrio(t, "--maxclients", "10100", "--request-timeout", "30000")
	conns := make([]net.Conn, connections)
	for i := range conns {
		conn, err := net.Dial("tcp", c.follower.Addr)
		must(t, err)
		defer func() { _ = conn.Close() }()
		conns[i] = conn
	}
	for i, conn := range conns {
		must(t, conn.SetDeadline(time.Now().Add(harness.Patience)))
		_, err := fmt.Fprintf(conn, "SET k%d %05d\r\nGET k%d\r\n", i, i, i)
		must(t, err)
	}
	for i, conn := range conns {
		want := fmt.Sprintf("+OK\r\n$5\r\n%05d\r\n", i)
		got := make([]byte, len(want))
		if _, err := io.ReadFull(conn, got); err != nil || string(got) != want {
			t.Fatalf("connection %d got %q, %v", i, got, err)
		}
	}
	if n := infoInt(t, c.follower, "connected_clients"); n < connections {
		t.Errorf("%d clients are connected", n)
	}
}
