package consensus

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/mayfly/mayfly/cluster/internal/faults"
	"github.com/mayfly/mayfly/cluster/internal/peer"
	"github.com/mayfly/mayfly/cluster/internal/wait"
)

// A node's configuration is as stale as its log, so it must never stand between a live majority and an election.
// The library lets it do so in two ways, and this file closes both.

// commitPoll is how often a request that waits for a commit looks again.
const commitPoll = 2 * time.Millisecond

func isVoter(conf raft.Configuration, id raft.ServerID) bool {
	return slices.ContainsFunc(conf.Servers, func(s raft.Server) bool { return s.ID == id && s.Suffrage == raft.Voter })
}

// vouchFor lets a candidate past the library's check that this node's configuration lists it as a voter. A node that
// was down while the cluster grew would otherwise refuse every newer member.
//
// The algorithm has no such check: a candidate counts votes by its own configuration, and the comparison of logs
// keeps out one that is stale. The library uses the header's ID for the check alone and records the vote under its
// Addr, so any listed voter's ID will do.
func (t *transport) vouchFor(candidate *raft.RPCHeader) {
	if faults.Bug("stale-voters") {
		return
	}
	for _, server := range t.local.GetConfiguration().Configuration().Servers {
		if server.Suffrage == raft.Voter {
			candidate.ID = []byte(server.ID)
			return
		}
	}
}

func (t *transport) servePreVote(call peer.Request) ([]byte, error) {
	req := new(raft.RequestPreVoteRequest)
	if err := json.Unmarshal(call.Body, req); err != nil {
		return nil, err
	}
	t.vouchFor(&req.RPCHeader)
	t.forgetLeaderIfCandidate()
	return encodeJSON(t.deliver(raft.RPC{Command: req}))
}

// forgetLeaderIfCandidate keeps a leader that has gone from blocking an election.
//
// A snapshot that reaches a candidate makes the library note its sender as the leader, and only a follower ever times
// a leader out. The candidate would refuse every pre-vote for as long as it lost its own. A heartbeat that names no
// leader clears the note.
func (t *transport) forgetLeaderIfCandidate() {
	term := t.local.CurrentTerm()
	if _, leader := t.local.LeaderWithID(); leader != "" && t.local.State() == raft.Candidate {
		t.deliver(raft.RPC{Command: &raft.AppendEntriesRequest{RPCHeader: headerOf(""), Term: term}})
	}
}

// awaitDemotion holds back, until it is committed, a configuration in which its receiver has no vote. It returns
// false if this node stops leading first.
//
// Suppose that only the receiver had the entry when the leader died. The others would still need its vote, which it
// would refuse since its log is longer, and the library would not let it stand itself. The commit does not need the
// receiver, as it has no vote in the new configuration.
func (t *transport) awaitDemotion(to raft.ServerID, req *raft.AppendEntriesRequest) bool {
	for _, entry := range req.Entries {
		if entry.Type != raft.LogConfiguration || isVoter(raft.DecodeConfiguration(entry.Data), to) {
			continue
		}
		<-t.attached
		// An earlier leader's entry may be followed by one that gives the vote back, and then the commit does need
		// the receiver. This term's own is the latest for as long as it is not committed.
		if entry.Term != req.Term && isVoter(t.local.GetConfiguration().Configuration(), to) {
			continue
		}
		for t.local.CommitIndex() < entry.Index {
			if !wait.Sleep(t.net.Context(), commitPoll) || !t.leads(req.Term) {
				return false
			}
		}
	}
	return true
}

func (t *transport) leads(term uint64) bool {
	return t.local.State() == raft.Leader && t.local.CurrentTerm() == term
}
