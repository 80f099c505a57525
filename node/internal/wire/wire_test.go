package wire

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/fsm/setting"
)

var testLimits = Limits{CommandBytes: 1 << 20, BufferBytes: 1 << 20}

// mirror sends each command back.
type mirror struct {
	conn *Conn
	out  resp.Writer
}

func (m *mirror) Serve() {
	for m.conn.Await() {
		for args := m.conn.Next(); args != nil; args = m.conn.Next() {
			m.reflect(args)
		}
		m.conn.Out.SendReplies(&m.out)
	}
}

func (m *mirror) reflect(args [][]byte) {
	if string(args[0]) == "panic" {
		panic("a bug")
	}
	m.out.Array(len(args))
	for _, arg := range args {
		m.out.Bulk(arg)
	}
}

func (*mirror) Limits() Limits                   { return testLimits }
func (*mirror) OutputLimit() setting.OutputLimit { return setting.OutputLimit{} }
func (*mirror) Closed()                          {}

func listen(t *testing.T) net.Listener {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func limitedTo(bytes int64) *Memory { return &Memory{Limit: func() int64 { return bytes }} }

func mirrorPort(memory *Memory) Port {
	return Port{
		Traffic: new(Traffic), Memory: memory, Log: slog.New(slog.DiscardHandler),
		Open: func(c *Conn) (Handler, error) { return &mirror{conn: c, out: resp.Writer{Quota: c.Out}}, nil },
	}
}

// serve also checks, when the test ends, that closed connections have given all memory back.
func serve(t *testing.T, l net.Listener, port Port) string {
	s := Serve(l, port)
	t.Cleanup(func() {
		s.Close(time.Minute)
		if used := port.Memory.Used(); used != 0 {
			t.Errorf("%d bytes are still counted", used)
		}
	})
	return l.Addr().String()
}

func serveMirror(t *testing.T) string { return serve(t, listen(t), mirrorPort(limitedTo(0))) }

// exchange writes all the pieces before it reads anything.
func exchange(t *testing.T, addr string, pieces ...[]byte) string {
	t.Helper()
	c, err := net.Dial("tcp", addr)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = c.Close() }()
	_ = c.SetDeadline(time.Now().Add(time.Minute))
	for _, piece := range pieces {
		if _, err := c.Write(piece); err != nil {
			t.Fatal(err)
		}
	}
	_ = c.(*net.TCPConn).CloseWrite()
	got, err := io.ReadAll(c)
	if err != nil {
		t.Fatal(err)
	}
	return string(got)
}

// The pipeline is larger than the sockets' buffers, and is cut at random.
func TestPipelineOfEverySizeComesBackInOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var sent, want resp.Writer
	for i := range 30000 {
		value := strings.Repeat("v", random.IntN(1<<random.IntN(13)))
		if i%1000 == 0 {
			value = strings.Repeat("L", random.IntN(1<<20))
		}
		want.Strings(fmt.Sprint(i), value)
		if i%7 == 1 && i%1000 != 0 {
			sent.Raw(fmt.Appendf(nil, "*0\r\n\r\n*-1\r\n%d\t%q\n", i, value))
		} else {
			sent.Strings(fmt.Sprint(i), value)
		}
	}
	var pieces [][]byte
	for rest := sent.Buf; len(rest) > 0; {
		n := min(len(rest), 1+random.IntN(1<<random.IntN(16)))
		pieces, rest = append(pieces, rest[:n]), rest[n:]
	}
	if got := exchange(t, serveMirror(t), pieces...); got != string(want.Buf) {
		t.Fatalf("got %d bytes back that differ from the %d wanted", len(got), want.Len())
	}
}

func TestBadInputIsAnsweredAfterTheCommandsAheadOfIt(t *testing.T) {
	addr := serveMirror(t)
	for input, cause := range map[string]string{
		"*1\r\n$9223372036854775807\r\n": "invalid bulk length",
		"*1\r\n$-2\r\n":                  "invalid bulk length",
		"*1\r\n$1\r\nabc\r\n":            "invalid bulk length",
		"*9223372036854775807\r\n":       "invalid multibulk length",
		"*01\r\n":                        "invalid multibulk length",
		"*1\r\n:1\r\n":                   "expected '$', got ':'",
		"get \"open\r\n":                 "unbalanced quotes in request",
		strings.Repeat("x", 70000):       "too big inline request",
		"*" + strings.Repeat("1", 70000): "too big mbulk count string",
		"*3\r\n$999999\r\n" + strings.Repeat("x", 999999) + "\r\n$999999\r\n": "invalid bulk length",
	} {
		want := "*1\r\n$1\r\na\r\n-ERR Protocol error: " + cause + "\r\n"
		if got := exchange(t, addr, []byte("*1\r\n$1\r\na\r\n"+input)); got != want {
			t.Errorf("%.30q: got %q, want %q", input, got, want)
		}
	}
}

func TestPanicCostsOnlyItsConnection(t *testing.T) {
	addr := serveMirror(t)
	if got := exchange(t, addr, []byte("panic\r\nnever\r\n")); got != "" {
		t.Errorf("got %q after the panic", got)
	}
	if got := exchange(t, addr, []byte("a\r\n")); got != "*1\r\n$1\r\na\r\n" {
		t.Errorf("the next connection got %q", got)
	}
}

// frames splits input that arrives step bytes at a time.
func frames(input []byte, step int) (commands [][]byte, failed bool) {
	var f framer
	for start, end := 0, 0; ; {
		n, err := f.next(input[start:end], &testLimits)
		switch {
		case n > 0:
			commands, start = append(commands, input[start:start+n]), start+n
		case err != nil || end == len(input):
			return commands, err != nil
		default:
			end = min(end+step, len(input))
		}
	}
}

func FuzzFramer(f *testing.F) {
	for _, seed := range []string{
		"*2\r\n$3\r\nGET\r\n$0\r\n\r\n", "*0\r\n*-1\r\nPING 'a b' \"\\x41\"\n", "*1\r\n$-2\r\n", "*1\r\n$1\rxa\r\n",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		whole, failed := frames(input, len(input))
		dripped, drippedFailed := frames(input, 1)
		if failed != drippedFailed || !slices.EqualFunc(whole, dripped, bytes.Equal) {
			t.Fatalf("%q at once, %q byte by byte", whole, dripped)
		}
		for _, command := range whole {
			args, _ := split(command)
			var again resp.Writer
			again.Array(len(args))
			for _, arg := range args {
				again.Bulk(arg)
			}
			if command[0] == '*' && len(args) > 0 && !bytes.Equal(again.Buf, command) {
				t.Fatalf("%q was read as %q", command, args)
			}
		}
	})
}

// hoarder answers nothing until its client has sent everything.
type hoarder struct{ mirror }

func (h *hoarder) Serve() {
	var kept [][][]byte
	for h.conn.Await() {
		if args := h.conn.Next(); args != nil {
			kept = append(kept, args)
			_ = append(args, []byte("spare")) // must not reach the next command
		}
	}
	for _, args := range kept {
		h.reflect(args)
	}
	h.conn.Out.SendReplies(&h.out)
}

func TestCommandsThatShareABlockCanBeKept(t *testing.T) {
	port := mirrorPort(limitedTo(0))
	port.Open = func(c *Conn) (Handler, error) { return &hoarder{mirror{conn: c}}, nil }
	var sent resp.Writer
	for i := range 3000 {
		args := make([]string, 1+i%43) // the most that fit in a shared command, and one more
		args[0] = strings.Repeat(string(rune('a'+i%26)), i%7)
		sent.Strings(args...)
	}
	if got := exchange(t, serve(t, listen(t), port), sent.Buf); got != string(sent.Buf) {
		t.Error("the commands changed while they were kept")
	}
}
