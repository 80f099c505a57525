// Package write takes proposals to the log.
//
//	origin:  Writer.Propose -> queue -> Writer.send ----peer port----+
//	                ^                                                v
//	                |                  leader:  Leader.serveForward -> Leader.Append -> Raft
//	                |                                                                    |
//	                +-- Writer.Finish <- apply.Applier.Apply, on every node <------------+
//
// # Promises
//
//   - A proposal is applied at most once, and exactly once if Propose returns nil.
//   - After ErrNotApplied it never takes effect. After ErrUnknownOutcome it may, but not after a later proposal of
//     the same node.
//
// One batch is in flight at a time, and whatever arrives meanwhile makes up the next, so batches grow with load. A
// batch that may have been appended is sent again unchanged until it is applied here or nobody waits for it.
//
// # Assumptions
//
// The applier drops an entry whose sequence number is not above the last that it applied from that origin, and tells
// the Writer of each entry of its own with Claim and Finish.
//
// # Goroutines
//
// Callers of Propose add to the queue and sleep. Writer.Run alone makes batches and sends them. The applier ends a
// batch, or else the timer for deadlines does. Writer.mu guards all that they share. Leader.Append runs on the
// goroutine of its caller, and Leader.mu guards the group that is forming.
package write
