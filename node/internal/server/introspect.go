package server

import (
	"bytes"
	"slices"

	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/glob"
	"github.com/mayfly/mayfly/fsm/resp"
)

func introspectionCommands() []local {
	return []local{
		{"command", -1, 0, early, commandInfo, "Describes every command."},
		{"command|info", -2, 0, early, commandInfo, "Describes commands."},
		{"command|count", 2, 0, early, commandCount, "Counts the commands."},
		{"command|list", -2, 0, early, commandList, "Names the commands."},
		{"command|docs", -2, 0, early, commandDocs, "Says what commands do."},
		{"command|getkeys", -3, 0, early, commandKeys(false), "Picks the keys out of a command."},
		{"command|getkeysandflags", -3, 0, early, commandKeys(true), "Picks the keys out of a command, with how it uses them."},
	}
}

// named returns the rows with the names, nil for an unknown one, or all rows.
func (s *Server) named(args [][]byte) []*row {
	if len(args) <= 2 {
		return s.table.TopLevel()
	}
	var rows []*row
	for _, name := range args[2:] {
		rows = append(rows, s.table.Named(name))
	}
	return rows
}

func commandInfo(c *session, args [][]byte) error {
	describeCommands(c.reply(), c.srv.named(args))
	return nil
}

func describeCommands(out *resp.Writer, rows []*row) {
	out.Array(len(rows))
	for _, r := range rows {
		if r == nil {
			out.Null()
			continue
		}
		out.Array(10)
		out.BulkString(r.Name)
		out.Int(r.Arity)
		tags(flagNames(r)...)(out)
		out.Int(r.Keys.First)
		out.Int(r.Keys.Last)
		out.Int(r.Keys.Step)
		categories := r.Categories()
		for i := range categories {
			categories[i] = "@" + categories[i]
		}
		tags(categories...)(out)
		out.Set(0) // tips
		describeKeys(out, r)
		describeCommands(out, r.Subcommands())
	}
}

func flagNames(r *row) []string {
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
	add("loading", has(r, early))
	add("stale", has(r, early))
	add("fast", r.Is(command.Fast))
	add("no_auth", r.Is(command.NoAuth))
	add("no_multi", r.Is(command.NoMulti))
	add("movablekeys", r.Keys.Find != nil)
	return names
}

func keyUse(r *row) value {
	if r.Replicated() {
		return tags("RW", "access", "update")
	}
	return tags("RO", "access")
}

func describeKeys(out *resp.Writer, r *row) {
	var specs []value
	spec := func(begin, find value) {
		specs = append(specs, nested(field{"flags", keyUse(r)}, field{"begin_search", begin}, field{"find_keys", find}))
	}
	kind := func(name string, fields ...field) value {
		return nested(field{"type", text(name)}, field{"spec", nested(fields...)})
	}
	if k := r.Keys; k.First > 0 {
		last := k.Last
		if last > 0 {
			last -= k.First
		}
		spec(kind("index", field{"index", number(int64(k.First))}),
			kind("range", field{"lastkey", number(int64(last))}, field{"keystep", number(int64(k.Step))}, field{"limit", number(0)}))
	}
	if r.Keys.Find != nil {
		spec(kind("unknown"), kind("unknown"))
	}
	out.Set(len(specs))
	for _, write := range specs {
		write(out)
	}
}

func commandCount(c *session, _ [][]byte) error {
	c.reply().Int(len(c.srv.table.TopLevel()))
	return nil
}

func commandList(c *session, args [][]byte) error {
	wanted := func(*row) bool { return true }
	switch filtered := len(args) == 5 && resp.Is(args[2], "filterby"); {
	case len(args) == 2:
	case filtered && resp.Is(args[3], "module"):
		wanted = func(*row) bool { return false }
	case filtered && resp.Is(args[3], "aclcat"):
		wanted = func(r *row) bool { return slices.Contains(r.Categories(), string(bytes.ToLower(args[4]))) }
	case filtered && resp.Is(args[3], "pattern"):
		wanted = func(r *row) bool { return glob.Match(bytes.ToLower(args[4]), r.Name) }
	default:
		return resp.ErrSyntax
	}
	var names []string
	for _, top := range c.srv.table.TopLevel() {
		for _, r := range append([]*row{top}, top.Subcommands()...) {
			if wanted(r) {
				names = append(names, r.Name)
			}
		}
	}
	c.reply().Strings(names...)
	return nil
}

func commandDocs(c *session, args [][]byte) error {
	docs(c.srv.named(args))(c.reply())
	return nil
}

func docs(rows []*row) value {
	var fields []field
	for _, r := range rows {
		if r == nil {
			continue
		}
		about := []field{{"summary", text(r.Summary)}, {"group", text(string(r.Group))}}
		if r.Subs != nil {
			about = append(about, field{"subcommands", docs(r.Subcommands())})
		}
		fields = append(fields, field{r.Name, nested(about...)})
	}
	return nested(fields...)
}

func commandKeys(withFlags bool) handler {
	return func(c *session, args [][]byte) error {
		r, err := c.srv.table.Resolve(args[2:])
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
		out := c.reply()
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
