package importer

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/tidwall/redcon"
)

// link is a connection that carries an RDB file, which no client library can read.
type link struct {
	conn net.Conn
	in   *bufio.Reader
}

// linkError is a failure of the way to a server, which another attempt may get past.
type linkError struct{ error }

func (e linkError) Unwrap() error { return e.error }

// refusal is a server's error reply.
type refusal string

func (r refusal) Error() string { return string(r) }

// RedisError makes it a redis.Error.
func (refusal) RedisError() {}

func dial(ctx context.Context, server *redis.Options) (*link, error) {
	options := *server
	options.DialTimeout = cmp.Or(options.DialTimeout, 5*time.Second)
	conn, err := redis.NewDialer(&options)(ctx, cmp.Or(options.Network, "tcp"), options.Addr)
	if err != nil {
		return nil, linkError{err}
	}
	l := &link{conn: conn}
	l.in = bufio.NewReaderSize(l, readBufferBytes)
	switch {
	case options.Username != "":
		_, err = l.call("AUTH", options.Username, options.Password)
	case options.Password != "":
		_, err = l.call("AUTH", options.Password)
	}
	if err != nil {
		l.close()
		return nil, err
	}
	return l, nil
}

func (l *link) close() { _ = l.conn.Close() } // nothing written matters any more

// Read gives up on a silent server. A live one sends something every few seconds.
func (l *link) Read(p []byte) (n int, err error) {
	err = l.conn.SetReadDeadline(time.Now().Add(patience))
	if err == nil {
		n, err = l.conn.Read(p)
	}
	if err == io.EOF {
		err = fmt.Errorf("%s closed the connection", l.conn.RemoteAddr())
	}
	if err != nil {
		return n, linkError{err}
	}
	return n, nil
}

func (l *link) write(p []byte) (err error) {
	err = l.conn.SetWriteDeadline(time.Now().Add(patience))
	if err == nil {
		_, err = l.conn.Write(p)
	}
	if err != nil {
		return linkError{err}
	}
	return nil
}

func (l *link) send(args ...string) error {
	request := redcon.AppendArray(nil, len(args))
	for _, arg := range args {
		request = redcon.AppendBulkString(request, arg)
	}
	return l.write(request)
}

// call returns the first line of a command's reply.
func (l *link) call(args ...string) (string, error) {
	if err := l.send(args...); err != nil {
		return "", err
	}
	return l.line()
}

// line passes over the empty lines by which a busy server shows that it is alive.
func (l *link) line() (string, error) {
	for {
		raw, err := l.in.ReadSlice('\n')
		if err != nil {
			return "", err
		}
		line := strings.TrimRight(string(raw), "\r\n")
		if message, refused := strings.CutPrefix(line, "-"); refused {
			return "", linkError{refusal(message)}
		} else if line != "" {
			return line, nil
		}
	}
}

func bulkLength(line string) (int64, error) {
	digits, isBulk := strings.CutPrefix(line, "$")
	n, err := strconv.ParseInt(digits, 10, 64)
	if !isBulk || err != nil || n < 0 {
		return 0, fmt.Errorf("the server sent %.80q in place of an RDB file", line)
	}
	return n, nil
}
