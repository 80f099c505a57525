package sentinel

import (
	"crypto/sha256"
	"crypto/subtle"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/fsm/setting"
	"github.com/mayfly/mayfly/node/internal/events/pubsub"
	"github.com/mayfly/mayfly/node/internal/redact"
	"github.com/mayfly/mayfly/node/internal/wire"
)

// Sentinel's commands and replies are all small.
const (
	maxCommandBytes  = 64 << 10
	maxOutputBytes   = 1 << 20
	maxSubscriptions = 128
)

type client struct {
	*Server
	conn          *wire.Conn
	out           resp.Writer
	resp3         atomic.Bool
	loggedIn      bool
	subscriptions [2]map[string]struct{} // by pubsub.Kind
}

type handler func(c *client, args [][]byte) error

func (s *Server) open(conn *wire.Conn) (wire.Handler, error) {
	if err := s.CheckProtectedMode(conn.RemoteAddr()); err != nil && s.Password == "" {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.clients >= s.MaxClients {
		return nil, resp.Error("ERR max number of clients reached")
	}
	s.clients++
	c := &client{
		Server: s, conn: conn, out: resp.Writer{Quota: conn.Out}, loggedIn: s.Password == "",
		subscriptions: [2]map[string]struct{}{{}, {}},
	}
	return c, nil
}

func (c *client) Serve() {
	for c.conn.Await() {
		if args := c.conn.Next(); args != nil {
			c.answer(args)
		}
	}
}

func (c *client) answer(args [][]byte) {
	c.conn.Out.Hold()
	row, err := redact.Resolve(&c.table, args)
	switch {
	case err != nil:
	case !c.loggedIn && row.Name != "auth" && row.Name != "hello" && row.Name != "quit":
		err = errNoAuth
	default:
		err = row.Run(c, args)
	}
	if err != nil {
		c.out.Error(err.Error())
	}
	c.conn.Out.SendReplies(&c.out)
}

func (c *client) Limits() wire.Limits {
	return wire.Limits{CommandBytes: maxCommandBytes, BufferBytes: maxCommandBytes, Unauthenticated: !c.loggedIn}
}

func (c *client) OutputLimit() setting.OutputLimit { return setting.OutputLimit{Hard: maxOutputBytes} }

func (c *client) Closed() {
	for kind, names := range c.subscriptions {
		for name := range names {
			c.hub.Unsubscribe(c, pubsub.Kind(kind), name)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.clients--
}

func (c *client) Push(message []byte) { c.conn.Out.Push(message) }

func (c *client) Disconnect(string) { c.conn.Stop() }

func (c *client) RESP3() bool { return c.resp3.Load() }

const errNoAuth resp.Error = "NOAUTH Authentication required."

func (c *client) logIn(password []byte) error {
	want, got := sha256.Sum256([]byte(c.Password)), sha256.Sum256(password)
	if c.Password != "" && subtle.ConstantTimeCompare(want[:], got[:]) != 1 {
		return resp.Error("WRONGPASS invalid username-password pair or user is disabled.")
	}
	c.loggedIn = true
	return nil
}

func auth(c *client, args [][]byte) error {
	if err := c.logIn(args[len(args)-1]); err != nil {
		return err
	}
	return ok(c, nil)
}

func ok(c *client, _ [][]byte) error {
	c.out.OK()
	return nil
}

func quit(c *client, _ [][]byte) error {
	c.conn.Stop()
	return ok(c, nil)
}

func hello(c *client, args [][]byte) error {
	if len(args) > 1 && string(args[1]) != "2" && string(args[1]) != "3" {
		return resp.Error("NOPROTO unsupported protocol version")
	}
	if i := slices.IndexFunc(args, func(arg []byte) bool { return resp.Is(arg, "auth") }); i > 1 && i+2 < len(args) {
		if err := c.logIn(args[i+2]); err != nil {
			return err
		}
	}
	if !c.loggedIn {
		return errNoAuth
	}
	if len(args) > 1 {
		c.out.RESP3 = string(args[1]) == "3"
		c.resp3.Store(c.out.RESP3)
	}
	protocol := 2
	if c.out.RESP3 {
		protocol = 3
	}
	c.out.Map(4)
	for _, word := range []string{"server", "redis", "version", c.RedisVersion, "mode", "sentinel", "proto"} {
		c.out.BulkString(word)
	}
	c.out.Int(protocol)
	return nil
}

func (c *client) subscriptionCount() int {
	return len(c.subscriptions[pubsub.Channel]) + len(c.subscriptions[pubsub.Pattern])
}

func ping(c *client, _ [][]byte) error {
	if c.subscriptionCount() > 0 && !c.RESP3() {
		c.out.Strings("pong", "")
	} else {
		c.out.Status("PONG")
	}
	return nil
}

func subscribe(kind pubsub.Kind, verb string) handler {
	return func(c *client, args [][]byte) error {
		if c.subscriptionCount()+len(args[1:]) > maxSubscriptions {
			return resp.Errorf("ERR a Sentinel client may have at most %d subscriptions", maxSubscriptions)
		}
		c.look() // a change from before the subscription is no news
		for _, name := range args[1:] {
			if _, known := c.subscriptions[kind][string(name)]; !known {
				c.subscriptions[kind][string(name)] = struct{}{}
				c.conn.Memory.Add(wire.State, len(name))
				c.hub.Subscribe(c, kind, string(name))
			}
			pubsub.Confirm(&c.out, verb, name, c.subscriptionCount())
		}
		return nil
	}
}

func unsubscribe(kind pubsub.Kind, verb string) handler {
	return func(c *client, args [][]byte) error {
		for _, name := range pubsub.Leaving(args[1:], maps.Keys(c.subscriptions[kind])) {
			if _, known := c.subscriptions[kind][string(name)]; known {
				delete(c.subscriptions[kind], string(name))
				c.conn.Memory.Add(wire.State, -len(name))
				c.hub.Unsubscribe(c, kind, string(name))
			}
			pubsub.Confirm(&c.out, verb, name, c.subscriptionCount())
		}
		return nil
	}
}
