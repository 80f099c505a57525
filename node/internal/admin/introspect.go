package admin

import (
	"bytes"
	"slices"

	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/glob"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/node/internal/session"
	"github.com/mayfly/mayfly/node/internal/session/reply"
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

func describeCommands(out *resp.Writer, rows []*session.Row) {
	out.Array(len(rows))
	for _, r := range rows {
		if r == nil {
			out.Null()
			continue
		}
		out.Array(10)
		out.BulkString(r.Name)
		out.Int(r.Arity)
		reply.Tags(flagNames(r)...)(out)
		out.Int(r.Keys.First)
		out.Int(r.Keys.Last)
		out.Int(r.Keys.Step)
		categories := r.Categories()
		for i := range categories {
			categories[i] = "@" + categories[i]
		}
		reply.Tags(categories...)(out)
		out.Set(0) // tips
		describeKeys(out, r)
		describeCommands(out, r.Subcommands())
	}
}

func flagNames(r *session.Row) []string {
	var names []string
	add := func(name string, has bool) {
		if has {
			names = append(names, name)
		}
	}
	add("write", r.Is(command.Write))
	add("readonly", r.Is(command.Read))
	add("denyoom", r.Is(command.Grows))
	add("admin", r.Is(command.Admin))
	add("pubsub", r.Group == command.PubSub)
	add("noscript", r.Is(command.NoScript))
	add("blocking", r.Is(command.Blocking))
	add("loading", session.Has(r, session.Early))
	add("stale", session.Has(r, session.Early))
	add("fast", r.Is(command.Fast))
	add("no_auth", r.Is(command.NoAuth))
	add("no_multi", r.Is(command.NoMulti))
	add("movablekeys", r.Keys.Find != nil)
	return names
}

func keyUse(r *session.Row) reply.Value {
	if r.Replicated() {
		return reply.Tags("RW", "access", "update")
	}
	return reply.Tags("RO", "access")
}

func describeKeys(out *resp.Writer, r *session.Row) {
	var specs []reply.Value
	spec := func(begin, find reply.Value) {
		specs = append(specs, reply.Map(reply.Field("flags", keyUse(r)), reply.Field("begin_search", begin),
			reply.Field("find_keys", find)))
	}
	kind := func(name string, fields ...reply.Pair) reply.Value {
		return reply.Map(reply.Field("type", reply.Text(name)), reply.Field("spec", reply.Map(fields...)))
	}
	if k := r.Keys; k.First > 0 {
		last := k.Last
		if last > 0 {
			last -= k.First
		}
		spec(kind("index", reply.Field("index", reply.Number(int64(k.First)))),
			kind("range", reply.Field("lastkey", reply.Number(int64(last))),
				reply.Field("keystep", reply.Number(int64(k.Step))), reply.Field("limit", reply.Number(0))))
	}
	if r.Keys.Find != nil {
		spec(kind("unknown"), kind("unknown"))
	}
	out.Set(len(specs))
	for _, write := range specs {
		write(out)
	}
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

func docs(rows []*session.Row) reply.Value {
	var fields []reply.Pair
	for _, r := range rows {
		if r == nil {
			continue
		}
		about := []reply.Pair{
			reply.Field("summary", reply.Text(r.Summary)),
			reply.Field("group", reply.Text(string(r.Group))),
		}
		if r.Subs != nil {
			about = append(about, reply.Field("subcommands", docs(r.Subcommands())))
		}
		fields = append(fields, reply.Field(r.Name, reply.Map(about...)))
	}
	return reply.Map(fields...)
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
		r.Keys.Each(args[2:], func(key []byte) { keys = append(keys, key) })
		if len(keys) == 0 && r.Group != command.Scripting {
			return resp.Error("ERR Invalid arguments specified for command")
		}
		out := c.Reply()
		out.Array(len(keys))
		for _, key := range keys {
			if withFlags {
				out.Array(2)
			}
			out.Bulk(key)
			if withFlags {
				keyUse(r)(out)
			}
		}
		return nil
	}
}
