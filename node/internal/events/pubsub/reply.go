package pubsub

import (
	"iter"
	"slices"

	"github.com/mayfly/mayfly/fsm/resp"
)

// Confirm writes the reply to one subscription or its end.
func Confirm(out *resp.Writer, verb string, name []byte, count int) {
	out.Push(3)
	out.BulkString(verb)
	if name == nil {
		out.Null()
	} else {
		out.Bulk(name)
	}
	out.Int(count)
}

// Leaving returns the names that an unsubscribe confirms: those it gives, else
// all that the client has, else a single nil.
func Leaving(given [][]byte, subscribed iter.Seq[string]) [][]byte {
	if len(given) > 0 {
		return given
	}
	var names [][]byte
	for _, name := range slices.Sorted(subscribed) {
		names = append(names, []byte(name))
	}
	if names == nil {
		return [][]byte{nil}
	}
	return names
}
