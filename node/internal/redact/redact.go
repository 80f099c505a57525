// Package redact keeps passwords out of what a node records or says back. Clients
// log their errors, so an error's text is no safer a place than SLOWLOG.
package redact

import (
	"bytes"
	"slices"

	"github.com/mayfly/mayfly/fsm/command"
)

// Mark stands in for an argument.
const Mark = "(redacted)"

// From returns the arguments with those from the position on hidden.
func From(args [][]byte, first int) [][]byte {
	if first >= len(args) {
		return args
	}
	hidden, mark := slices.Clone(args), []byte(Mark)
	for i := first; i < len(hidden); i++ {
		hidden[i] = mark
	}
	return hidden
}

// Resolve is table.Resolve, but the error for an unknown command quotes no argument that may be a password.
func Resolve[H any](table *command.Table[H], args [][]byte) (*command.Row[H], error) {
	row, err := table.Resolve(args)
	if row == nil && table.Named(args[0]) == nil {
		return table.Resolve(Unknown(args))
	}
	return row, err
}

// Unknown hides what may be a password in a command of which nothing is known: it
// may be a mistyped AUTH, or be meant for another kind of server.
func Unknown(args [][]byte) [][]byte {
	if name := args[0]; len(name) <= len("auth")+1 && oneTypoApart(bytes.ToLower(name), []byte("auth")) {
		return From(args, 1)
	}
	if i := slices.IndexFunc(args, announcesSecret); i >= 0 {
		return From(args, i+1)
	}
	return args
}

// announcesSecret reports whether a word is like AUTH2, requirepass, sentinel-pass or SETUSER.
func announcesSecret(word []byte) bool {
	const longestKeyword = 32
	if len(word) > longestKeyword {
		return false
	}
	word = bytes.ToLower(word)
	return slices.ContainsFunc([]string{"auth", "pass", "secret", "setuser"}, func(part string) bool {
		return bytes.Contains(word, []byte(part))
	})
}

// oneTypoApart reports whether the words differ by at most one letter added, dropped or changed, or two swapped.
func oneTypoApart(a, b []byte) bool {
	for len(a) > 0 && len(b) > 0 && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for len(a) > 0 && len(b) > 0 && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	swapped := len(a) == 2 && len(b) == 2 && a[0] == b[1] && a[1] == b[0]
	return swapped || (len(a) <= 1 && len(b) <= 1)
}
