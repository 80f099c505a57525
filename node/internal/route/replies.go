package route

import (
	"bytes"

	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/node/internal/session"
)

// This file takes apart replies that a state machine has written, in either protocol. One that is cut short ends
// where its bytes do.

// header returns a reply's type, the number on its first line, and what follows that line.
func header(reply []byte) (kind byte, n int64, rest []byte) {
	line, rest, _ := bytes.Cut(reply, []byte("\r\n"))
	if len(line) == 0 {
		return 0, 0, nil
	}
	n, _ = resp.ParseInt(line[1:]) // a status has none
	return line[0], n, rest
}

// within bounds a length by the bytes that are left.
func within(length int64, rest []byte) int { return int(min(max(length, 0), int64(len(rest)))) }

// children returns how many replies make up an array, a set or a map, and where they begin.
func children(reply []byte) (n int, rest []byte) {
	switch kind, length, rest := header(reply); kind {
	case '*', '~':
		return within(length, rest), rest
	case '%':
		return 2 * within(length, rest), rest
	case '$', '=':
		if length >= 0 {
			rest = bytes.TrimPrefix(rest[within(length, rest):], []byte("\r\n"))
		}
		return 0, rest
	default:
		return 0, rest
	}
}

// elements returns the replies inside an array, a set or a map, and none for any other reply.
func elements(reply []byte) (all [][]byte) {
	n, rest := children(reply)
	for len(all) < n && len(rest) > 0 {
		element := rest
		for unread := 1; unread > 0 && len(rest) > 0; unread-- {
			var more int
			more, rest = children(rest)
			unread += more
		}
		all = append(all, element[:len(element)-len(rest)])
	}
	return all
}

// stringIn returns a bulk string's bytes, or nil for any other reply.
func stringIn(reply []byte) []byte {
	if kind, length, rest := header(reply); kind == '$' && length >= 0 {
		return rest[:within(length, rest)]
	}
	return nil
}

// integerIn returns zero for any reply but an integer.
func integerIn(reply []byte) int64 {
	if kind, n, _ := header(reply); kind == ':' {
		return n
	}
	return 0
}

// errorIn returns the error of a command that has failed. One that met a bug has no reply.
func errorIn(reply []byte) error {
	if len(reply) == 0 {
		return session.ErrPanicked
	}
	return resp.Error(bytes.TrimSuffix(reply[1:], []byte("\r\n")))
}

func writeArray(out *resp.Writer, elements [][]byte) {
	out.Array(len(elements))
	for _, element := range elements {
		out.Raw(element)
	}
}
