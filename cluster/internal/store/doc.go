// Package store is a node's data folder: who the node is, Raft's log, term and vote, and the latest snapshot.
//
//	Raft ---+--> Log ------------> log/          entries, each with a checksum (level1.go: log.db)
//	        +--> Votes ----------> vote.db       term and vote, synced even if the log is not
//	        +--> Snapshots ------> snapshots/    the latest one
//	cluster ---> Folder.Update --> node.json     identity, and marks that a restart must not clear
//	                               \_____________________ disk.Disk
//
// # Promises
//
//   - A write that has returned survives a crash, and a crash at any point leaves a folder that opens. There are two
//     exceptions. A leader's entries may be written late, which overlap.go explains. An unsynced log survives a
//     crash of the process, but not of the machine.
//   - A member that may have forgotten an entry or a vote never starts as that member, since its next vote could
//     undo a commit. Its files are set aside and it joins as a new one (aside.go), or Open fails and names the file.
//   - The log has no gap, the snapshot reaches at least to its start, and the snapshot's index never falls.
//   - A failed or hung write to the log, the vote or the identity is fatal. A snapshot that cannot be written is
//     not, and neither is a lack of file descriptors (failure.go).
//   - The previous release can open whatever is written here, until Log.Migrate is called.
//
// # Assumptions
//
// The disk keeps the promises that package disk lists, and is reached in no other way. Damage is found by checksums,
// and never repaired.
//
// # Goroutines
//
// The package starts one goroutine for each late write, and a timer that watches each write. All else runs on its
// callers':
//
//	Raft's main loop        appends, truncates, votes, and writes the snapshots that a leader sends
//	Raft's snapshotter      writes this node's own snapshots, and compacts the log
//	Raft's replicators      read the log and the snapshot
//	the cluster's           migrate the log, and update the identity
//
// Log.writing puts all changes to the log in one order. No lock that a reader needs is held across a write.
package store
