//go:build integration

package fsm_test

import (
	"flag"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/mayfly/mayfly/fsm/fsmtest"
)

var record = flag.Bool("record", false, "rewrite the transcripts in testdata/redis with Redis's replies")

// TestRedisTranscripts checks that the recorded transcripts are what Redis says.
func TestRedisTranscripts(t *testing.T) {
	eachTranscript(t, "redis/*.txt", func(t *testing.T, path, text string) {
		got := play(t, text, startRedis(t, 2), startRedis(t, 3))
		if *record && !t.Failed() {
			if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
				t.Fatal(err)
			}
		} else if diff := cmp.Diff(strings.Split(text, "\n"), strings.Split(got, "\n")); diff != "" {
			t.Errorf("%s (-file +Redis):\n%s", path, diff)
		}
	})
}

// redisPlayer plays on a Redis of its own, whose expiry cycle is off so that
// keys go only when they are touched.
type redisPlayer struct {
	t *testing.T
	*fsmtest.Session
}

// launchRedis starts a server, and returns a way to connect to it.
func launchRedis(t testing.TB) (dial func() io.ReadWriter) {
	if _, err := exec.LookPath("redis-server"); err != nil && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	addr := listener.Addr().String()
	_ = listener.Close() // it only found a free port
	_, port, _ := net.SplitHostPort(addr)
	server := exec.Command("redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "",
		"--enable-debug-command", "local")
	server.Dir = t.TempDir()
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = server.Process.Kill()
		_ = server.Wait()
	})
	return func() io.ReadWriter {
		for limit := time.Now().Add(30 * time.Second); ; time.Sleep(10 * time.Millisecond) {
			conn, err := net.Dial("tcp", addr)
			if err == nil {
				t.Cleanup(func() { _ = conn.Close() })
				return conn
			}
			if time.Now().After(limit) {
				t.Fatal(err)
			}
		}
	}
}

func startRedis(t *testing.T, protocol int) redisPlayer {
	p := redisPlayer{t, fsmtest.NewSession(t, protocol, launchRedis(t))}
	p.must("DEBUG", "SET-ACTIVE-EXPIRE", "0")
	return p
}

func (p redisPlayer) must(args ...string) {
	if reply := p.Do(args...); reply.Text != "OK" {
		p.t.Fatalf("%v: %v", args, reply)
	}
}

func (p redisPlayer) do(args []string) (fsmtest.Reply, []string) { return p.Do(args...), p.Events() }

func (p redisPlayer) direct(args []string) []string {
	switch args[0] {
	case "advance":
		span, err := time.ParseDuration(args[1])
		if err != nil {
			p.t.Fatal(err)
		}
		time.Sleep(span)
	case "config":
		p.must("CONFIG", "SET", args[1], args[2])
	case "select":
		p.must(args...)
	case "restart": // must change nothing, so Redis need not
	default:
		p.t.Fatalf("%s cannot be recorded from Redis", args[0])
	}
	return p.Events()
}
