package bench

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

func init() {
	register(suite{
		name: "monitoring",
		about: "Mayfly watched, against Mayfly unwatched in the place of Redis. " +
			"Every 2 s each node's metrics are scraped " +
			"and the dashboard's requests are made, under `redis-benchmark -c 50 -P 16`.",
		trials: []trial{{"watched", monitored("watched")}, {"unwatched", monitored("unwatched")}},
		rows: []row{
			{"SET, watched against unwatched", "ops/s", "watched set", "unwatched set", target{atLeast: 0.97}},
			{"GET, watched against unwatched", "ops/s", "watched get", "unwatched get", target{atLeast: 0.97}},
		},
	})
}

func monitored(mode string) func(*run) error {
	return func(r *run) error {
		c, leader, err := r.startLed()
		if err != nil {
			return err
		}
		ctx, stop := context.WithCancel(r.ctx)
		var watching errgroup.Group
		if mode == "watched" {
			watching.Go(func() error { return watchCluster(ctx, c, leader) })
		}
		sets := load{test: "set", clients: 50, pipeline: 16, requests: 2_000_000, column: perSecond}
		gets := load{test: "get", clients: 50, pipeline: 16, requests: 5_000_000, column: perSecond}
		err = errors.Join(r.apply(mode+" set", leader.Server, sets), r.apply(mode+" get", leader.Server, gets))
		stop()
		return errors.Join(err, watching.Wait())
	}
}

func watchCluster(ctx context.Context, c *harness.Cluster, viewed *harness.Node) error {
	for {
		for _, n := range c.Nodes {
			if _, err := n.Get("/metrics"); err != nil {
				return err
			}
		}
		for _, path := range []string{"/api/v1/overview", "/api/v1/slowlog"} {
			if _, err := viewed.Get(path); err != nil {
				return err
			}
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(2 * time.Second):
		}
	}
}
