package server

import (
	"bytes"
	"slices"

	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/resp"
)

func clientCommands() []local {
	const own, admin = command.NoScript, command.NoScript | command.Admin
	return []local{
		{"client|id", 2, own, early | eager, clientID, "Returns the connection's number."},
		{"client|getname", 2, own, early | eager, clientGetName, "Returns the connection's name."},
		{"client|setname", 3, own, early | eager, clientSetName, "Names the connection."},
		{"client|setinfo", 4, own, early | eager, clientSetInfo, "Records the client library's name or version."},
		{"client|info", 2, own, early, clientInfo, "Describes the connection."},
		{"client|list", -2, admin, early, clientList, "Describes this node's connections."},
		{"client|kill", -3, admin, early, clientKill, "Closes connections of this node."},
		{"client|reply", 3, own, early | eager, clientReply, "Turns replies off or on, or skips the next."},
		{"client|no-evict", 3, admin, early | eager, clientSwitch(func(p *profile) *bool { return &p.noEvict }),
			"Is recorded only: clients are never evicted."},
		{"client|no-touch", 3, own, early | eager, clientSwitch(func(p *profile) *bool { return &p.noTouch }),
			"Keeps the connection's commands from counting as use of a key."},
		{"client|unblock", -3, admin, early, clientUnblock, "Ends the wait of a blocked connection of this node."},
		{"client|pause", -3, admin, early, clientPause, "Holds back the commands of this node's clients."},
		{"client|unpause", 2, admin, early, clientUnpause, "Ends CLIENT PAUSE."},
	}
}

const errClientName resp.Error = "ERR Client names cannot contain spaces, newlines or special characters."

func printable(word []byte) bool {
	return !slices.ContainsFunc(word, func(c byte) bool { return c < '!' || c > '~' })
}

func clientID(c *session, _ [][]byte) error {
	c.reply().Int64(c.id)
	return nil
}

func clientGetName(c *session, _ [][]byte) error {
	if c.name == "" {
		c.reply().Null()
	} else {
		c.reply().BulkString(c.name)
	}
	return nil
}

func clientSetName(c *session, args [][]byte) error {
	if !printable(args[2]) {
		return errClientName
	}
	c.edit(func() { c.name = string(args[2]) })
	c.reply().OK()
	return nil
}

func clientSetInfo(c *session, args [][]byte) error {
	target := map[string]*string{"lib-name": &c.libName, "lib-ver": &c.libVersion}[string(bytes.ToLower(args[2]))]
	if target == nil {
		return resp.Errorf("ERR Unrecognized option '%s'", args[2])
	}
	if !printable(args[3]) {
		return resp.Errorf("ERR %s cannot contain spaces, newlines or special characters.", args[2])
	}
	c.edit(func() { *target = string(args[3]) })
	c.reply().OK()
	return nil
}

func clientReply(c *session, args [][]byte) error {
	switch {
	case resp.Is(args[2], "on"):
		c.muted, c.muteAll = false, false
		c.reply().OK()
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

func clientSwitch(at func(*profile) *bool) handler {
	return func(c *session, args [][]byte) error {
		on, err := either(args[2], "on", "off")
		if err == nil {
			c.edit(func() { *at(&c.profile) = on })
			c.reply().OK()
		}
		return err
	}
}

func clientUnblock(c *session, args [][]byte) error {
	var reply error
	if len(args) > 4 {
		return subcommandSyntax(args)
	} else if len(args) == 4 {
		fail, err := either(args[3], "error", "timeout")
		if err != nil {
			return resp.Error("ERR CLIENT UNBLOCK reason should be TIMEOUT or ERROR")
		} else if fail {
			reply = resp.Error("UNBLOCKED client unblocked via CLIENT UNBLOCK")
		}
	}
	id, err := resp.Int(args[2])
	if err == nil {
		target := c.srv.session(id)
		c.reply().Flag(target != nil && target.interrupt(reply))
	}
	return err
}
