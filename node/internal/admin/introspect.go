package admin

import (
	"bytes"
	"slices"

	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/glob"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/node/internal/session"
)

func (a *service) introspectionCommands() []session.Command {
	return []session.Command{
		{Name: "command", Arity: -1, Traits: session.Early, Run: a.commandInfo,
			Summary: "Describes every command."},
		{Name: "command|info", Arity: -2, Traits: session.Early, Run: a.commandInfo,
			Summary: "Describes commands."},
		{Name: "command|count", Arity: 2, Traits: session.Early, Run: a.commandCount,
			Summary: "Counts the commands."},
		{Name: "command|list", Arity: -2, Traits: session.Early, Run: a.commandList,
			Summary: "Names the commands."},
		{Name: "command|docs", Arity: -2, Traits: session.Early, Run: a.commandDocs,
			Summary: "Says what commands do."},
		{Name: "command|getkeys", Arity: -3, Traits: session.Early | session.Secret, Run: a.commandKeys(false),
			Summary: "Picks the keys out of a command."},
		{Name: "command|getkeysandflags", Arity: -3, Traits: session.Early | session.Secret, Run: a.commandKeys(true),
			Summary: "Picks the keys out of a command, with how it uses them."},
	}
}

// named returns the rows with the names, nil for an unknown one, or all rows.
func (a *service) named(args [][]byte) []*session.Row {
	if len(args) <= 2 {
		return a.sessions.Table().TopLevel()
	}
	var rows []*session.Row
	for _, name := range args[2:] {
		rows = append(rows, a.sessions.Table().Named(name))
	}
	return rows
}

func (a *service) commandInfo(c *session.Session, args [][]byte) error {
	describeCommands(c.Reply(), a.named(args))
	return nil
}

func (a *service) commandCount(c *session.Session, _ [][]byte) error {
	c.Reply().Int(len(a.sessions.Table().TopLevel()))
	return nil
}

func (a *service) commandList(c *session.Session, args [][]byte) error {
	wanted := func(*session.Row) bool { return true }
	switch filtered := len(args) == 5 && resp.Is(args[2], "filterby"); {
	case len(args) == 2:
	case filtered && resp.Is(args[3], "module"):
		wanted = func(*session.Row) bool { return false }
	case filtered && resp.Is(args[3], "aclcat"):
		wanted = func(r *session.Row) bool { return slices.Contains(r.Categories(), string(bytes.ToLower(args[4]))) }
	case filtered && resp.Is(args[3], "pattern"):
		wanted = func(r *session.Row) bool { return glob.Match(bytes.ToLower(args[4]), r.Name) }
	default:
		return resp.ErrSyntax
	}
	var names []string
	for _, top := range a.sessions.Table().TopLevel() {
		for _, r := range append([]*session.Row{top}, top.Subcommands()...) {
			if wanted(r) {
				names = append(names, r.Name)
			}
		}
	}
	c.Reply().Strings(names...)
	return nil
}

func (a *service) commandDocs(c *session.Session, args [][]byte) error {
	docs(a.named(args))(c.Reply())
	return nil
}

func (a *service) commandKeys(withFlags bool) session.Handler {
	return func(c *session.Session, args [][]byte) error {
		r, err := a.sessions.Table().Resolve(args[2:])
		switch {
		case r == nil:
			return resp.Error("ERR Invalid command specified")
		case r.Keys.First == 0 && r.Keys.Find == nil:
			return resp.Error("ERR The command has no key arguments")
		case err != nil:
			return resp.Error("ERR Invalid number of arguments specified for command")
		}
		var keys [][]byte
		var uses []command.KeyUse
		r.EachKeyUse(args[2:], func(key []byte, use command.KeyUse) {
			keys, uses = append(keys, key), append(uses, use)
		})
		if len(keys) == 0 && r.Group != command.Scripting {
			return resp.Error("ERR Invalid arguments specified for command")
		}
		out := c.Reply()
		out.Array(len(keys))
		for i, key := range keys {
			if withFlags {
				out.Array(2)
			}
			out.Bulk(key)
			if withFlags {
				useFlags(uses[i])(out)
			}
		}
		return nil
	}
}
