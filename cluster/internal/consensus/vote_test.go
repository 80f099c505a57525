package consensus

import (
	"testing"

	"github.com/hashicorp/raft"
)

func TestMemberLearnsThatItHasLostItsVoteOnlyOnceThatIsCommitted(t *testing.T) {
	for name, c := range map[string]struct {
		servers   []raft.Server
		entryTerm uint64
		held      bool
	}{
		"removed":            {[]raft.Server{{ID: "leader"}}, term, true},
		"demoted":            {[]raft.Server{{ID: "leader"}, {ID: "follower", Suffrage: raft.Nonvoter}}, term, true},
		"still a voter":      {[]raft.Server{{ID: "leader"}, {ID: "follower"}}, term, false},
		"a voter once again": {[]raft.Server{{ID: "leader"}}, term - 1, false},
	} {
		leader, follower := pair(t)
		// The entry is committed when the leader has looked three times.
		looks := 0
		leader.commitIndex = func() uint64 {
			looks++
			return uint64(8 + looks)
		}
		req := entries(10, 1, 0)
		change := req.Entries[0]
		change.Type, change.Term = raft.LogConfiguration, c.entryTerm
		change.Data = raft.EncodeConfiguration(raft.Configuration{Servers: c.servers})
		replicate(t, leader, follower, req, true)
		if held := looks == 3; held != c.held {
			t.Errorf("%s: the leader looked at its commit index %d times before it sent the entry", name, looks)
		}
	}
}

func TestCandidateForgetsItsLeaderBeforeItAnswersAPreVote(t *testing.T) {
	for state, want := range map[raft.RaftState]bool{raft.Candidate: true, raft.Follower: false} {
		asker, voter := start(t, "asker", raft.Candidate), start(t, "voter", state)
		asker.peer.Store(new(voter.net.Addr()))
		sent := make(chan error)
		go func() {
			req := &raft.RequestPreVoteRequest{Term: term + 1}
			sent <- asker.RequestPreVote("voter", "", req, new(raft.RequestPreVoteResponse))
		}()
		rpc := <-voter.Consumer()
		heartbeat, forgot := rpc.Command.(*raft.AppendEntriesRequest)
		if forgot {
			if len(heartbeat.ID) > 0 || heartbeat.Term != term {
				t.Errorf("the heartbeat is %+v", heartbeat)
			}
			rpc.Respond(new(raft.AppendEntriesResponse), nil)
			rpc = <-voter.Consumer()
		}
		rpc.Respond(new(raft.RequestPreVoteResponse), nil)
		if err := <-sent; err != nil || forgot != want {
			t.Errorf("a %v forgot its leader: %v, %v", state, forgot, err)
		}
	}
}
