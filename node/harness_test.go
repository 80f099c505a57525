package node_test

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"regexp"
	"testing"
	"time"

	"github.com/mayfly/mayfly/fsm/fsmtest"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/node"
)

// patience bounds every wait, for a machine that is overloaded.
const patience = time.Minute

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("never saw " + what)
		}
	}
}

// start runs a node on free ports until the test ends.
func start(t testing.TB, cfg node.Config) *node.Node {
	t.Helper()
	const free = "127.0.0.1:0"
	cfg.Listen, cfg.HTTPListen, cfg.PeerListen, cfg.SentinelListen = free, free, cmp.Or(cfg.PeerListen, free), free
	cfg.Fsync, cfg.Logger = "never", cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler))
	if cfg.Dir == "" {
		cfg.Dir = t.TempDir()
	}
	n, err := node.Start(cfg)
	must(t, err)
	t.Cleanup(func() { must(t, n.Close()) })
	return n
}

func ready(t testing.TB, n *node.Node) *node.Node {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	must(t, n.WaitReady(ctx))
	return n
}

func startAlone(t testing.TB, settings map[string]string) *node.Node {
	return ready(t, start(t, node.Config{Settings: settings}))
}

func startThree(t testing.TB) []*node.Node { return startThreeLike(t, node.Config{}) }

func startThreeLike(t testing.TB, cfg node.Config) (nodes []*node.Node) {
	settings := map[string]string{"request-timeout": "60000"}
	maps.Copy(settings, cfg.Settings)
	cfg.BootstrapExpect, cfg.Settings = 3, settings
	for i := range 3 {
		cfg.ID = fmt.Sprint("n", i+1)
		n := start(t, cfg)
		nodes, cfg.Join = append(nodes, n), append(cfg.Join, n.PeerAddr())
	}
	for _, n := range nodes {
		ready(t, n)
	}
	return nodes
}

// conn is a client that hides nothing of the protocol.
type conn struct {
	net.Conn
	t  testing.TB
	in *bufio.Reader
}

func dial(t testing.TB, addr string) *conn {
	t.Helper()
	c, err := net.Dial("tcp", addr)
	must(t, err)
	return wrap(t, c)
}

func wrap(t testing.TB, c net.Conn) *conn {
	t.Cleanup(func() { _ = c.Close() })
	must(t, c.SetDeadline(time.Now().Add(patience)))
	return &conn{c, t, bufio.NewReader(c)}
}

// send writes commands, each spelt as an inline one, in one piece.
func (c *conn) send(lines ...string) {
	c.t.Helper()
	var out resp.Writer
	for _, line := range lines {
		words, ok := resp.SplitLine([]byte(line))
		if !ok {
			c.t.Fatalf("unbalanced quotes in %s", line)
		}
		out.Array(len(words))
		for _, word := range words {
			out.Bulk(word)
		}
	}
	_, err := c.Write(out.Buf)
	must(c.t, err)
}

func (c *conn) read() string {
	reply, err := fsmtest.ReadReply(c.in)
	if timeout, ok := err.(net.Error); ok && timeout.Timeout() {
		c.t.Fatal("no reply")
	} else if err != nil {
		return "(closed)"
	}
	return reply.String()
}

func (c *conn) do(line string) string {
	c.t.Helper()
	c.send(line)
	return c.read()
}

// expect checks the whole reply.
func (c *conn) expect(line, want string) {
	c.t.Helper()
	if got := c.do(line); got != want {
		c.t.Fatalf("%.80s: got %.400s, want %.400s", line, got, want)
	}
}

// expectMatch is expect for a reply with parts that vary. The pattern must match all of it.
func (c *conn) expectMatch(line, pattern string) {
	c.t.Helper()
	if got := c.do(line); !regexp.MustCompile("^(?:" + pattern + ")$").MatchString(got) {
		c.t.Fatalf("%.80s: got %.2000s, want a match of %s", line, got, pattern)
	}
}
