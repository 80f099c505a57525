package consensus

import (
	"cmp"
	"context"
	"encoding/json"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/mayfly/mayfly/cluster/internal/peer"
)

// Silence may be a stall, and so is waited out. But a process that ends closes its connections at once, and a follower
// that sees this need not wait:
//
//	last heard ------ suspectAfter ------ promiseTime
//	    x killed      poll, stand         votes leave, a leader is elected
//
// It polls the other voters. If a majority see the leader gone, the one with the best log stands, so the vote is not
// split. The poll takes the place of the library's pre-vote, which a voter refuses until its own timeout has passed.
//
// A closed connection proves no death, so none of this bears on safety. The votes are held back until the lease has run
// out, as in any election. If a poll leads nowhere, the ordinary timeouts still follow.
const (
	// suspectAfter is above the longest pause between heartbeats. It is below promiseTime, so that the poll and the
	// candidate's own writes are done when the votes may leave.
	suspectAfter = 150 * time.Millisecond
	pollEvery    = 10 * time.Millisecond
	pollTimeout  = 100 * time.Millisecond
)

// A pollAnswer is a voter's view of its leader, and its claim to succeed it.
type pollAnswer struct {
	Term uint64
	// LeaderGone says that the voter follows that term's leader, and has seen it hang up.
	LeaderGone          bool
	LastTerm, LastIndex uint64
	ID                  string
}

// outranks is a total order, in which a voter comes before all who would refuse it their vote.
func (a pollAnswer) outranks(b pollAnswer) bool {
	byLog := cmp.Or(cmp.Compare(a.LastTerm, b.LastTerm), cmp.Compare(a.LastIndex, b.LastIndex))
	return byLog > 0 || byLog == 0 && a.ID < b.ID
}

func (n *Node) ownAnswer() pollAnswer {
	term, leader := n.Leader()
	own := pollAnswer{Term: term, LeaderGone: leader != "" && n.leaderGoneIn.Load() == term, ID: n.ID()}
	snapshot := n.cfg.Folder.Snapshots.Latest()
	own.LastTerm, own.LastIndex = snapshot.Term, snapshot.Index
	var entry raft.Log
	if last := n.raft.LastIndex(); last > snapshot.Index && n.cfg.Folder.Log.GetLog(last, &entry) == nil {
		own.LastTerm, own.LastIndex = entry.Term, last
	}
	return own
}

func (n *Node) servePoll(peer.Request) ([]byte, error) {
	<-n.transport.attached
	return json.Marshal(n.ownAnswer())
}

// poll returns the answers that come in time. A build of level 1 gives none.
func (n *Node) poll(voters []string, leader string) []pollAnswer {
	ctx, cancel := context.WithTimeout(n.ctx, pollTimeout)
	defer cancel()
	arrived := make(chan pollAnswer, len(voters))
	var asking sync.WaitGroup
	for _, id := range voters {
		if id == n.ID() || id == leader {
			continue
		}
		asking.Go(func() {
			var answer pollAnswer
			reply, err := n.cfg.Net.Call(ctx, id, pollTimeout, peer.OpPoll)
			if err == nil && json.Unmarshal(reply, &answer) == nil {
				arrived <- answer
			}
		})
	}
	asking.Wait()
	close(arrived)
	var answers []pollAnswer
	for answer := range arrived {
		answers = append(answers, answer)
	}
	return answers
}

// shouldStand defers to a better voter even if that has yet to see the leader gone, or both might stand.
func shouldStand(own pollAnswer, others []pollAnswer, voters int) bool {
	agreed := 1
	for _, other := range others {
		if other.Term > own.Term || other.outranks(own) {
			return false
		}
		if other.Term == own.Term && other.LeaderGone {
			agreed++
		}
	}
	return own.LeaderGone && agreed >= Quorum(voters)
}

// replaceLeader stands for election if the poll says so.
func (n *Node) replaceLeader(voters []string, leader string) {
	others := n.poll(voters, leader)
	own := n.ownAnswer()
	// The poll took time, in which the leader may have spoken.
	if !shouldStand(own, others, len(voters)) || time.Since(n.raft.LastContact()) < suspectAfter {
		return
	}
	n.cfg.Log.Info("the leader has hung up on a majority: standing for election", "leader_id", leader)
	// This is how a leader hands over. Unlike that, it releases no promise.
	n.transport.deliver(raft.RPC{Command: &raft.TimeoutNowRequest{RPCHeader: headerOf(n.ID())}})
}
