package admin

import (
	"bytes"
	"crypto/rand"
	"encoding/hex"
	"slices"
	"strings"
	"time"

	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/acl"
	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/level"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/node/internal/session"
	"github.com/mayfly/mayfly/node/internal/session/reply"
)

func (a *service) userCommands() []session.Command {
	const admin = command.Admin | command.NoScript
	return []session.Command{
		{Name: "acl|setuser", Arity: -3, Flags: admin, Traits: session.Secret | session.Waits, Run: a.aclSetUser,
			Summary: "Creates or changes a user for the whole cluster."},
		{Name: "acl|deluser", Arity: -3, Flags: admin, Traits: session.Waits, Run: a.aclDelUser,
			Summary: "Deletes users and closes their connections."},
		{Name: "acl|getuser", Arity: 3, Flags: admin, Traits: session.Waits, Run: a.aclGetUser,
			Summary: "Returns a user's rules."},
		{Name: "acl|list", Arity: 2, Flags: admin, Traits: session.Waits,
			Run:     a.aclList(func(u *acl.User, pass string) string { return u.Describe(pass) }),
			Summary: "Returns every user's rules."},
		{Name: "acl|users", Arity: 2, Flags: admin, Traits: session.Waits,
			Run: a.aclList(func(u *acl.User, _ string) string { return u.Name }), Summary: "Names the users."},
		{Name: "acl|dryrun", Arity: -4, Flags: admin, Traits: session.Waits | session.Secret, Run: a.aclDryRun,
			Summary: "Says whether a user may run a command."},
		{Name: "acl|log", Arity: -2, Flags: admin, Traits: session.Early, Run: a.aclLog,
			Summary: "Returns what this node has denied."},
		{Name: "acl|whoami", Arity: 2, Flags: command.NoScript, Traits: session.Early, Run: aclWhoAmI,
			Summary: "Names the connection's user."},
		{Name: "acl|cat", Arity: -2, Flags: command.NoScript, Traits: session.Early, Run: a.aclCat,
			Summary: "Names the categories, or the commands in one."},
		{Name: "acl|genpass", Arity: -2, Flags: command.NoScript, Traits: session.Early, Run: aclGenPass,
			Summary: "Returns a random password."},
		{Name: "acl|save", Arity: 2, Flags: admin, Traits: session.Early,
			Run: session.Refuse("ERR ACL SAVE is not needed: " +
				"ACL SETUSER is kept in the cluster's log and survives restarts"),
			Summary: "Is refused: users already persist."},
		{Name: "acl|load", Arity: 2, Flags: admin, Traits: session.Early | session.Waits, Run: a.aclLoad,
			Summary: "Replaces the cluster's users with those in this node's file."},
	}
}

func (a *service) aclSetUser(c *session.Session, args [][]byte) error {
	if len(args[2]) == 0 || bytes.ContainsAny(args[2], " \t\r\n\v\f\x00") {
		return resp.Error("ERR Usernames can't contain spaces or null characters")
	}
	a.replica.TryBarrier()
	table := a.sessions.Table()
	names := acl.Names{IsCommand: func(name string) bool { return table.Named([]byte(name)) != nil }}
	// An old build would keep such a rule and not follow it, so a script would write on only some nodes.
	if a.replica.Level() >= level.Two {
		names.TakesFirstArgument = func(name string) bool { return len(table.Named([]byte(name)).Subs) == 0 }
	}
	rules, err := names.Prepare(args[3:], a.replica.Settings().RequirePass)
	if err == nil {
		effect := c.Apply(fsm.SetUserOp(string(args[2]), rules...))
		c.Audit("ACL SETUSER", effect, "name", string(args[2]), "rules", rulesForAudit(rules, effect))
		a.sessions.EnforceUsers()
	}
	return err
}

func (a *service) aclDelUser(c *session.Session, args [][]byte) error {
	c.Audit("ACL DELUSER", c.Apply(fsm.DeleteUsersOp(args[2:])), "names", string(bytes.Join(args[2:], []byte(" "))))
	a.sessions.EnforceUsers()
	return nil
}

func (a *service) aclLoad(c *session.Session, _ [][]byte) error {
	change, err := a.LoadUsers()
	if err != nil {
		if change.Set != nil || change.Deleted != nil {
			c.Audit("ACL LOAD", session.Unknown, change.LogAttributes()...)
		}
		return asReply(err)
	}
	c.Audit("ACL LOAD", session.Done, change.LogAttributes()...)
	c.Reply().OK()
	a.sessions.EnforceUsers()
	return nil
}

func (a *service) aclGetUser(c *session.Session, args [][]byte) error {
	a.replica.TryBarrier()
	u := (*a.replica.Users())[string(args[2])]
	if u == nil {
		c.Reply().Null()
		return nil
	}
	permissions := func(s *acl.Selector) []reply.Pair {
		return []reply.Pair{
			reply.Field("commands", reply.Text(strings.Join(s.Commands(), " "))),
			reply.Field("keys", reply.Text(strings.Join(s.Keys(), " "))),
			reply.Field("channels", reply.Text(strings.Join(s.Channels(), " "))),
		}
	}
	selectors := reply.Field("selectors", func(out *resp.Writer) {
		out.Array(len(u.Selectors) - 1)
		for _, s := range u.Selectors[1:] {
			reply.WriteMap(out, permissions(s)...)
		}
	})
	hashes, noPass := u.Passwords(a.replica.Settings().RequirePass)
	fields := []reply.Pair{
		reply.Field("flags", reply.Set(u.Flags(noPass)...)),
		reply.Field("passwords", reply.List(hashes...)),
	}
	fields = append(fields, permissions(u.Selectors[0])...)
	reply.WriteMap(c.Reply(), append(fields, selectors)...)
	return nil
}

func (a *service) aclList(line func(u *acl.User, requirePass string) string) session.Handler {
	return func(c *session.Session, _ [][]byte) error {
		a.replica.TryBarrier()
		var lines []string
		for _, u := range a.replica.Users().Sorted() {
			lines = append(lines, line(u, a.replica.Settings().RequirePass))
		}
		c.Reply().Strings(lines...)
		return nil
	}
}

func (a *service) aclDryRun(c *session.Session, args [][]byte) error {
	a.replica.TryBarrier()
	u := (*a.replica.Users())[string(args[2])]
	r, err := a.sessions.Table().Resolve(args[3:])
	switch {
	case u == nil:
		return resp.Errorf("ERR User '%s' not found", args[2])
	case r == nil:
		return resp.Errorf("ERR Command '%s' not found", args[3])
	case err != nil:
		return err
	}
	if denial := u.Check(&r.Spec, args[3:]); denial != nil {
		c.Reply().BulkString(denial.Explain())
	} else {
		c.Reply().OK()
	}
	return nil
}

func aclWhoAmI(c *session.Session, _ [][]byte) error {
	c.Reply().BulkString(c.UserName())
	return nil
}

func (a *service) aclCat(c *session.Session, args [][]byte) error {
	switch {
	case len(args) == 2:
		c.Reply().Strings(acl.Categories...)
	case len(args) > 3:
		return reply.SubcommandSyntax(args)
	case !slices.Contains(acl.Categories, string(bytes.ToLower(args[2]))):
		return resp.Errorf("ERR Unknown category '%.128s'", args[2])
	default:
		return a.commandList(c, [][]byte{nil, nil, []byte("filterby"), []byte("aclcat"), args[2]})
	}
	return nil
}

func aclGenPass(c *session.Session, args [][]byte) (err error) {
	bits := int64(256)
	if len(args) > 3 {
		return reply.SubcommandSyntax(args)
	} else if len(args) == 3 {
		bits, err = resp.Int(args[2])
		if err != nil {
			return err
		} else if bits < 1 || bits > 4096 {
			return resp.Error("ERR ACL GENPASS argument must be the number of bits for the output password, " +
				"a positive number up to 4096")
		}
	}
	random := make([]byte, (bits+7)/8)
	rand.Read(random)
	c.Reply().BulkString(hex.EncodeToString(random)[:(bits+3)/4])
	return nil
}

func (a *service) aclLog(c *session.Session, args [][]byte) (err error) {
	log, out, count := &a.sessions.Denials, c.Reply(), int64(10)
	switch {
	case len(args) > 3:
		return reply.SubcommandSyntax(args)
	case len(args) == 3 && resp.Is(args[2], "reset"):
		log.Reset()
		out.OK()
		return nil
	case len(args) == 3:
		count, err = resp.Int(args[2])
		if err != nil {
			return err
		}
	}
	entries := log.Latest(int(max(count, 0)))
	out.Array(len(entries))
	for _, e := range entries {
		age := time.Since(e.Last).Round(time.Millisecond)
		reply.WriteMap(out,
			reply.Field("count", reply.Number(e.Count)),
			reply.Field("reason", reply.Text(e.Reason)),
			reply.Field("context", reply.Text(e.Context)),
			reply.Field("object", reply.Text(e.Object)),
			reply.Field("username", reply.Text(e.User)),
			reply.Field("age-seconds", func(out *resp.Writer) { out.Double(age.Seconds()) }),
			reply.Field("client-info", reply.Text(e.Client)),
			reply.Field("entry-id", reply.Number(e.ID)),
			reply.Field("timestamp-created", reply.Number(e.First.UnixMilli())),
			reply.Field("timestamp-last-updated", reply.Number(e.Last.UnixMilli())))
	}
	return nil
}
