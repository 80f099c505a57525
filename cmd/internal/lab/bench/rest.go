package bench

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

const (
	restKeys = 1_000_000
	// The cluster is watched for restTime after the keys fall due, and counts as idle in its last half.
	restTime = 30 * time.Second

	peakMemory, restMemory = "the peak", "memory at rest"
	idleCPU, idleFiles     = "idle CPU", "files written while idle"
)

func init() {
	register(suite{
		name: "rest",
		about: "1M keys, of which nine in ten expire at once, and then nothing happens. " +
			"Each figure is the worst of the three nodes.",
		trials: []trial{{"Mayfly", comeToRest}},
		rows: []row{
			{"Anonymous resident memory 30 s after 90% of the keys expired", "MB", restMemory, peakMemory,
				target{atMost: 0.3}},
			{"CPU of an idle node", "% of a core", idleCPU, "", target{atMost: 1, absolute: true}},
			{"Files that an idle node writes", "files", idleFiles, "", target{atMost: 0.5, absolute: true}},
		},
	})
}

func comeToRest(r *run) error {
	c, err := r.lab.StartCluster(3)
	if err != nil {
		return err
	}
	nodes, err := leaderFirst(c)
	if err != nil {
		return err
	}
	keys, watch := r.scaled(restKeys), time.Duration(float64(restTime)*min(r.scale, 1))
	start := time.Now()
	if err := r.fill(nodes[0], keys); err != nil {
		return err
	}
	due := time.Now().Add(time.Since(start) + time.Second) // setting the deadlines takes no longer than the filling
	err = r.writeEach(nodes[0], keys*9/10, func(pipe redis.Pipeliner, i int) {
		pipe.PExpireAt(r.ctx, cachedKey(i), due)
	})
	err = errors.Join(err, r.recordMemory(peakMemory, nodes), sleepUntil(r.ctx, due.Add(watch/2)))
	if err != nil {
		return err
	}
	return errors.Join(r.watchIdle(c.Nodes, due.Add(watch)), r.recordMemory(restMemory, nodes))
}

func (r *run) recordMemory(figure string, servers []*harness.Server) error {
	bytes, err := largestMemory(servers)
	r.record(figure, float64(bytes)/1e6)
	return err
}

func (r *run) watchIdle(nodes []*harness.Node, until time.Time) (err error) {
	cpu := func(n *harness.Node) float64 {
		seconds, failure := cpuSeconds([]*harness.Server{n.Server})
		err = errors.Join(err, failure)
		return seconds
	}
	var before []float64
	for _, n := range nodes {
		before = append(before, cpu(n))
	}
	start := time.Now()
	err = errors.Join(err, sleepUntil(r.ctx, until))
	var busiest, written float64
	for i, n := range nodes {
		busiest = max(busiest, 100*(cpu(n)-before[i])/time.Since(start).Seconds())
		files, failure := n.Files()
		if failure != nil {
			return fmt.Errorf("list %s: %w", n.Dir, failure)
		}
		for path := range files {
			if info, gone := os.Stat(path); gone != nil || info.ModTime().After(start) {
				written++
			}
		}
	}
	r.record(idleCPU, busiest)
	r.record(idleFiles, written)
	return err
}
