package node

import "github.com/mayfly/mayfly/node/internal/replica"

// Replica lets a test stand in the way of the entries that the node applies.
func (n *Node) Replica() *replica.Replica { return n.replica }

// IdleSessions has the table of commands with which a stopped node's log is replayed.
var IdleSessions = idleSessions
