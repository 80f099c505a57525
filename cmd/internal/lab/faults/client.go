package faults

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/redcon"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

// replyTimeout is above a node's request timeout plus the longest blocking pop.
const replyTimeout = 4 * time.Second

type command []string

// A conn is a bare connection. A client library would hide what the checks
// need to know: whether a command was sent, and which reply answered it.
type conn struct {
	net.Conn
	patience time.Duration
	unread   []byte
}

type reply struct {
	outcome outcome
	values  []string
}

func dial(m Member) (*conn, error) {
	c, err := m.Dial()
	return &conn{Conn: c, patience: replyTimeout}, err
}

// exchange sends a pipeline and returns a reply for each command.
func (c *conn) exchange(commands ...command) []reply {
	var request []byte
	for _, args := range commands {
		request = redcon.AppendArray(request, len(args))
		for _, arg := range args {
			request = redcon.AppendBulkString(request, arg)
		}
	}
	err := c.SetDeadline(time.Now().Add(c.patience))
	if err == nil {
		_, err = c.Write(request)
	}
	var replies []reply
	for len(replies) < len(commands) {
		switch size, r := redcon.ReadNextRESP(c.unread); {
		case size > 0 && r.Type == redcon.Error:
			replies, c.unread = append(replies, reply{outcomeOfError(r.String()), flatten(nil, r)}), c.unread[size:]
		case size > 0:
			replies, c.unread = append(replies, reply{acked, flatten(nil, r)}), c.unread[size:]
		case err != nil:
			replies = append(replies, reply{unanswered, []string{err.Error()}})
		default:
			c.unread = slices.Grow(c.unread, max(len(c.unread), 256))
			size, err = c.Read(c.unread[len(c.unread):cap(c.unread)])
			c.unread = c.unread[:len(c.unread)+size]
		}
	}
	return replies
}

func flatten(values []string, r redcon.RESP) []string {
	if r.Type != redcon.Array {
		return append(values, r.String())
	}
	r.ForEach(func(element redcon.RESP) bool {
		values = flatten(values, element)
		return true
	})
	return values
}

func (n *node) ask(args ...string) (string, error) { return Ask(n, args...) }

// Ask runs one command, with a plain reply, outside the history.
func Ask(m Member, args ...string) (string, error) {
	c, err := dial(m)
	if err != nil {
		return "", err
	}
	defer func() { _ = c.Close() }()
	r := c.exchange(args)[0]
	if r.outcome != acked {
		return "", fmt.Errorf("%s on %s: %s", args[0], m.Life(), r.values[0])
	}
	return r.values[0], nil
}

// A client sends one workload's requests, one at a time, and records them. It
// moves between the members at random, and sends a request twice only inside ONCE.
type client struct {
	id       int
	workload string
	round    *Round
	rng      *rand.Rand
	// prefix keeps a round's keys from a late write of the round before.
	prefix string

	conn   *conn // nil if there is none
	member string
	tokens int
	ops    []op
}

func (c *client) connect(m Member) bool {
	c.disconnect()
	conn, err := dial(m)
	if err == nil {
		c.conn, c.member = conn, m.Life()
	}
	return err == nil
}

func (c *client) disconnect() {
	if c.conn != nil {
		_ = c.conn.Close()
		c.conn = nil
	}
}

// roam reports whether the client has a connection for its next request.
func (c *client) roam() bool {
	if c.conn != nil && c.rng.IntN(16) > 0 {
		return true
	}
	members := c.round.Members()
	return c.connect(members[c.rng.IntN(len(members))])
}

func (c *client) key(name string) string { return c.prefix + name }

// tag begins the keys that must be in one slot, which is that of the key with the name.
func (c *client) tag(name string) string { return "{" + c.key(name) + "}" }

func (c *client) token() string {
	c.tokens++
	return fmt.Sprintf("%d.%d;", c.id, c.tokens)
}

// send runs a pipeline without recording it.
func (c *client) send(commands ...command) []reply {
	replies := c.conn.exchange(commands...)
	if replies[len(replies)-1].outcome == unanswered {
		c.disconnect()
	}
	return replies
}

// do runs a pipeline and records its last reply as the result of o.
func (c *client) do(o op, commands ...command) op {
	o.Call = now()
	replies := c.send(commands...)
	return c.record(o, replies[len(replies)-1])
}

func (c *client) record(o op, r reply) op {
	o.Workload, o.Client, o.Member = c.workload, c.id, c.member
	o.Return, o.Outcome, o.Reply = now(), r.outcome, r.values
	if c.round.MayBeFull && o.Outcome == unexpected && strings.Contains(o.text(), "OOM ") {
		o.Outcome = refused
	}
	c.ops = append(c.ops, o)
	if c.round.Observe != nil {
		c.round.Observe(o.String())
	}
	return o
}

// transact runs the commands between MULTI and EXEC. It waits for MULTI's
// reply, because commands behind a refused MULTI would run one by one.
func (c *client) transact(o op, commands ...command) {
	o.Call = now()
	if r := c.send(command{"MULTI"})[0]; r.outcome != acked {
		c.abandon(o, r)
		return
	}
	c.do(o, append(commands, command{"EXEC"})...)
}

// abandon records a request whose preparation failed, so that it was never sent.
func (c *client) abandon(o op, r reply) {
	if r.outcome != unexpected {
		r.outcome = refused
	}
	c.record(o, r)
	c.disconnect()
}

// insist repeats a command, which must be safe to repeat, until it is acknowledged.
// It keeps to one node, so that no earlier attempt can land after the last.
func (c *client) insist(args ...string) (values []string, err error) {
	err = harness.Poll(func() error {
		if c.conn == nil && !c.connect(c.round.Members()[0]) {
			return errors.New("cannot connect")
		}
		r := c.send(args)[0]
		values = r.values
		if r.outcome != acked {
			return fmt.Errorf("%s: %s", args[0], values[0])
		}
		return nil
	})
	return values, err
}

// readFinal records the workload's final read.
func (c *client) readFinal(args ...string) error {
	o := op{Kind: opFinal, Call: now()}
	values, err := c.insist(args...)
	if err == nil {
		c.record(o, reply{acked, values})
	}
	return err
}

func (m micros) millis() string { return strconv.FormatInt(int64(m/millisecond), 10) }
