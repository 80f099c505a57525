package snapshot

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mayfly/mayfly/cluster/internal/wait"
)

// All nodes apply the same log, so their snapshots fall due together. A commit needs only a majority: if the nodes
// save one at a time, it need not wait for any node that is saving. Turns are a courtesy, and nothing depends on them.
const (
	// leastForTurns is the size below which a snapshot is over too soon to matter.
	leastForTurns = 16 << 20
	// maxTurnWait keeps a member whose save is stuck from holding up the others.
	maxTurnWait = time.Minute
	// turnPause, times a member's rank, passes between its attempts, so that two who have collided do not again.
	turnPause = 50 * time.Millisecond
	// AskTimeout is how long a member may take to say whether it is saving.
	AskTimeout = 250 * time.Millisecond
)

// Peers is what taking turns needs of the other members.
type Peers interface {
	// Members returns the IDs of all members, and this node's own.
	Members() (all []string, self string)
	// Saving returns a member's Manager.Saving, or false if it does not answer.
	Saving(ctx context.Context, id string) bool
}

// turn is this node's claim to be the one that saves.
type turn struct {
	peers   Peers
	claimed atomic.Bool
}

// await returns with the turn claimed, once no other member claims it or the wait has to end. A node claims before it
// asks, so of two that ask at once, at least one sees the other.
func (t *turn) await(ctx context.Context, overdue func() bool) {
	all, self := t.peers.Members()
	slices.Sort(all)
	rank, _ := slices.BinarySearch(all, self)
	others := slices.DeleteFunc(all, func(id string) bool { return id == self })
	giveUp := time.Now().Add(maxTurnWait)
	for {
		t.claimed.Store(true)
		if overdue() || !time.Now().Before(giveUp) || !t.anySaving(ctx, others) {
			return
		}
		t.claimed.Store(false)
		if !wait.Sleep(ctx, time.Duration(1+rank)*turnPause) {
			return
		}
	}
}

func (t *turn) anySaving(ctx context.Context, ids []string) bool {
	var saving atomic.Bool
	var asking sync.WaitGroup
	for _, id := range ids {
		asking.Go(func() {
			if t.peers.Saving(ctx, id) {
				saving.Store(true)
			}
		})
	}
	asking.Wait()
	return saving.Load()
}

// Saving reports whether this node has taken its turn to save a snapshot, or is trying to.
func (m *Manager) Saving() bool { return m.turn.claimed.Load() }

// takeInTurn is take for a snapshot that the log has called for. It waits for no more than half a threshold of log.
func (m *Manager) takeInTurn() bool {
	if m.cfg.Folder.Snapshots.Latest().Size < leastForTurns {
		return m.take()
	}
	defer m.turn.claimed.Store(false)
	m.turn.await(m.ctx, func() bool { return m.Unsaved() >= m.threshold()*3/2 })
	return m.take()
}
