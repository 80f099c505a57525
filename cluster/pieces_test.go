package cluster

import (
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func TestSmallWritesGoBetweenThePiecesOfLargeOnes(t *testing.T) {
	const pieces = 6
	for name, level := range map[string]uint32{"level 1 makes them wait": 1, "level 2": 2} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, network *fakeNetwork) {
				nodes := startCluster(t, 3, network.attach, func(cfg *Config) {
					cfg.Meta.Level, cfg.SnapshotBytes = level, 3<<20
				})
				_, followers := roles(t, nodes)
				n := followers[0]
				network.limitRate(50 << 20)
				var large sync.WaitGroup
				var done atomic.Int32
				for range 2 {
					large.Go(func() {
						n.write("large " + strings.Repeat("x", pieces<<20-100))
						done.Add(1)
					})
				}
				time.Sleep(time.Millisecond)
				small := 0
				for done.Load() == 0 {
					small = n.write("small")
				}
				large.Wait()
				if level == 1 && small > 1 || level == 2 && small < pieces-1 {
					t.Errorf("%d small writes were done by the end of the first large one", small)
				}
				if got := n.read().Counts; got["large"] != 2 || got["small"] != small {
					t.Errorf("the state is %v", got)
				}
				requireSameState(t, nodes...)
			})
		})
	}
}

func TestFollowerThatIsOneLargeEntryBehindNeedsNoSnapshot(t *testing.T) {
	simulate(t, func(t *testing.T, network *fakeNetwork) {
		nodes := startCluster(t, 3, network.attach, func(cfg *Config) { cfg.SnapshotBytes = 64 << 10 })
		leader, followers := roles(t, nodes)
		n := followers[0]
		n.write("k")
		network.silence(100*time.Millisecond, n)
		leader.write("k")
		leader.write("large " + strings.Repeat("x", 512<<10))
		if err := leader.SnapshotNow(); err != nil {
			t.Fatal(err)
		}
		n.write("k")
		if _, restores := n.sm.stats(); restores != 0 {
			t.Errorf("the follower was sent %d snapshots", restores)
		}
	})
}
