package session

import (
	"bytes"
	"math"

	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/level"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/node/internal/redact"
	"github.com/mayfly/mayfly/node/internal/session/reply"
)

// RedisVersion is the release whose behaviour Mayfly follows.
const RedisVersion = "8.0.0"

func connectionCommands() []Command {
	const open, anytime = command.Fast | command.NoAuth | command.NoScript, Early | unqueued | whileSubscribed
	return []Command{
		{Name: "ping", Arity: -1, Flags: command.Fast, Traits: Early | eager | whileSubscribed, Run: ping,
			Summary: "Answers PONG, or its argument."},
		{Name: "echo", Arity: 2, Flags: command.Fast, Traits: Early | eager, Run: echo,
			Summary: "Answers its argument."},
		{Name: "select", Arity: 2, Flags: command.Fast, Traits: Early | eager, Run: selectDB,
			Summary: "Chooses the connection's database."},
		{Name: "hello", Arity: -1, Flags: open, Traits: Early | Secret, Run: hello,
			Summary: "Chooses the protocol version, and can log in."},
		{Name: "auth", Arity: -2, Flags: open, Traits: Early | Secret, Run: auth,
			Summary: "Logs in."},
		{Name: "quit", Arity: -1, Flags: open, Traits: anytime, Run: quit,
			Summary: "Closes the connection."},
		{Name: "reset", Arity: 1, Flags: open, Traits: anytime, Run: reset,
			Summary: "Returns the connection to its first state."},
		{Name: "readonly", Arity: 1, Flags: command.Fast, Traits: Early, Run: readMode(true),
			Summary: "Reads from this node's copy with no barrier: faster, and possibly stale."},
		{Name: "readwrite", Arity: 1, Flags: command.Fast, Traits: Early, Run: readMode(false),
			Summary: "Ends READONLY."},
	}
}

func ping(c *Session, args [][]byte) error {
	switch out := c.Reply(); {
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

func echo(c *Session, args [][]byte) error {
	c.Reply().Bulk(args[1])
	return nil
}

func (c *Session) parseDB(arg []byte) (int, error) {
	n, err := resp.IntBetween(arg, math.MinInt32, math.MaxInt32)
	databases := c.srv.backend.Settings().Databases
	if n >= keyspace.Databases && c.srv.backend.Level() < level.Two {
		databases = keyspace.Databases // an old build would stop at an entry for a later one
	}
	if err == nil && n != 0 && c.clusterPort {
		err = errOtherDatabase
	} else if err == nil && (n < 0 || n >= int64(databases)) {
		err = resp.ErrBadDB
	}
	return int(n), err
}

func selectDB(c *Session, args [][]byte) error {
	db, err := c.parseDB(args[1])
	if err == nil {
		c.edit(func() { c.db = db })
		c.Reply().OK()
	}
	return err
}

func hello(c *Session, args [][]byte) error {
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
	role := "master"
	if _, _, isReplica := c.ClusterPrimary(); isReplica || c.replicaPort {
		role = "replica"
	}
	reply.WriteMap(c.Reply(),
		reply.Field("server", reply.Text("redis")),
		reply.Field("version", reply.Text(RedisVersion)),
		reply.Field("proto", reply.Number(protocol)),
		reply.Field("id", reply.Number(c.id)),
		reply.Field("mode", reply.Text(c.Mode())),
		reply.Field("role", reply.Text(role)),
		reply.Field("modules", reply.List()))
	return nil
}

func (c *Session) helloOptions(options [][]byte) error {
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
		case credentials != nil: // it may be the rest of a password with a space in it
			return resp.Errorf("ERR Syntax error in HELLO option '%s'", redact.Mark)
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
		c.setName(&c.name, name[0])
	}
	return nil
}

func quit(c *Session, _ [][]byte) error {
	c.Reply().OK()
	c.conn.Stop()
	return nil
}

func reset(c *Session, _ [][]byte) error {
	c.Detach()
	c.sendAndHold()
	c.endTransaction()
	c.runBatch()
	c.setName(&c.name, nil)
	c.conn.Memory.NoEvict.Store(false)
	c.edit(func() { c.profile = profile{queued: -1, libName: c.libName, libVersion: c.libVersion} })
	c.resp3.Store(false)
	c.muted = c.muted && !c.muteAll // CLIENT REPLY SKIP covers even this command
	c.muteNext, c.muteAll = false, false
	c.logOut()
	c.Reply().Status("RESET")
	return nil
}

func readMode(readOnly bool) Handler {
	return func(c *Session, _ [][]byte) error {
		c.edit(func() { c.readOnly = readOnly })
		c.Reply().OK()
		return nil
	}
}
