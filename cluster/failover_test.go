package cluster

import (
	"fmt"
	"testing"
	"time"
)

func TestPauseInWritesWhenTheLeaderExits(t *testing.T) {
	for _, tc := range []struct {
		nodes       int
		level       uint32
		least, most time.Duration
	}{
		// The least is the lease of the leader's build.
		{3, 2, 150 * time.Millisecond, 250 * time.Millisecond},
		{5, 2, 150 * time.Millisecond, 250 * time.Millisecond},
		{3, 1, 300 * time.Millisecond, 450 * time.Millisecond},
	} {
		t.Run(fmt.Sprintf("%d nodes at level %d", tc.nodes, tc.level), func(t *testing.T) {
			simulate(t, func(t *testing.T, network *fakeNetwork) {
				atLevel := func(cfg *Config) { cfg.Meta.Level = tc.level }
				leader, followers := roles(t, startCluster(t, tc.nodes, network.attach, atLevel))
				time.Sleep(time.Second)
				n := followers[0]
				n.write("k")
				term, exited := n.consensus.CurrentTerm(), time.Now()
				leader.net.Close()
				n.write("k")
				pause, elections := time.Since(exited), n.consensus.CurrentTerm()-term
				if pause < tc.least || pause > tc.most || elections != 1 {
					t.Errorf("writes paused for %v, and %d elections", pause, elections)
				}
			})
		})
	}
}

func TestLeaderThatStallsWithItsConnectionsOpenIsKept(t *testing.T) {
	simulate(t, func(t *testing.T, network *fakeNetwork) {
		leader, _ := roles(t, startCluster(t, 3, network.attach))
		term := leader.consensus.CurrentTerm()
		for range 10 {
			leader.write("k")
			network.silence(350*time.Millisecond, leader)
			time.Sleep(time.Second)
		}
		if now := leader.consensus.CurrentTerm(); now != term {
			t.Errorf("the term rose from %d to %d", term, now)
		}
	})
}
