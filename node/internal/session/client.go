package session

import (
	"bytes"
	"slices"

	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/node/internal/session/reply"
)

func clientCommands() []Command {
	const own, admin = command.NoScript, command.NoScript | command.Admin
	return []Command{
		{Name: "client|id", Arity: 2, Flags: own, Traits: Early | eager, Run: clientID,
			Summary: "Returns the connection's number."},
		{Name: "client|getname", Arity: 2, Flags: own, Traits: Early | eager, Run: clientGetName,
			Summary: "Returns the connection's name."},
		{Name: "client|setname", Arity: 3, Flags: own, Traits: Early | eager, Run: clientSetName,
			Summary: "Names the connection."},
		{Name: "client|setinfo", Arity: 4, Flags: own, Traits: Early | eager, Run: clientSetInfo,
			Summary: "Records the client library's name or version."},
		{Name: "client|info", Arity: 2, Flags: own, Traits: Early, Run: clientInfo,
			Summary: "Describes the connection."},
		{Name: "client|list", Arity: -2, Flags: admin, Traits: Early, Run: clientList,
			Summary: "Describes the connections."},
		{Name: "client|kill", Arity: -3, Flags: admin, Traits: Early, Run: clientKill,
			Summary: "Closes connections."},
		{Name: "client|reply", Arity: 3, Flags: own, Traits: Early | eager, Run: clientReply,
			Summary: "Turns replies off or on, or skips the next."},
		{Name: "client|no-evict", Arity: 3, Flags: admin, Traits: Early | eager,
			Run:     clientSwitch(func(c *Session, on bool) { c.conn.Memory.NoEvict.Store(on) }),
			Summary: "Keeps the connection from being evicted at maxmemory-clients."},
		{Name: "client|no-touch", Arity: 3, Flags: own, Traits: Early | eager,
			Run:     clientSwitch(func(c *Session, on bool) { c.edit(func() { c.noTouch = on }) }),
			Summary: "Keeps the connection's commands from counting as use of a key."},
		{Name: "client|unblock", Arity: -3, Flags: admin, Traits: Early, Run: clientUnblock,
			Summary: "Ends the wait of a blocked connection."},
		{Name: "client|pause", Arity: -3, Flags: admin, Traits: Early, Run: inScope("pause"),
			Summary: "Holds back clients' commands."},
		{Name: "client|unpause", Arity: 2, Flags: admin, Traits: Early, Run: inScope("unpause"),
			Summary: "Ends CLIENT PAUSE."},
	}
}

const errClientName resp.Error = "ERR Client names cannot contain spaces, newlines or special characters."

func printable(word []byte) bool {
	return !slices.ContainsFunc(word, func(c byte) bool { return c < '!' || c > '~' })
}

func clientID(c *Session, _ [][]byte) error {
	c.Reply().Int64(c.id)
	return nil
}

func clientGetName(c *Session, _ [][]byte) error {
	if c.name == "" {
		c.Reply().Null()
	} else {
		c.Reply().BulkString(c.name)
	}
	return nil
}

func clientSetName(c *Session, args [][]byte) error {
	if !printable(args[2]) {
		return errClientName
	}
	c.setName(&c.name, args[2])
	c.Reply().OK()
	return nil
}

func clientSetInfo(c *Session, args [][]byte) error {
	target := map[string]*string{"lib-name": &c.libName, "lib-ver": &c.libVersion}[string(bytes.ToLower(args[2]))]
	if target == nil {
		return resp.Errorf("ERR Unrecognized option '%s'", args[2])
	}
	if !printable(args[3]) {
		return resp.Errorf("ERR %s cannot contain spaces, newlines or special characters.", args[2])
	}
	c.setName(target, args[3])
	c.Reply().OK()
	return nil
}

func clientReply(c *Session, args [][]byte) error {
	switch {
	case resp.Is(args[2], "on"):
		c.muted, c.muteAll = false, false
		c.Reply().OK()
	case resp.Is(args[2], "off"):
		c.muteAll = true
	case resp.Is(args[2], "skip"):
		c.muteNext = true
	default:
		return resp.ErrSyntax
	}
	return nil
}

// either reads an argument that must be one of two words.
func either(arg []byte, yes, no string) (bool, error) {
	if resp.Is(arg, yes) || resp.Is(arg, no) {
		return resp.Is(arg, yes), nil
	}
	return false, resp.ErrSyntax
}

func clientSwitch(set func(c *Session, on bool)) Handler {
	return func(c *Session, args [][]byte) error {
		on, err := either(args[2], "on", "off")
		if err == nil {
			set(c, on)
			c.Reply().OK()
		}
		return err
	}
}

func clientUnblock(c *Session, args [][]byte) error {
	unblocked, err := c.survey("unblock", args)
	if err == nil {
		c.Reply().Int(unblocked.Counts[0])
	}
	return err
}

func unblockClient(s *Server, _ *Session, args [][]byte) (finding, error) {
	f := finding{Counts: []int{0}}
	var answer error
	if len(args) > 4 {
		return f, reply.SubcommandSyntax(args)
	} else if len(args) == 4 {
		fail, err := either(args[3], "error", "timeout")
		if err != nil {
			return f, resp.Error("ERR CLIENT UNBLOCK reason should be TIMEOUT or ERROR")
		} else if fail {
			answer = resp.Error("UNBLOCKED client unblocked via CLIENT UNBLOCK")
		}
	}
	id, err := resp.Int(args[2])
	if err != nil {
		return f, err
	}
	if target := s.session(id); target != nil && target.interrupt(answer) {
		f.Counts[0]++
	}
	return f, nil
}
