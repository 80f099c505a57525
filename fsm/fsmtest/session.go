package fsmtest

import (
	"bufio"
	"fmt"
	"io"
	"strconv"
	"testing"

	"github.com/mayfly/mayfly/fsm/resp"
)

// Session is a client of a running server that also hears all that the server
// publishes. A failure of the connection ends the test.
type Session struct {
	commands, listener, marker conn
}

// markerChannel carries the message that ends a call of Events.
const markerChannel = "end-of-events"

// NewSession makes its connections with dial. Its commands use the protocol, 2 or 3.
func NewSession(t testing.TB, protocol int, dial func() io.ReadWriter) *Session {
	t.Helper()
	open := func(first ...string) conn {
		rw := dial()
		c := conn{t, rw, bufio.NewReader(rw)}
		if reply := c.do(first); reply.Kind == '-' {
			t.Fatalf("%v: %v", first, reply)
		}
		return c
	}
	return &Session{open("HELLO", strconv.Itoa(protocol)), open("PSUBSCRIBE", "*"), open("PING")}
}

// Do runs a command.
func (s *Session) Do(args ...string) Reply { return s.commands.do(args) }

// Events returns what has been published since the last call, in Event's form.
func (s *Session) Events() []string {
	if reply := s.marker.do([]string{"PUBLISH", markerChannel, ""}); reply.Kind != ':' {
		s.marker.t.Fatalf("PUBLISH: %v", reply)
	}
	var events []string
	for {
		message := s.listener.read().Items
		if message[2].Text == markerChannel {
			return events
		}
		events = append(events, Event(message[2].Text, message[3].Text))
	}
}

// Event shows a published message on one line.
func Event(channel, message string) string { return fmt.Sprintf("%+q %+q", channel, message) }

type conn struct {
	t testing.TB
	w io.Writer
	r *bufio.Reader
}

func (c conn) do(args []string) Reply {
	var request resp.Writer
	request.Strings(args...)
	if _, err := c.w.Write(request.Buf); err != nil {
		c.t.Fatalf("send %.80q: %v", args, err)
	}
	return c.read()
}

func (c conn) read() Reply {
	reply, err := ReadReply(c.r)
	if err != nil {
		c.t.Fatalf("read a reply: %v", err)
	}
	return reply
}
