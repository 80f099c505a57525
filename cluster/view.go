package cluster

import (
	"context"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/mayfly/mayfly/cluster/internal/peer"
)

// candidateStagger separates the voters' bids for a dead leader's seat, so
// that they do not split the vote.
const candidateStagger = 50 * time.Millisecond

// A view is a stretch of time in which this node's idea of the leader holds.
type view struct {
	term   uint64
	leader string // empty if there is none
	own    *Term  // set if the leader is this node
	// ctx ends with the view, and so ends every call to that leader.
	ctx    context.Context
	cancel context.CancelFunc
}

func (c *Cluster) newView(term uint64, leader string) *view {
	v := &view{term: term, leader: leader}
	v.ctx, v.cancel = context.WithCancel(c.ctx)
	if leader != "" && leader == c.origin.ID {
		v.own = newTerm(v.ctx, c, term)
	}
	return v
}

// awaitLeader returns a view that has a leader, or nil once the node stops.
func (c *Cluster) awaitLeader() *view {
	for c.ctx.Err() == nil {
		v := c.view.Load()
		if v.leader != "" {
			return v
		}
		<-v.ctx.Done()
	}
	return nil
}

// watchLeader keeps the view in step with Raft.
func (c *Cluster) watchLeader() {
	changed := newSignal()
	// The filter runs on Raft's main loop, where nothing may block. Raising a
	// signal from it loses no change, as a channel of observations could.
	c.raft.RegisterObserver(raft.NewObserver(nil, false, func(*raft.Observation) bool {
		changed.raise()
		return false
	}))
	for ok := true; ok; ok = changed.wait(c.ctx) {
		term, leader := c.currentLeader()
		old := c.view.Load()
		if leader == old.leader && (term == old.term || leader == "") {
			continue
		}
		v := c.newView(term, leader)
		c.view.Store(v)
		old.cancel()
		if leader == "" {
			c.log.Info("no leader", "term", term)
			continue
		}
		c.log.Info("leader elected", "leader", c.member(leader).Name, "term", term)
		if v.own != nil {
			c.work.Go(v.own.run)
		}
	}
}

func (c *Cluster) currentLeader() (term uint64, leader string) {
	for {
		term = c.raft.CurrentTerm()
		_, id := c.raft.LeaderWithID()
		if c.raft.CurrentTerm() == term {
			return term, string(id)
		}
	}
}

// watchSilence makes Raft notice a silent leader on time. Left alone it looks
// at random moments and takes up to three timeouts, which would force a
// timeout so short that load could trip it.
func (c *Cluster) watchSilence() {
	for {
		voters := c.voters()
		rank := slices.Index(voters, c.origin.ID)
		if len(voters) == 1 && rank == 0 && c.raft.State() == raft.Follower {
			c.checkLeaderNow()
		}
		pause := electionTimeout + time.Duration(rank+1)*candidateStagger
		if _, leader := c.currentLeader(); leader != "" && leader != c.origin.ID {
			if left := pause - time.Since(c.raft.LastContact()); left > 0 {
				pause = left
			} else {
				c.checkLeaderNow()
				pause = candidateStagger
			}
		}
		if !peer.Sleep(c.ctx, pause) {
			return
		}
	}
}

// checkLeaderNow makes a follower stand for election at once if it has heard
// from no leader for a timeout. Raft checks that whenever its timeout is lowered.
func (c *Cluster) checkLeaderNow() {
	c.reloading.Lock()
	defer c.reloading.Unlock()
	conf := c.raft.ReloadableConfig()
	for _, timeout := range []time.Duration{electionTimeout + 1, electionTimeout} {
		conf.HeartbeatTimeout, conf.ElectionTimeout = timeout, timeout
		if err := c.raft.ReloadConfig(conf); err != nil {
			c.log.Error("reload Raft's timeouts", "error", err)
		}
	}
}
