package console

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"

	"github.com/mayfly/mayfly/fsm/resp"
)

// Of each string in a reply only the start is kept, which is why no client library serves here.
// A reply that has too many parts or bytes even to pass over ends the session.
const (
	keptBytes  = 128 << 10
	replyParts = 100_000
	replyBytes = 64 << 20
	// After a reply has taken up roomyBytes, only shortBytes are kept of each further string.
	roomyBytes = 1 << 20
	shortBytes = 1 << 10
)

var errTooLarge = resp.Error("ERR this part of the value is too large to show: read it with a client")

// Login is who asks, and from where.
type Login struct {
	User, Password string
	From           net.Addr
	// May reports whether the user is allowed a command. Those that a view can do without are not tried in vain,
	// which would fill the ACL log.
	May func(words ...string) bool
}

// Session is one user's connection. An error reply is a resp.Error.
type Session struct {
	login   Login
	conn    net.Conn
	in      *bufio.Reader
	release func() bool
	// parts and bytes measure the reply that is being read.
	parts, bytes int
}

// reply is a string, a number or a list. A null is the empty string.
type reply struct {
	text string
	// size is that of the whole string, of which text may be the start.
	size  int
	items []reply
}

func (r reply) number() int64 {
	n, _ := strconv.ParseInt(r.text, 10, 64) // anything else counts as none
	return n
}

// item is the ith of a list, or empty.
func (r reply) item(i int) reply {
	if i >= len(r.items) {
		return reply{}
	}
	return r.items[i]
}

// field looks in a list of names and values.
func (r reply) field(name string) reply {
	for i := 0; i < len(r.items); i += 2 {
		if r.items[i].text == name {
			return r.item(i + 1)
		}
	}
	return reply{}
}

// Open logs in and selects a database. The session ends with ctx, or with Close.
func (p *Port) Open(ctx context.Context, login Login, db int) (*Session, error) {
	conn, err := p.dial(ctx, login.From)
	if err != nil {
		return nil, err
	}
	s := &Session{login: login, conn: conn, in: bufio.NewReader(conn)}
	s.release = context.AfterFunc(ctx, func() { _ = conn.Close() }) // a pipe's Close cannot fail
	_, err = s.do("HELLO", "2", "AUTH", login.User, login.Password, "SETNAME", "mayfly-dashboard")
	if err == nil && db != 0 {
		_, err = s.do("SELECT", strconv.Itoa(db))
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Close ends the session.
func (s *Session) Close() {
	s.release()
	_ = s.conn.Close() // as above
}

// send does not wait: a pipe has no buffer, and a node that refuses a client writes without reading.
func (s *Session) send(words ...string) {
	var out resp.Writer
	out.Strings(words...)
	go func() { _, _ = s.conn.Write(out.Bytes(0, out.Len())) }() // the read reports a failure
}

func (s *Session) do(words ...string) (reply, error) {
	s.send(words...)
	s.parts, s.bytes = 0, 0
	return s.read()
}

// optional is do for a command whose failure only leaves something out.
func (s *Session) optional(words ...string) (r reply, ok bool) {
	if !s.login.May(words...) {
		return r, false
	}
	r, err := s.do(words...)
	return r, err == nil
}

// header reads a reply's first line. It passes over the empty ones that come while a backup is planned.
func (s *Session) header() (kind byte, text string, err error) {
	for text == "" {
		line, err := s.in.ReadString('\n')
		if err != nil {
			return 0, "", fmt.Errorf("the node has closed the dashboard's connection: %w", err)
		}
		text = strings.TrimRight(line, "\r\n")
	}
	if text[0] == '-' {
		return 0, "", resp.Error(text[1:])
	}
	return text[0], text[1:], nil
}

func (s *Session) read() (r reply, err error) {
	kind, text, err := s.header()
	if err != nil || (kind != '$' && kind != '*') {
		return reply{text: text, size: len(text)}, err
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < 0 {
		return r, err
	}
	if kind == '$' {
		return s.readString(n)
	}
	s.parts += n
	if s.parts > replyParts {
		s.Close()
		return r, errTooLarge
	}
	r.items = make([]reply, n)
	for i := 0; i < n && err == nil; i++ {
		r.items[i], err = s.read()
	}
	return r, err
}

func (s *Session) readString(size int) (reply, error) {
	kept := min(size, keptBytes)
	if s.bytes > roomyBytes {
		kept = min(size, shortBytes)
	}
	s.bytes += size
	if s.bytes > replyBytes {
		s.Close()
		return reply{}, errTooLarge
	}
	text := make([]byte, kept)
	_, err := io.ReadFull(s.in, text)
	_, restErr := s.in.Discard(size - kept + len("\r\n"))
	return reply{text: string(text), size: size}, errors.Join(err, restErr)
}
