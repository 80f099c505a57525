package arg

import (
	"bytes"

	"github.com/mayfly/mayfly/fsm/resp"
)

// Shown is an argument as far as Redis's messages show it: up to a zero byte.
func Shown(text []byte) []byte {
	before, _, _ := bytes.Cut(text, []byte{0})
	return before
}

// Unknown is an error that ends with the argument at fault. Redis drops line
// ends from the end of a message.
func Unknown(message string, text []byte) error {
	return resp.Errorf("%s %s", message, bytes.TrimRight(Shown(text), "\r\n"))
}
