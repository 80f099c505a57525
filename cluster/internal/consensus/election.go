package consensus

import (
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/mayfly/mayfly/cluster/internal/wait"
)

// candidateStagger separates the voters' bids to replace a dead leader, so that they do not split the vote.
const candidateStagger = 50 * time.Millisecond

// watchSilence makes Raft notice a silent leader on time. Left alone it looks at random moments and takes up to three
// timeouts, which would force a timeout so short that load could trip it.
func (n *Node) watchSilence() {
	for {
		voters := n.Voters()
		rank := slices.Index(voters, n.ID())
		if len(voters) == 1 && rank == 0 && n.raft.State() == raft.Follower {
			n.CheckLeaderNow()
		}
		pause := ElectionTimeout + time.Duration(rank+1)*candidateStagger
		if _, leader := n.Leader(); leader != "" && leader != n.ID() {
			pause -= time.Since(n.raft.LastContact())
			if pause <= 0 {
				n.CheckLeaderNow()
				pause = candidateStagger
			}
		}
		if !wait.Sleep(n.ctx, pause) {
			return
		}
	}
}

// CheckLeaderNow makes a follower stand for election at once if it has heard from no leader for a timeout. Raft checks
// that whenever its timeout is lowered, so the timeout is raised by a nanosecond and put back.
func (n *Node) CheckLeaderNow() {
	n.reloading.Lock()
	defer n.reloading.Unlock()
	conf := n.raft.ReloadableConfig()
	for _, timeout := range []time.Duration{ElectionTimeout + 1, ElectionTimeout} {
		conf.HeartbeatTimeout, conf.ElectionTimeout = timeout, timeout
		if err := n.raft.ReloadConfig(conf); err != nil {
			n.cfg.Log.Error("reload Raft's timeouts", "error", err)
		}
	}
}
