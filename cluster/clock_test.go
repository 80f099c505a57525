package cluster

import (
	"sync/atomic"
	"testing"
	"time"
)

// behind is how far a node's cluster time trails the true time.
func (n *testNode) behind() time.Duration { return time.Since(time.UnixMilli(n.Now())) }

// restartTwoOfThree stops a cluster for a while, and starts two nodes again, one of them with a wrong clock.
func restartTwoOfThree(nodes []*testNode, down, skew time.Duration) {
	for _, n := range nodes {
		n.crash()
	}
	time.Sleep(down)
	nodes[0].conf.Clock = newFakeClock(skew, 1)
	nodes[0].start()
	nodes[1].start()
}

func TestColdStartFromASlowClockCutsNoTTLShort(t *testing.T) {
	simulate(t, func(t *testing.T, network *fakeNetwork) {
		var hasDeadlines atomic.Bool
		hasDeadlines.Store(true)
		nodes := startCluster(t, 3, network.attach, func(cfg *Config) { cfg.HasDeadlines = hasDeadlines.Load })
		// Down for so long that the log cannot tell which clock is right.
		restartTwoOfThree(nodes, 2*time.Hour, -time.Hour)
		nodes[1].ready().write("k")
		set, began := nodes[1].read().Time, time.Now()
		nodes[2].start().ready()
		for _, n := range nodes {
			time.Sleep(5 * time.Second)
			if err := n.Transfer(t.Context(), n.conf.Name); err != nil {
				t.Fatal(err)
			}
		}
		time.Sleep(5 * time.Second)
		passed := time.Duration(nodes[2].Now()-set) * time.Millisecond
		if truly := time.Since(began); passed > truly+truly/1000 {
			t.Errorf("%v of cluster time passed in %v", passed, truly)
		}

		hasDeadlines.Store(false)
		time.Sleep(3 * time.Second)
		for _, n := range nodes {
			if n.behind().Abs() > 10*time.Millisecond {
				t.Errorf("with no deadline left, %s is still %v behind", n.conf.Name, n.behind())
			}
		}
	})
}

func TestColdStartFindsTheRightClockWhereItCan(t *testing.T) {
	for name, c := range map[string]struct {
		down, skew time.Duration
		third      bool
	}{
		"the slow clock is behind the log": {down: time.Minute, skew: -time.Hour},
		"the third node is a little late":  {down: 2 * time.Hour, skew: -time.Hour, third: true},
		"the wrong clock is fast":          {down: time.Minute, skew: time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, network *fakeNetwork) {
				nodes := startCluster(t, 3, network.attach)
				restartTwoOfThree(nodes, c.down, c.skew)
				if c.third {
					time.Sleep(3 * time.Second)
					nodes[2].start()
				}
				n := nodes[0].ready()
				n.write("k")
				if off := time.Since(time.UnixMilli(n.read().Time)); off.Abs() > time.Second {
					t.Errorf("the first write's stamp is %v behind", off)
				}
			})
		})
	}
}

func TestClusterTimeKeepsToTheMajorityWhenTheLeadersClocksRunSlow(t *testing.T) {
	simulate(t, func(t *testing.T, network *fakeNetwork) {
		nodes := startCluster(t, 3, network.attach, func(cfg *Config) {
			if cfg.Name == "n1" {
				cfg.Clock = newFakeClock(0, 0.9)
			}
		})
		if err := nodes[0].Transfer(t.Context(), "n1"); err != nil {
			t.Fatal(err)
		}
		time.Sleep(30 * time.Second)
		if skew, behind := nodes[0].Status().Skew, nodes[0].behind(); skew > -2*time.Second || behind > time.Second/5 {
			t.Errorf("the leader's skew is %v, and cluster time is %v behind", skew, behind)
		}
	})
}
