package bench

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
	"github.com/mayfly/mayfly/fsm/resp"
)

const (
	mentions    = 300 // of a value of 1 MiB, in one MGET
	floodPings  = 20_000_000
	hogs        = 40
	hogMentions = 30
)

// clientCase is one way for clients to take a server's memory.
type clientCase struct {
	work    string
	flags   []string
	act     func(*run, *harness.Server) error
	ceiling float64 // on the ratio to Redis
}

var clientCases = []clientCase{
	{"MGET of 300 MiB", nil, readLargeReply, 1.2},
	{"The same with an output limit of 16 MiB", []string{"--client-output-buffer-limit", "normal 16mb 0 0"},
		askLargeReply, 2},
	{"PING with no password, never read", nil, floodWithPings, 3},
	{"40 clients leave 30 MiB unread, with maxmemory-clients 100mb", []string{"--maxmemory-clients", "100mb"},
		leaveRepliesUnread, 1.5},
}

func init() {
	s := suite{name: "clients", about: "The peak resident memory of one fresh server, its program included."}
	for _, c := range clientCases {
		ours, theirs := "Mayfly: "+c.work, "Redis: "+c.work
		s.trials = append(s.trials, trial{ours, func(r *run) error {
			n, err := r.lab.StartNode("n1", c.flags...)
			if err != nil {
				return err
			}
			return r.peakMemory(ours, n.Server, c)
		}}, trial{theirs, func(r *run) error {
			server, err := r.lab.StartRedis("redis", c.flags...)
			if err != nil {
				return err
			}
			return r.peakMemory(theirs, server, c)
		}})
		s.rows = append(s.rows, row{c.work, "MiB", ours, theirs, target{atMost: c.ceiling}})
	}
	register(s)
}

func (r *run) peakMemory(figure string, s *harness.Server, c clientCase) error {
	if err := c.act(r, s); err != nil {
		return err
	}
	peak, err := s.PeakMemory()
	r.record(figure, float64(peak)/(1<<20))
	return err
}

// sendMGET stores a value of 1 MiB, and asks for it n times on a new connection.
func (r *run) sendMGET(s *harness.Server, n int) (net.Conn, error) {
	client := s.Client()
	if err := errors.Join(client.Set(r.ctx, "k", strings.Repeat("v", 1<<20), 0).Err(), client.Close()); err != nil {
		return nil, err
	}
	conn, err := dialWithDeadline(s)
	if err != nil {
		return nil, err
	}
	var out resp.Writer
	out.Strings(append([]string{"MGET"}, slices.Repeat([]string{"k"}, n)...)...)
	_, err = conn.Write(out.Buf)
	return conn, err
}

func dialWithDeadline(s *harness.Server) (net.Conn, error) {
	conn, err := net.Dial("tcp", s.Addr)
	if err != nil {
		return nil, err
	}
	return conn, conn.SetDeadline(time.Now().Add(harness.Patience))
}

func readLargeReply(r *run, s *harness.Server) error {
	conn, err := r.sendMGET(s, r.scaled(mentions))
	if err != nil {
		return err
	}
	return errors.Join(skipReplies(bufio.NewReader(conn), 1), conn.Close())
}

// askLargeReply is not scaled, since it must pass the limit.
func askLargeReply(r *run, s *harness.Server) error {
	conn, err := r.sendMGET(s, mentions)
	if err != nil {
		return err
	}
	return errors.Join(s.WaitInfo("client_output_buffer_limit_disconnections", "1"), conn.Close())
}

// floodWithPings ends when it is cut off, or has sent them all.
func floodWithPings(r *run, s *harness.Server) error {
	if err := s.Client().ConfigSet(r.ctx, "requirepass", "secret").Err(); err != nil {
		return err
	}
	conn, err := dialWithDeadline(s)
	if err != nil {
		return err
	}
	const atOnce = 10_000
	pings := []byte(strings.Repeat("PING\r\n", atOnce))
	for sent := 0; err == nil && sent < r.scaled(floodPings); sent += atOnce {
		_, err = conn.Write(pings)
	}
	return conn.Close()
}

func leaveRepliesUnread(r *run, s *harness.Server) error {
	for range r.scaled(hogs) {
		conn, err := r.sendMGET(s, hogMentions)
		if err != nil {
			return err
		}
		defer func() { _ = conn.Close() }()
		// The first byte, or the end of an evicted connection, shows that the reply has been built.
		var timeout net.Error
		if _, err := conn.Read(make([]byte, 1)); errors.As(err, &timeout) && timeout.Timeout() {
			return fmt.Errorf("no reply to MGET: %w", err)
		}
	}
	return nil
}
