package cluster

import (
	"slices"
	"strings"
	"sync"
	"testing"
)

func shrinkingToThree(cfg *Config) { cfg.ShrinkTo = 3 }

// stopTogether stops the nodes as a scheduler would: cleanly, and all at once.
func stopTogether(nodes ...*testNode) {
	for _, n := range nodes {
		n.health.SetLeaving()
	}
	var stopping sync.WaitGroup
	for _, n := range nodes {
		stopping.Go(func() {
			n.HandOver()
			n.stop()
		})
	}
	stopping.Wait()
}

func TestThreeOfFiveStopAtOnceAndTheRestGoOn(t *testing.T) {
	t.Parallel()
	nodes := startCluster(t, 5, shrinkingToThree)
	leader, followers := roles(t, nodes)
	gone, left := []*testNode{leader, followers[0], followers[1]}, followers[2:]
	stopTogether(gone...)
	left[0].write("k")
	if voters := left[0].consensus.Voters(); len(voters) != 3 {
		t.Fatalf("the voters are %v, want three", voters)
	}
	for _, n := range gone {
		joining(left...)(&n.conf)
		n.start()
	}
	awaitVoters(t, left[0], nodes...)
	if got := requireSameState(t, nodes...).Counts["k"]; got != 1 {
		t.Errorf("counted %d writes", got)
	}
}

func TestSilentVotersLoseTheirVotesBeforeOneThatStops(t *testing.T) {
	t.Parallel()
	leader, followers := roles(t, startCluster(t, 5, shrinkingToThree))
	followers[0].crash()
	followers[1].crash()
	stopTogether(followers[2])
	leader.write("k")
	want := []string{leader.origin.ID, followers[2].origin.ID, followers[3].origin.ID}
	got := leader.consensus.Voters()
	slices.Sort(want)
	slices.Sort(got)
	if !slices.Equal(got, want) {
		t.Errorf("the voters are %v, want %v", got, want)
	}
}

func TestVotersKeepTheirVotesWhenTheWholeClusterStops(t *testing.T) {
	t.Parallel()
	nodes := startCluster(t, 5, shrinkingToThree)
	leader, followers := roles(t, nodes)
	for _, n := range nodes {
		n.health.SetLeaving()
	}
	followers[0].HandOver()
	if voters := leader.consensus.Voters(); len(voters) != 5 {
		t.Errorf("the voters are %v, want all five", voters)
	}
}

func TestVoterKeepsItsVoteWithoutShrinkTo(t *testing.T) {
	t.Parallel()
	leader, followers := roles(t, startCluster(t, 4))
	stopTogether(followers[0])
	if voters := leader.consensus.Voters(); len(voters) != 4 {
		t.Errorf("the voters are %v, want all four", voters)
	}
}

func TestShrinkingBelowThreeIsRefused(t *testing.T) {
	t.Parallel()
	err := newNode(t, "n", func(cfg *Config) { cfg.ShrinkTo = 2 }).tryStart()
	if err == nil || !strings.Contains(err.Error(), "at least 3") {
		t.Errorf("got %v", err)
	}
}

func TestCaughtUpNodeAwaitsItsVoteUnlessItIsAReadReplica(t *testing.T) {
	t.Parallel()
	first := startCluster(t, 1)[0]
	replica := newNode(t, "replica", joining(first), readReplica).start().ready()
	second := newNode(t, "second", joining(first)).start()
	// The leader promotes no node that is leaving.
	second.health.SetLeaving()
	second.ready()
	if first.AwaitsVote() || replica.AwaitsVote() || !second.AwaitsVote() {
		t.Errorf("awaiting a vote: voter %t, read replica %t, newcomer %t",
			first.AwaitsVote(), replica.AwaitsVote(), second.AwaitsVote())
	}
}
