package e2e

import (
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

// malformed holds inputs with the protocol error that Redis 8.0 gives each.
var malformed = map[string]struct{ input, reply string }{
	"count is no number":   {"*x\r\n", "invalid multibulk length"},
	"count is too large":   {"*9999999999\r\n", "invalid multibulk length"},
	"length is negative":   {"*1\r\n$-5\r\n", "invalid bulk length"},
	"length overflows":     {"*1\r\n$9223372036854775807\r\n", "invalid bulk length"},
	"length is too large":  {"*1\r\n$1073741824\r\n", "invalid bulk length"},
	"argument is not bulk": {"*1\r\n:1\r\n", "expected '$', got ':'"},
	"quote is left open":   {"SET a \"b\r\n", "unbalanced quotes in request"},
	"inline line too long": {strings.Repeat("a", 64<<10+1), "too big inline request"},
}

// refuses checks that a server answers a good command sent ahead of the input,
// gives the protocol error and closes the connection.
func refuses(t *testing.T, s *harness.Server, input, reply string) {
	t.Helper()
	conn, err := net.Dial("tcp", s.Addr)
	must(t, err)
	defer func() { _ = conn.Close() }()
	must(t, conn.SetDeadline(time.Now().Add(harness.Patience)))
	_, err = io.WriteString(conn, "PING\r\n"+input)
	must(t, err)
	got, err := io.ReadAll(conn)
	if want := "+PONG\r\n-ERR Protocol error: " + reply + "\r\n"; string(got) != want || err != nil {
		t.Errorf("got %q, %v; want %q and the end of the connection", got, err, want)
	}
}

func TestMalformedInputCostsOnlyItsConnection(t *testing.T) {
	n, err := newLab(t).StartNode("n1")
	must(t, err)
	bystander := n.Client().Conn()
	var count int64
	for name, c := range malformed {
		count++
		must(t, is(bystander.Incr(t.Context(), "n"), count))
		t.Run(name, func(t *testing.T) { refuses(t, n.Server, c.input, c.reply) })
	}
	must(t, is(bystander.Incr(t.Context(), "n"), count+1))
}

func TestCommandSizeLimit(t *testing.T) {
	for name, c := range map[string]struct {
		flags        []string
		fits, excess int
	}{
		"default": {nil, 8 << 20, 64<<20 + 1},
		"set":     {[]string{"--proto-max-bulk-len", "1mb"}, 1<<20 - 100, 1<<20 + 1},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := startTrio(t, c.flags...)
			// The refusal must come from the header alone.
			refuses(t, cluster.follower.Server, fmt.Sprintf("*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$%d\r\n", c.excess),
				"invalid bulk length")

			value := strings.Repeat("v", c.fits)
			must(t, cluster.follower.Client().Set(t.Context(), "k", value, 0).Err())
			must(t, is(cluster.other.Client().Get(t.Context(), "k"), value))
		})
	}
}
