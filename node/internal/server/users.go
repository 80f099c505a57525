package server

import (
	"bytes"
	"crypto/rand"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/acl"
	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/resp"
)

func userCommands() []local {
	const (
		admin  = command.Admin | command.NoScript
		noFile = "ERR Mayfly has no ACL file: ACL SETUSER is kept in the cluster's log and survives restarts"
	)
	return []local{
		{"acl|setuser", -3, admin, secret | waits, aclSetUser, "Creates or changes a user for the whole cluster."},
		{"acl|deluser", -3, admin, waits, aclDelUser, "Deletes users and closes their connections."},
		{"acl|getuser", 3, admin, waits, aclGetUser, "Returns a user's rules."},
		{"acl|list", 2, admin, waits, aclList(func(u *acl.User, pass string) string { return u.Describe(pass) }), "Returns every user's rules."},
		{"acl|users", 2, admin, waits, aclList(func(u *acl.User, _ string) string { return u.Name }), "Names the users."},
		{"acl|dryrun", -4, admin, waits | secret, aclDryRun, "Says whether a user may run a command."},
		{"acl|log", -2, admin, early, aclLog, "Returns what this node has denied."},
		{"acl|whoami", 2, command.NoScript, early, aclWhoAmI, "Names the connection's user."},
		{"acl|cat", -2, command.NoScript, early, aclCat, "Names the categories, or the commands in one."},
		{"acl|genpass", -2, command.NoScript, early, aclGenPass, "Returns a random password."},
		{"acl|save", 2, admin, early, refuse(noFile), "Is refused: users already persist."},
		{"acl|load", 2, admin, early, refuse(noFile), "Is refused: users already persist."},
	}
}

func aclSetUser(c *session, args [][]byte) error {
	if len(args[2]) == 0 || bytes.ContainsAny(args[2], " \t\r\n\v\f\x00") {
		return resp.Error("ERR Usernames can't contain spaces or null characters")
	}
	c.freshen()
	rules, err := acl.Prepare(args[3:], c.srv.Settings().RequirePass, func(name string) bool { return c.srv.table.Named([]byte(name)) != nil })
	if err == nil {
		c.batch.addOwn(fsm.SetUserOp(string(args[2]), rules...))
		c.commit()
		c.srv.enforceUsers()
	}
	return err
}

func aclDelUser(c *session, args [][]byte) error {
	c.batch.addOwn(fsm.DeleteUsersOp(args[2:]))
	c.commit()
	c.srv.enforceUsers()
	return nil
}

func aclGetUser(c *session, args [][]byte) error {
	c.freshen()
	u := (*c.srv.Machine.Users())[string(args[2])]
	if u == nil {
		c.reply().Null()
		return nil
	}
	permissions := func(s *acl.Selector) []field {
		return []field{{"commands", text(strings.Join(s.Commands(), " "))}, {"keys", text(strings.Join(s.Keys(), " "))},
			{"channels", text(strings.Join(s.Channels(), " "))}}
	}
	selectors := field{"selectors", func(out *resp.Writer) {
		out.Array(len(u.Selectors) - 1)
		for _, s := range u.Selectors[1:] {
			writeFields(out, permissions(s)...)
		}
	}}
	hashes, noPass := u.Passwords(c.srv.Settings().RequirePass)
	writeFields(c.reply(), slices.Concat([]field{{"flags", set(u.Flags(noPass)...)}, {"passwords", list(hashes...)}},
		permissions(u.Selectors[0]), []field{selectors})...)
	return nil
}

func aclList(line func(u *acl.User, requirePass string) string) handler {
	return func(c *session, _ [][]byte) error {
		c.freshen()
		var lines []string
		for _, u := range c.srv.Machine.Users().Sorted() {
			lines = append(lines, line(u, c.srv.Settings().RequirePass))
		}
		c.reply().Strings(lines...)
		return nil
	}
}

func aclDryRun(c *session, args [][]byte) error {
	c.freshen()
	u := (*c.srv.Machine.Users())[string(args[2])]
	r, err := c.srv.table.Resolve(args[3:])
	switch {
	case u == nil:
		return resp.Errorf("ERR User '%s' not found", args[2])
	case r == nil:
		return resp.Errorf("ERR Command '%s' not found", args[3])
	case err != nil:
		return err
	}
	if denial := u.Check(&r.Spec, args[3:]); denial != nil {
		c.reply().BulkString(denial.Explain())
	} else {
		c.reply().OK()
	}
	return nil
}

func aclWhoAmI(c *session, _ [][]byte) error {
	c.reply().BulkString(c.userName())
	return nil
}

func aclCat(c *session, args [][]byte) error {
	switch {
	case len(args) == 2:
		c.reply().Strings(acl.Categories...)
	case len(args) > 3:
		return subcommandSyntax(args)
	case !slices.Contains(acl.Categories, string(bytes.ToLower(args[2]))):
		return resp.Errorf("ERR Unknown category '%.128s'", args[2])
	default:
		return commandList(c, [][]byte{nil, nil, []byte("filterby"), []byte("aclcat"), args[2]})
	}
	return nil
}

func aclGenPass(c *session, args [][]byte) (err error) {
	bits := int64(256)
	if len(args) > 3 {
		return subcommandSyntax(args)
	} else if len(args) == 3 {
		bits, err = resp.Int(args[2])
		if err != nil {
			return err
		} else if bits < 1 || bits > 4096 {
			return resp.Error("ERR ACL GENPASS argument must be the number of bits for the output password, a positive number up to 4096")
		}
	}
	random := make([]byte, (bits+7)/8)
	rand.Read(random)
	c.reply().BulkString(hex.EncodeToString(random)[:(bits+3)/4])
	return nil
}
