package admin

import (
	"slices"
	"strings"

	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/node/internal/session"
	"github.com/mayfly/mayfly/node/internal/session/reply"
)

// describeCommands writes the reply to COMMAND INFO.
func describeCommands(out *resp.Writer, rows []*session.Row) {
	out.Array(len(rows))
	for _, r := range rows {
		if r == nil {
			out.Null()
			continue
		}
		specs, categories := r.KeySpecs(), r.Categories()
		for i := range categories {
			categories[i] = "@" + categories[i]
		}
		keys := fixedKeys(r.Keys, specs)
		out.Array(10)
		out.BulkString(r.Name)
		out.Int(r.Arity)
		reply.Tags(r.FlagNames(session.Has(r, session.Early))...)(out)
		out.Int(keys.First)
		out.Int(keys.Last)
		out.Int(keys.Step)
		reply.Tags(categories...)(out)
		out.Set(len(r.Tips()))
		for _, tip := range r.Tips() {
			out.BulkString(tip)
		}
		out.Set(len(specs))
		for _, spec := range specs {
			describeKeys(spec)(out)
		}
		describeCommands(out, r.Subcommands())
	}
}

// fixedKeys also covers arguments that clients route by, and that are no keys to this server.
func fixedKeys(keys command.Keys, specs []command.KeySpec) command.Keys {
	if keys.First > 0 || keys.Find != nil || len(specs) == 0 {
		return keys
	}
	keys = command.Keys{First: specs[0].Index, Last: specs[0].Last, Step: specs[0].Step}
	if keys.Last >= 0 {
		keys.Last += keys.First
	}
	return keys
}

func useFlags(use command.KeyUse) reply.Value { return reply.Tags(strings.Fields(string(use))...) }

func describeKeys(spec command.KeySpec) reply.Value {
	number := func(name string, n int) reply.Pair { return reply.Field(name, reply.Number(int64(n))) }
	kind := func(name string, fields ...reply.Pair) reply.Value {
		return reply.Map(reply.Field("type", reply.Text(name)), reply.Field("spec", reply.Map(fields...)))
	}
	begin := kind("index", number("index", spec.Index))
	find := kind("range", number("lastkey", spec.Last), number("keystep", spec.Step), number("limit", spec.Limit))
	switch {
	case spec.Keyword != "":
		begin = kind("keyword", reply.Field("keyword", reply.Text(spec.Keyword)), number("startfrom", spec.Index))
	case spec.Counted:
		find = kind("keynum", number("keynumidx", 0), number("firstkey", 1), number("keystep", spec.Step))
	case spec.Index == 0:
		begin, find = kind("unknown"), kind("unknown")
	}
	return reply.Map(reply.Field("flags", useFlags(spec.Use)), reply.Field("begin_search", begin),
		reply.Field("find_keys", find))
}

// docs is the reply to COMMAND DOCS.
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
		if arguments := r.Arguments(); arguments != nil {
			about = append(about, reply.Field("arguments", describeArguments(arguments)))
		}
		if r.Subs != nil {
			about = append(about, reply.Field("subcommands", docs(r.Subcommands())))
		}
		fields = append(fields, reply.Field(r.Name, reply.Map(about...)))
	}
	return reply.Map(fields...)
}

func describeArguments(arguments []command.Argument) reply.Value {
	var items []reply.Value
	for _, a := range arguments {
		fields := []reply.Pair{reply.Field("name", reply.Text(a.Name)), reply.Field("type", reply.Text(a.Type))}
		if a.Arguments == nil {
			fields = append(fields, reply.Field("display_text", reply.Text(a.Name)))
		}
		if a.Token != "" {
			fields = append(fields, reply.Field("token", reply.Text(a.Token)))
		}
		has := map[string]bool{"optional": a.Optional, "multiple": a.Multiple, "multiple_token": a.RepeatsToken}
		flags := slices.DeleteFunc([]string{"optional", "multiple", "multiple_token"},
			func(flag string) bool { return !has[flag] })
		if len(flags) > 0 {
			fields = append(fields, reply.Field("flags", reply.Tags(flags...)))
		}
		if a.Arguments != nil {
			fields = append(fields, reply.Field("arguments", describeArguments(a.Arguments)))
		}
		items = append(items, reply.Map(fields...))
	}
	return func(out *resp.Writer) {
		out.Array(len(items))
		for _, write := range items {
			write(out)
		}
	}
}
