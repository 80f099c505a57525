package consensus

import (
	"context"
	"testing"

	"github.com/hashicorp/raft"
)

// The late write is large and the message small, so the answer is there first.
func TestNoAnswerCountsAheadOfALateWrite(t *testing.T) {
	over, cancel := context.WithCancel(t.Context())
	cancel()
	for _, writer := range []string{"leader", "former leader"} {
		leader, follower := pair(t)
		replicate(t, leader, follower, entries(0, 1, 1), false) // opens the connection
		log := leader.folder.Log
		if writer != "leader" {
			log = follower.folder.Log
		}
		log.Overlap(func() bool { return true })
		if err := log.StoreLog(&raft.Log{Index: 1, Term: term, Data: make([]byte, 8<<20)}); err != nil {
			t.Fatal(err)
		}
		replicate(t, leader, follower, entries(0, 1, 1), true)
		if err := log.AwaitWritten(over, 1); err != nil {
			t.Errorf("Raft got a success while the %s's entry was not on disk", writer)
		}
	}
}
