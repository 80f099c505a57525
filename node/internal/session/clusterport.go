package session

import (
	"net"
	"slices"

	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/node/internal/session/reply"
)

// ClusterPort is the port that speaks Redis Cluster, whose clients route for themselves.
type ClusterPort struct {
	Listener net.Listener
	// Handlers take the place, on this port, of those of the commands that they name. They run only once the node has
	// caught up. The table itself is the same for all ports, since what a script gets for a command depends on it.
	Handlers map[string]Handler
	// Primary returns the address of the shard's primary, unless that is this node.
	Primary func() (host, port string, isOther bool)
	// Repeated is given a change to the shared state that has failed, by the command's name, with the error's text.
	// Clients send those to every shard. If this one failed for being a repeat, it returns the first one's reply.
	Repeated func(name string, args [][]byte, failure string) reply.Value
}

// AddClusterPort is called before Serve.
func (s *Server) AddClusterPort(port *ClusterPort) {
	s.clusterPort = port
	for name, handler := range port.Handlers {
		s.table.Named([]byte(name)).Run.onClusterPort = handler
	}
}

// OnClusterPort reports whether the client came in by the cluster port, where a node speaks only for its own shard.
func (c *Session) OnClusterPort() bool { return c.clusterPort }

// Mode is standalone or cluster, as HELLO and INFO have it.
func (c *Session) Mode() string {
	if c.clusterPort {
		return "cluster"
	}
	return "standalone"
}

// ClusterPrimary returns the address of the shard's primary, if this client is to take the node for a replica of it.
func (c *Session) ClusterPrimary() (host, port string, isReplica bool) {
	if !c.clusterPort {
		return "", "", false
	}
	return c.srv.clusterPort.Primary()
}

// replaced reports whether the connection's port has a handler of its own for the command.
func (c *Session) replaced(r *Row) bool { return c.clusterPort && r.Run.onClusterPort != nil }

// errOtherDatabase is for SELECT. The commands below would reach another database without it.
const errOtherDatabase resp.Error = "ERR SELECT is not allowed in cluster mode"

func checkOneDatabase(r *Row, args [][]byte) error {
	switch r.Name {
	case "move":
		return resp.Error("ERR MOVE is not allowed in cluster mode")
	case "swapdb":
		return resp.Error("ERR SWAPDB is not allowed in cluster mode")
	case "copy":
		isDatabase := func(arg []byte) bool {
			n, ok := resp.ParseInt(arg)
			return ok && n != 0
		}
		if slices.ContainsFunc(args[3:], isDatabase) { // the only option that takes a number is DB
			return resp.Error("ERR Copying to another database is not allowed in cluster mode")
		}
	}
	return nil
}

// replyToRepeat returns the reply that takes the place of the error of the batch's next command, or nil.
// That error lies in the batch's replies from start on.
func (c *Session) replyToRepeat(start int) reply.Value {
	b := &c.batch
	p, op := &b.pending[b.done], &b.ops[b.done]
	from, to := start+len("-"), p.end-len("\r\n")
	if !c.clusterPort || p.row == nil || !p.row.Is(command.Shared) || op.InTx || b.replies.Discard || from >= to {
		return nil
	}
	return c.srv.clusterPort.Repeated(p.row.Name, op.Args, string(b.replies.Bytes(from, to)))
}
