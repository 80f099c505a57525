package engine

import "github.com/mayfly/mayfly/fsm/resp"

// Errors that several families share.
const (
	ErrWrongType     resp.Error = "WRONGTYPE Operation against a key holding the wrong kind of value"
	ErrNoKey         resp.Error = "ERR no such key"
	ErrOutOfMemory   resp.Error = "OOM command not allowed when used memory > 'maxmemory'."
	ErrReplyTooLarge resp.Error = "ERR the reply is larger than 1 GiB; the command has run"
)
