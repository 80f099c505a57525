// Package reply builds the nested replies of the commands that a node serves itself.
package reply

import (
	"bytes"

	"github.com/mayfly/mayfly/fsm/resp"
)

// Value writes one part of a reply.
type Value func(out *resp.Writer)

// Pair is one entry of a map.
type Pair struct {
	name  string
	value Value
}

// Field returns the entry of a map with the name.
func Field(name string, value Value) Pair { return Pair{name, value} }

// Text is a bulk string.
func Text(s string) Value { return func(out *resp.Writer) { out.BulkString(s) } }

// Number is an integer.
func Number(n int64) Value { return func(out *resp.Writer) { out.Int64(n) } }

// List is an array of bulk strings.
func List(items ...string) Value { return func(out *resp.Writer) { out.Strings(items...) } }

// Map is a map.
func Map(fields ...Pair) Value { return func(out *resp.Writer) { WriteMap(out, fields...) } }

// Set is a set of bulk strings.
func Set(items ...string) Value { return set(items, (*resp.Writer).BulkString) }

// Tags is a set of simple strings.
func Tags(items ...string) Value { return set(items, (*resp.Writer).Status) }

func set(items []string, write func(*resp.Writer, string)) Value {
	return func(out *resp.Writer) {
		out.Set(len(items))
		for _, item := range items {
			write(out, item)
		}
	}
}

// WriteMap writes a map.
func WriteMap(out *resp.Writer, fields ...Pair) {
	out.Map(len(fields))
	for _, f := range fields {
		out.BulkString(f.name)
		f.value(out)
	}
}

// SubcommandSyntax is the error for a subcommand with arguments that it does not take.
func SubcommandSyntax(args [][]byte) error {
	return resp.Errorf("ERR unknown subcommand or wrong number of arguments for '%.128s'. Try %s HELP.",
		args[1], bytes.ToUpper(args[0]))
}
