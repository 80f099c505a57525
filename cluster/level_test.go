package cluster

import (
	"fmt"
	"testing"
)

// startAtLevel starts a node with a build of the level. Its opening command names the cluster's level.
func startAtLevel(n *testNode, level uint32) {
	started := make(chan *Cluster, 1)
	n.conf.Meta.Level = level
	n.conf.Opening = func() []byte {
		c := <-started
		started <- c
		return fmt.Append(nil, "opening-at-", c.Level())
	}
	started <- n.start().Cluster
}

func TestARiseInLevelBringsAnOpeningAndASnapshot(t *testing.T) {
	t.Parallel()
	var nodes []*testNode
	for i := range 3 {
		n := newNode(t, fmt.Sprint("n", i+1), expecting(3), joining(nodes...))
		startAtLevel(n, 1)
		n.conf.PeerListen = n.PeerAddr()
		nodes = append(nodes, n)
	}
	upgrade := func(n *testNode) {
		n.stop()
		startAtLevel(n, 2)
		n.ready()
	}
	for _, n := range nodes {
		n.ready()
	}
	leader, followers := roles(t, nodes)
	upgrade(leader)
	upgrade(followers[0])
	for _, n := range nodes {
		if got := n.read().Counts; n.Level() != 1 || got["opening-at-1"] == 0 || n.Status().SnapshotIndex != 0 {
			t.Fatalf("with one old member, %s is at level %d with %v: %+v", n.conf.Name, n.Level(), got, n.Status())
		}
	}

	// The last member goes as a follower, so that no new term brings an opening of its own.
	last := followers[1]
	last.stop()
	leader, _ = roles(t, []*testNode{leader, followers[0]})
	before := leader.Status().AppliedIndex
	startAtLevel(last, 2)
	for _, n := range nodes {
		eventually(t, n.conf.Name+" has the new level's opening, and a snapshot", func() bool {
			return n.sm.ledger().Counts["opening-at-2"] > 0 && n.Status().SnapshotIndex > before
		})
	}
}
