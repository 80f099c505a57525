// Package route makes the shards look like one Redis. It is the backend of a node's sessions: it sends each command
// to the shard that serves its keys, and answers the nodes of other shards that do the same.
//
//	          this node, the origin                               a member of another shard
//	session --> runner --+--> replica
//	                     +--> remote --> queue --(reads, writes)--> host --> replica
//	  events <---------------- link <--------(long poll)---------- guest <-- events
//
// While main is the only shard, a batch goes straight to the replica.
//
// # Promises
//
// Commands take effect in order within a slot, and are answered in order. A routed write is applied at most once,
// and never after a later one from this node to that shard. CLUSTERDOWN means that neither the command nor any behind
// it has had an effect.
//
// # Assumptions
//
// The view may be stale. Each shard refuses what it does not serve, and all that follows it in the same request.
// Nothing that applies an entry waits for another shard.
//
// # Goroutines
//
// A runner belongs to its session's goroutine. Each remote has one goroutine that keeps its link, one that sends
// writes and a few that send reads. The host's handlers run on the peer port's goroutines. A view is never changed:
// Router.mu orders the making of the next.
package route
