// Package session serves Redis clients. It keeps each connection's state,
// gathers its commands into batches, and has a [Backend] run them.
//
//	           +-------------------- Session.Serve ---------------------+
//	socket --> | read --> batch --> run --> reply                       | --> socket
//	           +--------------------|--^--------------------------------+      ^
//	                     Runner.Run v  | Client.Replies                        | pushes
//	                            the replica ------> Backend.Events ------------+
//
// # Promises
//
// A connection's commands take effect and are answered in the order they were
// sent. A transaction is never split between batches. A command that is answered
// with [ErrDown] has had no effect, nor has any that had arrived behind it.
// A push never overtakes the reply to a command that ran before it.
//
// # Assumptions
//
// The backend keeps the order of requests made one after another, even of one
// whose outcome is unknown. Nothing here knows of Raft, leaders or peers.
//
// # Goroutines
//
// Each connection has one goroutine, which runs [Session.Serve] and owns the
// Session. While Runner.Run has not returned, the backend may call the batch's
// [Client] methods from another. All other goroutines (other connections, the
// one that applies entries, the server's housekeeping) touch only a session's
// atomic fields, its outbox, and its profile under Session.mu.
package session
