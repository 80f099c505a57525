package session

import (
	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/resp"
)

const errReadOnly resp.Error = "READONLY You can't write against a read only replica."

// OnReplicaPort reports whether the client came in by the read-only port, where the node calls itself a replica.
func (c *Session) OnReplicaPort() bool { return c.replicaPort }

// readOnlyForm returns what the read-only port runs for a command. As on a Redis replica,
// a script may start there, and fails at its first write.
func (c *Session) readOnlyForm(r *Row, args [][]byte) (*Row, error) {
	switch {
	case r.Name == "eval" || r.Name == "evalsha" || r.Name == "fcall":
		args[0] = []byte(r.Name + "_ro")
		return c.srv.table.Named(args[0]), nil
	case r.Is(command.Write):
		return r, errReadOnly
	}
	return r, nil
}
