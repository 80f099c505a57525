package consensus

import (
	"context"
	"errors"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/hashicorp/raft"

	"github.com/mayfly/mayfly/cluster/internal/wait"
)

// The library takes any silence of a fixed length for a death, and a follower looks only at random moments. But a
// process can stand still: Go's collector stops every goroutine until the last has left a long copy, and on a busy
// machine that can outlast a timeout. Every node applies the same entries, so they tend to stand still together.
//
// So the library's own timeouts are set to maxSilence, and the failureDetector applies the real ones. None of this
// bears on safety, which rests on terms and on the lease's own clocks.
const (
	// maxSilence is the longest that heavy work or a stall can put off an election.
	maxSilence = 10 * ElectionTimeout
	// candidateStagger separates the voters' bids to replace a dead leader, so that they do not split the vote.
	candidateStagger = 50 * time.Millisecond
	// checkEvery is the longest that the detector sleeps. If it wakes stalledAfter late, the process stood still.
	checkEvery, stalledAfter = 50 * time.Millisecond, 200 * time.Millisecond
)

// A failureDetector makes a follower stand for election when its leader is silent, and a leader step down when a
// majority is. It belongs to one goroutine.
type failureDetector struct {
	node *Node
	// resumed is when this process last came out of a stall. It cannot tell who was silent before that.
	resumed time.Time
	// leadTerm is the latest term in which this node was seen to lead, first at leadSince.
	leadTerm  uint64
	leadSince time.Time
}

func (d *failureDetector) run() {
	for {
		pause := d.check()
		due := time.Now().Add(pause)
		if !wait.Sleep(d.node.ctx, pause) {
			return
		}
		if time.Since(due) > stalledAfter {
			d.resumed = time.Now()
		}
	}
}

// check returns how long to wait before the next.
func (d *failureDetector) check() time.Duration {
	n := d.node
	voters := n.Voters()
	switch term, leader := n.Leader(); leader {
	case "":
		n.timeouts.set(leaderless)
		if slices.Equal(voters, []string{n.ID()}) && n.raft.State() == raft.Follower {
			n.CheckLeaderNow()
		}
	case n.ID():
		n.timeouts.set(leading)
		d.checkFollowers(term, voters)
	default:
		return d.checkLeader(term, leader, voters)
	}
	return checkEvery
}

func (d *failureDetector) checkLeader(term uint64, leader string, voters []string) time.Duration {
	n := d.node
	rank := slices.Index(voters, n.ID())
	timeout := ElectionTimeout + time.Duration(rank+1)*candidateStagger
	silence := time.Since(n.raft.LastContact())
	if silence < timeout {
		n.timeouts.set(following)
	}
	if silence < suspectAfter {
		n.leaderGoneIn.Store(0)
		return min(checkEvery, suspectAfter-silence)
	}
	// Calls that time out in a stall close their connections too, so that sign counts only if there is no excuse.
	excused := d.excused(silence)
	gone := !excused && !n.cfg.Net.HasCaller(leader) || d.hasExited(leader)
	if gone {
		n.leaderGoneIn.Store(term)
	} else {
		n.leaderGoneIn.Store(0)
	}
	switch {
	case silence >= timeout && (gone || !excused):
		n.CheckLeaderNow()
	case gone && rank >= 0:
		n.replaceLeader(voters, leader)
		return pollEvery
	case silence < timeout:
		return min(checkEvery, timeout-silence)
	}
	return checkEvery
}

func (d *failureDetector) checkFollowers(term uint64, voters []string) {
	n := d.node
	if term != d.leadTerm {
		d.leadTerm, d.leadSince = term, time.Now()
	}
	silences := make([]time.Duration, len(voters))
	for i, id := range voters {
		if id != n.ID() {
			silences[i] = min(time.Since(d.leadSince), time.Since(n.transport.answers.last(id)))
		}
	}
	slices.Sort(silences)
	if silence := silences[Quorum(len(voters))-1]; silence > ElectionTimeout && !d.excused(silence) {
		// The library has no call for stepping down, but does so at a heartbeat of its own term. This one names no
		// leader. If Raft has no room for it, the next check tries again.
		n.transport.offer(&raft.AppendEntriesRequest{RPCHeader: headerOf(""), Term: term})
	}
}

// excused reports whether a silence past the timeout may be due to something other than a failure.
func (d *failureDetector) excused(silence time.Duration) bool {
	return silence < maxSilence && (time.Since(d.resumed) < ElectionTimeout/2 || d.node.cfg.Busy())
}

// hasExited reports whether a member's machine says that nothing listens on its port, which no stall explains.
func (d *failureDetector) hasExited(id string) bool {
	ctx, cancel := context.WithTimeout(d.node.ctx, checkEvery)
	defer cancel()
	conn, err := d.node.cfg.Net.Acquire(ctx, id)
	if err == nil {
		conn.Release()
	}
	return errors.Is(err, syscall.ECONNREFUSED)
}

// CheckLeaderNow makes a follower stand for election at once if it has heard from no leader for ElectionTimeout.
func (n *Node) CheckLeaderNow() { n.timeouts.checkNow() }

// answers records when each member last answered an AppendEntries.
type answers struct {
	mu sync.Mutex
	at map[string]time.Time
}

func (a *answers) note(id string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.at[id] = time.Now()
}

func (a *answers) last(id string) time.Time {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.at[id]
}
