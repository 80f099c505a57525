package server

import (
	"bytes"
	"math"
	"strconv"

	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace"
)

// RedisVersion is the release whose behaviour Mayfly follows.
const RedisVersion = "8.0.0"

func connectionCommands() []local {
	const open, anytime = command.Fast | command.NoAuth | command.NoScript, early | unqueued | whileSubscribed
	return []local{
		{"ping", -1, command.Fast, early | eager | whileSubscribed, ping, "Answers PONG, or its argument."},
		{"echo", 2, command.Fast, early | eager, echo, "Answers its argument."},
		{"select", 2, command.Fast, early | eager, selectDB, "Chooses the connection's database."},
		{"hello", -1, open, early | secret, hello, "Chooses the protocol version, and can log in."},
		{"auth", -2, open, early | secret, auth, "Logs in."},
		{"quit", -1, open, anytime, quit, "Closes the connection."},
		{"reset", 1, open, anytime, reset, "Returns the connection to its first state."},
		{"readonly", 1, command.Fast, early, readMode(true), "Reads from this node's copy with no barrier: faster, and possibly stale."},
		{"readwrite", 1, command.Fast, early, readMode(false), "Ends READONLY."},
	}
}

func ping(c *session, args [][]byte) error {
	switch out := c.reply(); {
	case len(args) > 2:
		return resp.Error("ERR wrong number of arguments for 'ping' command")
	case c.subscribed.Load() && !c.RESP3():
		out.Strings("pong", string(bytes.Join(args[1:], nil)))
	case len(args) == 2:
		out.Bulk(args[1])
	default:
		out.Status("PONG")
	}
	return nil
}

func echo(c *session, args [][]byte) error {
	c.reply().Bulk(args[1])
	return nil
}

func parseDB(arg []byte) (int, error) {
	n, err := resp.IntBetween(arg, math.MinInt32, math.MaxInt32)
	if err == nil && (n < 0 || n >= keyspace.Databases) {
		err = resp.ErrBadDB
	}
	return int(n), err
}

func selectDB(c *session, args [][]byte) error {
	db, err := parseDB(args[1])
	if err == nil {
		c.edit(func() { c.db = db })
		c.reply().OK()
	}
	return err
}

func hello(c *session, args [][]byte) error {
	resp3 := c.RESP3()
	if len(args) > 1 {
		version, ok := resp.ParseInt(args[1])
		if !ok {
			return resp.Error("ERR Protocol version is not an integer or out of range")
		} else if version != 2 && version != 3 {
			return resp.Error("NOPROTO unsupported protocol version")
		}
		resp3 = version == 3
	}
	if err := c.helloOptions(args[min(2, len(args)):]); err != nil {
		return err
	}
	c.resp3.Store(resp3)
	protocol := int64(2)
	if resp3 {
		protocol = 3
	}
	writeFields(c.reply(), field{"server", text("redis")}, field{"version", text(RedisVersion)},
		field{"proto", number(protocol)}, field{"id", number(c.id)}, field{"mode", text("standalone")},
		field{"role", text("master")}, field{"modules", list()})
	return nil
}

func (c *session) helloOptions(options [][]byte) error {
	var credentials, name [][]byte
	for len(options) > 0 {
		switch {
		case resp.Is(options[0], "auth") && len(options) > 2:
			credentials, options = options[1:3], options[3:]
		case resp.Is(options[0], "setname") && len(options) > 1:
			name, options = options[1:2], options[2:]
			if !printable(name[0]) {
				return errClientName
			}
		default:
			return resp.Errorf("ERR Syntax error in HELLO option '%s'", options[0])
		}
	}
	if credentials != nil {
		if err := c.logIn(string(credentials[0]), credentials[1]); err != nil {
			return err
		}
	}
	if !c.loggedIn() {
		return resp.Error("NOAUTH HELLO must be called with the client already authenticated, otherwise the " +
			"HELLO <proto> AUTH <user> <pass> option can be used to authenticate the client and select the RESP " +
			"protocol version at the same time")
	}
	if name != nil {
		c.edit(func() { c.name = string(name[0]) })
	}
	return nil
}

func quit(c *session, _ [][]byte) error {
	c.reply().OK()
	c.conn.Stop()
	return nil
}

func reset(c *session, _ [][]byte) error {
	c.detach()
	c.sendAndHold()
	c.endTransaction()
	c.commit()
	c.edit(func() { c.profile = profile{queued: -1, libName: c.libName, libVersion: c.libVersion} })
	c.resp3.Store(false)
	c.muted, c.muteNext, c.muteAll = false, false, false
	c.logOut()
	c.reply().Status("RESET")
	return nil
}

func readMode(readOnly bool) handler {
	return func(c *session, _ [][]byte) error {
		c.edit(func() { c.readOnly = readOnly })
		c.reply().OK()
		return nil
	}
}

func serverTime(c *session, _ [][]byte) error {
	micros := c.srv.Cluster.NowMicros()
	c.reply().Strings(strconv.FormatInt(micros/1e6, 10), strconv.FormatInt(micros%1e6, 10))
	return nil
}
