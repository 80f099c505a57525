package mirror

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"sort"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/tidwall/redcon"

	"github.com/mayfly/mayfly/keyspace"
)

const dialPatience = 3 * time.Second

// link is one connection. A client library would replace it unseen, and the mirror must know: the
// server at the other end may have restarted, and lost what it was sent.
type link struct {
	conn net.Conn
	in   parser
	// patience is how long the server may stay silent, or read nothing.
	patience time.Duration
}

func dial(server *redis.Options) (*link, error) {
	options := *server
	options.DialTimeout = cmp.Or(options.DialTimeout, dialPatience)
	conn, err := redis.NewDialer(&options)(context.Background(), cmp.Or(options.Network, "tcp"), options.Addr)
	if err != nil {
		return nil, err
	}
	l := &link{conn: conn, patience: dialPatience}
	l.in.Reader = bufio.NewReaderSize(l, 64<<10)
	switch {
	case options.Username != "":
		_, err = l.call("auth", options.Username, options.Password)
	case options.Password != "":
		_, err = l.call("auth", options.Password)
	}
	if err != nil {
		l.close()
		return nil, err
	}
	return l, nil
}

func (l *link) close() { _ = l.conn.Close() } // what it may have lost is sent again

func (l *link) Read(p []byte) (int, error) {
	if err := l.conn.SetReadDeadline(time.Now().Add(l.patience)); err != nil {
		return 0, err
	}
	n, err := l.conn.Read(p)
	if err == io.EOF {
		err = errors.New("it closed the connection")
	}
	return n, err
}

// write gives each part of a large request its own time, since the way may be slow.
func (l *link) write(p []byte) error {
	for part := range slices.Chunk(p, 256<<10) {
		if err := l.conn.SetWriteDeadline(time.Now().Add(l.patience)); err != nil {
			return err
		}
		if _, err := l.conn.Write(part); err != nil {
			return err
		}
	}
	return nil
}

func appendCommand(dst []byte, args ...string) []byte {
	dst = redcon.AppendArray(dst, len(args))
	for _, arg := range args {
		dst = redcon.AppendBulkString(dst, arg)
	}
	return dst
}

func (l *link) call(args ...string) (reply, error) {
	if err := l.write(appendCommand(nil, args...)); err != nil {
		return reply{}, err
	}
	return l.read()
}

// read returns an error reply as a refusal, unless it is inside an array.
func (l *link) read() (reply, error) {
	r, err := l.in.reply(0)
	if err == nil && r.refused {
		err = refusal(r.text)
	}
	return r, err
}

// info returns the fields of INFO.
func (l *link) info() (map[string]string, error) {
	r, err := l.call("info")
	fields := map[string]string{}
	for line := range strings.Lines(string(r.text)) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), ":")
		fields[name] = value
	}
	return fields, err
}

func (l *link) use(db int) error {
	_, err := l.call("select", strconv.Itoa(db))
	return err
}

// countDatabases finds by bisection how many databases SELECT accepts, up to the most that Mayfly can have.
func (l *link) countDatabases() (count int, err error) {
	count = sort.Search(keyspace.MaxDatabases, func(db int) bool {
		refusal := l.use(db)
		if refusal != nil && !strings.Contains(refusal.Error(), "out of range") {
			err = cmp.Or(err, refusal)
		}
		return refusal != nil
	})
	return count, err
}

// scan returns some of a database's keys, and the next cursor.
func (l *link) scan(db int, cursor string) (keys []reply, next string, err error) {
	if err := l.use(db); err != nil {
		return nil, "", err
	}
	r, err := l.call("scan", cursor, "count", strconv.Itoa(scanKeys))
	if err == nil && len(r.items) != 2 {
		err = errors.New("its reply to SCAN is malformed")
	}
	if err != nil {
		return nil, "", err
	}
	return r.items[1].items, string(r.items[0].text), nil
}
