package server

import (
	"bytes"

	"github.com/mayfly/mayfly/fsm/resp"
)

// value is a part of a nested reply.
type value func(out *resp.Writer)

type field struct {
	name  string
	value value
}

func text(s string) value        { return func(out *resp.Writer) { out.BulkString(s) } }
func number(n int64) value       { return func(out *resp.Writer) { out.Int64(n) } }
func list(items ...string) value { return func(out *resp.Writer) { out.Strings(items...) } }
func nested(fields ...field) value {
	return func(out *resp.Writer) { writeFields(out, fields...) }
}

func set(items ...string) value {
	return func(out *resp.Writer) {
		out.Set(len(items))
		for _, item := range items {
			out.BulkString(item)
		}
	}
}

// tags is a set of simple strings.
func tags(items ...string) value {
	return func(out *resp.Writer) {
		out.Set(len(items))
		for _, item := range items {
			out.Status(item)
		}
	}
}

func writeFields(out *resp.Writer, fields ...field) {
	out.Map(len(fields))
	for _, f := range fields {
		out.BulkString(f.name)
		f.value(out)
	}
}

func subcommandSyntax(args [][]byte) error {
	return resp.Errorf("ERR unknown subcommand or wrong number of arguments for '%.128s'. Try %s HELP.", args[1], bytes.ToUpper(args[0]))
}

// answer returns a handler whose reply is always the same.
func answer(v value) handler {
	return func(c *session, _ [][]byte) error {
		v(c.reply())
		return nil
	}
}

func refuse(message string) handler {
	return func(*session, [][]byte) error { return resp.Error(message) }
}
