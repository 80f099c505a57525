package session_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/acl"
	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/fsmtest"
	"github.com/mayfly/mayfly/fsm/level"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/fsm/setting"
	"github.com/mayfly/mayfly/node/internal/events"
	"github.com/mayfly/mayfly/node/internal/session"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m)
}

// patience bounds every wait, for a machine that is overloaded.
const patience = time.Minute

// backend stands in for the replica. It has no data and no cluster: it notes each
// request, and answers each command with its last argument.
type backend struct {
	settings *setting.Values
	users    *acl.Users
	hubs     *events.Hubs
	// run, if set, takes the place of echo.
	run func(r *session.Request) (session.Result, error)

	mu       sync.Mutex
	requests []string
	log      strings.Builder
}

func (b *backend) NewRunner() session.Runner       { return b }
func (b *backend) Events() *events.Hubs            { return b.hubs }
func (b *backend) Settings() *setting.Values       { return b.settings }
func (b *backend) Users() *acl.Users               { return b.users }
func (*backend) Level() uint32                     { return level.Newest }
func (*backend) BatchBytes() int                   { return 0 }
func (*backend) Full() bool                        { return false }
func (*backend) CaughtUp() bool                    { return true }
func (*backend) AwaitCatchUp(context.Context) bool { return true }
func (*backend) TryBarrier()                       {}

func (b *backend) Run(r *session.Request) (session.Result, error) {
	b.mu.Lock()
	b.requests = append(b.requests, describe(r))
	b.mu.Unlock()
	if b.run != nil {
		return b.run(r)
	}
	return echo(r, len(r.Ops)), nil
}

// describe spells a request as its route and its commands: "log: SET k v, GET k".
func describe(r *session.Request) string {
	route := "barrier"
	if r.Writes || r.ThroughLog {
		route = "log"
	} else if r.Local {
		route = "local"
	}
	var commands []string
	for _, op := range r.Ops {
		commands = append(commands, strings.Trim(fmt.Sprintf("%s", op.Args), "[]"))
	}
	return route + ": " + strings.Join(commands, ", ")
}

// echo answers the first n commands.
func echo(r *session.Request, n int) session.Result {
	if r.Client != nil {
		r.Client.Started()
		for i, op := range r.Ops[:n] {
			r.Client.Replies().Bulk(op.Args[len(op.Args)-1])
			r.Client.Finished(i, fsm.Succeeded)
		}
	}
	return session.Result{Answered: n, Logged: r.Writes || r.ThroughLog}
}

// Write takes the server's log.
func (b *backend) Write(line []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.log.Write(line)
}

func (b *backend) logged() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.log.String()
}

func (b *backend) seen() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.requests)
}

func (b *backend) expectRequests(t *testing.T, want ...string) {
	t.Helper()
	if got := b.seen(); !slices.Equal(got, want) {
		t.Errorf("the backend got %q, want %q", got, want)
	}
}

// site is a server on the backend, which lasts until the test ends.
type site struct {
	*session.Server
	t    *testing.T
	addr string
	stop func()
}

func serve(t *testing.T, b *backend, settings map[string]string, more ...session.Command) *site {
	t.Helper()
	var err error
	b.settings, err = setting.Resolve(settings)
	must(t, err)
	b.users, b.hubs = fsm.New(fsm.Options{}).Users(), events.New()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	s := session.NewServer(b, session.Options{Logger: slog.New(slog.NewTextHandler(b, nil))})
	s.Add(command.Server, more)
	s.Serve([]net.Listener{l})
	stop := sync.OnceFunc(s.Close)
	t.Cleanup(stop)
	return &site{s, t, l.Addr().String(), stop}
}

type client struct {
	net.Conn
	t  *testing.T
	in *bufio.Reader
}

func (s *site) dial() *client {
	s.t.Helper()
	c, err := net.Dial("tcp", s.addr)
	must(s.t, err)
	s.t.Cleanup(func() { _ = c.Close() })
	must(s.t, c.SetDeadline(time.Now().Add(patience)))
	return &client{c, s.t, bufio.NewReader(c)}
}

// send writes commands, with " ; " between them, in one piece.
func (c *client) send(pipeline string) {
	c.t.Helper()
	var out resp.Writer
	for line := range strings.SplitSeq(pipeline, " ; ") {
		out.Strings(strings.Fields(line)...)
	}
	_, err := c.Write(out.Buf)
	must(c.t, err)
}

// receive checks the next replies, each of them whole.
func (c *client) receive(want ...string) {
	c.t.Helper()
	for _, want := range want {
		got := "(closed)"
		reply, err := fsmtest.ReadReply(c.in)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			got = "no reply"
		} else if err == nil {
			got = reply.String()
		}
		if got != want {
			c.t.Fatalf("got %.300s, want %.300s", got, want)
		}
	}
}

func (c *client) skip() {
	c.t.Helper()
	_, err := fsmtest.ReadReply(c.in)
	must(c.t, err)
}

func (c *client) expect(pipeline string, want ...string) {
	c.t.Helper()
	c.send(pipeline)
	c.receive(want...)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("never saw " + what)
		}
	}
}
