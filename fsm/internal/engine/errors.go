package engine

import (
	"fmt"
	"github.com/mayfly/mayfly/fsm/resp"
)

// Errors that several families share.
const (
	ErrWrongType     resp.Error = "WRONGTYPE Operation against a key holding the wrong kind of value"
	ErrNoKey         resp.Error = "ERR no such key"
	ErrOutOfMemory   resp.Error = "OOM command not allowed when used memory > 'maxmemory'."
	ErrReplyTooLarge resp.Error = "ERR the reply is larger than 1 GiB; the command has run"
)

const errPastAllowance resp.Error = "OOM command not allowed when used memory > 'maxmemory' by more than " +
	"one transaction or script may add; the writes before this one have taken effect"

// Panic is the error for a handler that has panicked.
type Panic struct {
	Command string
	// Read is set if the command changes nothing, so that the state is still whole.
	Read  bool
	Value string
	Stack []byte
}

func (p *Panic) Error() string { return fmt.Sprintf("%s: panic: %s\n%s", p.Command, p.Value, p.Stack) }
