package consensus

import (
	"testing"

	"github.com/hashicorp/raft"
)

var justFollower = []string{"follower"}

// vote asks a node for its vote in the next term, and has it granted.
func vote(t *testing.T, candidate, voter *fakeRaft) {
	t.Helper()
	voteIn(t, term+1, candidate, voter)
}

func voteIn(t *testing.T, term uint64, candidate, voter *fakeRaft) {
	t.Helper()
	var resp raft.RequestVoteResponse
	sent := make(chan error)
	go func() {
		req := &raft.RequestVoteRequest{Term: term, LeadershipTransfer: true}
		sent <- candidate.RequestVote(raft.ServerID(voter.name), "", req, &resp)
	}()
	rpc := <-voter.Consumer()
	rpc.Respond(&raft.RequestVoteResponse{Term: term, Granted: true}, nil)
	if err := <-sent; err != nil || !resp.Granted {
		t.Fatalf("RequestVote returned %+v, %v", resp, err)
	}
}

func TestLeaseRunsFromBeforeAnAcceptedRequest(t *testing.T) {
	leader, follower := pair(t)
	follower.promise.ends = 0
	before := leader.now()
	replicate(t, leader, follower, entries(10, 1, 1), false)
	if leader.promised(term, justFollower, before) != 0 {
		t.Error("a refusal gave a lease")
	}
	replicate(t, leader, follower, entries(10, 1, 1), true)
	arrived := instant{monotonic: follower.promise.ends - promiseTime}
	if leader.promised(term, justFollower, before) != 1 {
		t.Error("an accepted request gave no lease")
	}
	if leader.promised(term+1, justFollower, before) != 0 || leader.promised(term, []string{"other"}, before) != 0 {
		t.Error("the lease holds for another term or member")
	}
	if leader.promised(term, justFollower, instant{monotonic: arrived.monotonic + leaseTime}) != 0 {
		t.Error("the lease runs from after the follower's promise")
	}
}

func TestNoVoteLeavesANodeWhileItsLeaderHasALease(t *testing.T) {
	for name, elect := range map[string]func(t *testing.T, follower, third *fakeRaft){
		"for another": func(t *testing.T, follower, third *fakeRaft) { vote(t, third, follower) },
		"for itself":  func(t *testing.T, follower, third *fakeRaft) { vote(t, follower, third) },
		"after a restart": func(t *testing.T, _, third *fakeRaft) {
			restarted := start(t, "follower", raft.Follower)
			third.peer.Store(new(restarted.net.Addr()))
			vote(t, third, restarted)
		},
		"after a restart in the candidate's term": func(t *testing.T, _, third *fakeRaft) {
			restarted := start(t, "follower", raft.Follower)
			third.peer.Store(new(restarted.net.Addr()))
			voteIn(t, restarted.CurrentTerm(), third, restarted)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			leader, follower := pair(t)
			third := start(t, "third", raft.Follower)
			third.promise = promise{}
			third.peer.Store(new(follower.net.Addr()))
			follower.peer.Store(new(third.net.Addr()))
			follower.promise.ends = 0 // the promise of its start would outlast the one under test
			replicate(t, leader, follower, entries(10, 1, 1), true)
			elect(t, follower, third)
			if leader.promised(term, justFollower, leader.now()) != 0 {
				t.Error("a later leader was elected during the lease")
			}
		})
	}
}

func TestTransferEndsTheLeaseOfItsOwnTermOnly(t *testing.T) {
	leader, follower := pair(t)
	before := leader.now()
	replicate(t, leader, follower, entries(10, 1, 1), true)
	sent := make(chan error)
	go func() {
		sent <- leader.TimeoutNow("follower", "", &raft.TimeoutNowRequest{}, &raft.TimeoutNowResponse{})
	}()
	rpc := <-follower.Consumer()
	if leader.promised(term, justFollower, before) != 0 {
		t.Error("the lease outlasted the order to stand")
	}
	rpc.Respond(&raft.TimeoutNowResponse{}, nil)
	if err := <-sent; err != nil {
		t.Fatal(err)
	}
	replicate(t, leader, follower, entries(11, 1, 1), true)
	if leader.promised(term, justFollower, before) != 0 {
		t.Error("the lease came back in the same term")
	}

	third := start(t, "third", raft.Follower)
	follower.peer.Store(new(third.net.Addr()))
	vote(t, follower, third)
	if left := third.promise.left(term+1, 0); left > 0 {
		t.Errorf("a voter holds up the transfer for %v", left)
	}
	third.promise.term = term + 1
	if third.promise.left(term+2, 0) <= 0 {
		t.Error("the transfer released a promise to a later leader")
	}
}
