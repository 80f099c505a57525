// Package consensus wraps hashicorp/raft. The other parts of the cluster reach the library only through it, and it
// makes every change to how the library behaves; docs/design/raft-departures.md lists them.
//
//	             Term.Submit           peer port                    Applier.Apply
//	write.Leader -----------> Raft <-- transport --> other nodes    Raft -----------> apply.Applier
//
// # Promises
//
//   - Every node's Applier gets the same entries in the same order, each only once it is on a majority's disks.
//   - The current View ends as soon as this node's idea of the leader changes, and takes every wait on it along.
//   - While Term.Promised counts a majority, no later leader exists.
//
// # Assumptions
//
// Nodes may crash, and messages may be lost, late or repeated, but nobody lies, and a disk keeps what it has synced.
// Only the lease assumes anything of clocks: the leader's runs at least three quarters as fast as each voter's.
//
// # Goroutines
//
// The library runs a main loop, which alone changes the term and the log; an apply goroutine, which alone calls the
// Applier; a snapshot goroutine; and two for each follower, which call the transport. The peer port's goroutines hand
// requests to the main loop through transport.inbox. Node.Run alone replaces the View, and runs the failureDetector.
package consensus
