package cluster

import (
	"slices"
	"testing"
	"time"
)

func benchmarkOnEachRole(b *testing.B, run func(*testing.B, *testNode)) {
	leader, followers := roles(b, startCluster(b, 3, func(cfg *Config) { cfg.NoSync = false }))
	b.Run("leader", func(b *testing.B) { run(b, leader) })
	b.Run("follower", func(b *testing.B) { run(b, followers[0]) })
}

func BenchmarkPropose(b *testing.B) {
	benchmarkOnEachRole(b, func(b *testing.B, n *testNode) {
		for b.Loop() {
			n.write("k")
		}
	})
}

func BenchmarkBarrier(b *testing.B) {
	benchmarkOnEachRole(b, func(b *testing.B, n *testNode) {
		for b.Loop() {
			if _, err := n.Barrier(soon()); err != nil {
				b.Fatal(err)
			}
		}
	})
}

// BenchmarkFailover reports how long a follower's write waits when the leader is cut off.
func BenchmarkFailover(b *testing.B) {
	nodes := startCluster(b, 3, func(cfg *Config) { cfg.NoSync = false })
	var pauses []time.Duration
	for b.Loop() {
		leader, followers := roles(b, nodes)
		followers[0].write("k")
		start := time.Now()
		leader.crash()
		followers[0].write("k")
		pauses = append(pauses, time.Since(start))
		joining(followers...)(&leader.conf)
		leader.start().ready()
	}
	slices.Sort(pauses)
	b.ReportMetric(float64(pauses[len(pauses)/2].Milliseconds()), "median-ms")
	b.ReportMetric(float64(slices.Max(pauses).Milliseconds()), "max-ms")
}
