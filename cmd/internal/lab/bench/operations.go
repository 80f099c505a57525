package bench

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

const (
	killPause, stopPause                = "pause on kill -9", "pause on SIGTERM"
	saturatedSets, saturatedSnapshots   = "saturated SETs", "snapshots while saturated"
	replaceTime, replaceLoads, hashTime = "time to replace", "snapshots loaded", "time to hash"
)

func init() {
	register(suite{
		name:  "failover",
		about: "The longest wait of a client that writes through a follower without pause. Any error fails the run.",
		trials: []trial{
			{"kill -9", failover(killPause, func(n *harness.Node) error { n.Kill(); return nil })},
			{"SIGTERM", failover(stopPause, func(n *harness.Node) error { return n.Terminate() })},
		},
		rows: []row{
			{"Longest pause when the leader is killed", "ms", killPause, "", target{atMost: 250, absolute: true}},
			{"Longest pause when the leader gets SIGTERM", "ms", stopPause, "", target{atMost: 150, absolute: true}},
		},
	})
	register(suite{
		name: "saturation",
		about: "30 s of pipelined SETs on all three nodes over 1M keys, while each takes snapshot after snapshot. " +
			"Any election fails the run.",
		trials: []trial{{"Mayfly", saturate}},
		rows: []row{
			{"SETs with no election", "ops/s", saturatedSets, "", target{}},
			{"Snapshots taken meanwhile", "snapshots", saturatedSnapshots, "", target{}},
		},
	})
	register(suite{
		name:   "replace",
		about:  "One of three nodes with 5M keys is wiped and started again, under pipelined SETs at full speed.",
		trials: []trial{{"Mayfly", replaceNode}},
		rows: []row{
			{"From the new node's start to its vote", "s", replaceTime, "", target{}},
			{"Snapshots that it loads", "snapshots", replaceLoads, "", target{atMost: 1, absolute: true}},
			{"One digest of the keys, as an audit takes", "s", hashTime, "", target{}},
		},
	})
}

func failover(figure string, end func(*harness.Node) error) func(*run) error {
	return func(r *run) error {
		c, leader, err := r.startLed()
		if err != nil {
			return err
		}
		client := c.Others(leader)[0].Client()
		var writes atomic.Int64
		var longest time.Duration
		write := func() error {
			began := time.Now()
			err := client.Incr(r.ctx, "counter").Err()
			longest = max(longest, time.Since(began))
			writes.Add(1)
			return err
		}
		advance := func() error {
			goal := writes.Load() + 200
			return harness.Poll(func() error {
				if writes.Load() < goal {
					return errors.New("the writes have stopped")
				}
				return nil
			})
		}
		if err := r.beside(write, func() error { return errors.Join(advance(), end(leader), advance()) }); err != nil {
			return err
		}
		r.record(figure, millis(longest))
		return nil
	}
}

// overwriter returns a step that rewrites the next stretch of the keys that fill made.
func (r *run) overwriter(s *harness.Server, keys int, written *atomic.Int64) func() error {
	const stretch = 1000
	client := s.Client()
	return func() error {
		end := int(written.Add(stretch))
		_, err := client.Pipelined(r.ctx, func(pipe redis.Pipeliner) error {
			for i := end - stretch; i < end; i++ {
				pipe.Set(r.ctx, fmt.Sprintf("key:%012d", i%keys), doomedValue, time.Hour)
			}
			return nil
		})
		return err
	}
}

func saturate(r *run) error {
	servers, err := r.startTrio()
	if err != nil {
		return err
	}
	keys, leader := r.scaled(1_000_000), servers[0]
	before, err := leader.InfoInt("raft_term")
	if err := errors.Join(err, r.fill(leader, keys)); err != nil {
		return err
	}
	began := time.Now()
	end := began.Add(time.Duration(r.scaled(30_000)) * time.Millisecond)
	var written, snapshots atomic.Int64
	var load errgroup.Group
	for _, s := range servers {
		client := s.Client()
		save := func() error { snapshots.Add(1); return client.Save(r.ctx).Err() }
		for _, step := range []func() error{save, r.overwriter(s, keys, &written), r.overwriter(s, keys, &written)} {
			load.Go(func() error { return r.beside(step, func() error { return sleepUntil(r.ctx, end) }) })
		}
	}
	if err := load.Wait(); err != nil {
		return err
	}
	r.record(saturatedSets, float64(written.Load())/time.Since(began).Seconds())
	r.record(saturatedSnapshots, float64(snapshots.Load()))
	after, err := leader.InfoInt("raft_term")
	if err == nil && after != before {
		return fmt.Errorf("the load caused an election: term %d became %d", before, after)
	}
	return err
}

func replaceNode(r *run) error {
	c, leader, err := r.startLed()
	if err != nil {
		return err
	}
	keys, replaced := r.scaled(5_000_000), c.Others(leader)[0]
	if err := r.fill(leader.Server, keys); err != nil {
		return err
	}
	began := time.Now()
	if err := leader.Client().Do(r.ctx, "debug", "digest").Err(); err != nil {
		return err
	}
	r.record(hashTime, time.Since(began).Seconds())

	earlier := replaced.Output()
	err = r.beside(r.overwriter(leader.Server, keys, new(atomic.Int64)), func() error {
		if err := replaced.Wipe(); err != nil {
			return err
		}
		began = time.Now()
		err := errors.Join(replaced.Start(), replaced.WaitReady(), leader.WaitMembers(c.Nodes...))
		r.record(replaceTime, time.Since(began).Seconds())
		return err
	})
	r.record(replaceLoads, float64(strings.Count(strings.TrimPrefix(replaced.Output(), earlier), "snapshot loaded")))
	return err
}

// startLed starts a cluster of three and finds its leader.
func (r *run) startLed() (*harness.Cluster, *harness.Node, error) {
	c, err := r.lab.StartCluster(3)
	if err != nil {
		return nil, nil, err
	}
	leader, err := c.Leader()
	return c, leader, err
}
