package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/redis/go-redis/v9/logging"
	"golang.org/x/sync/errgroup"

	"github.com/mayfly/mayfly/cmd/internal/cli/demo"
	"github.com/mayfly/mayfly/cmd/internal/cli/heap"
	"github.com/mayfly/mayfly/node"
)

// Each shard has devNodes. Those after main are named with the letters from b on.
const devNodes, mostDevShards = 3, 12

func init() {
	register(command{
		name:    "dev",
		summary: "run three nodes in one process, to try Mayfly or develop against it",
		about: `Run a cluster of three nodes in one process, on 127.0.0.1:6379, 6380 and 6381, until Ctrl-C.
With --shards, each further shard has three more nodes, on the ports that follow.
Its data is deleted on exit unless --dir is given. Unless they are given, --client-scope is
cluster here, and --dashboard-without-login is on.`,
		declare: declareDev,
	})
}

// devCluster says where the nodes live. Each port is the first node's, and
// the others count up from it.
type devCluster struct {
	dir                                    string
	port, peerPort, httpPort, sentinelPort int
	clusterPort, shards                    int
}

func declareDev(f *flags) action {
	var d devCluster
	g := f.group("Cluster")
	g.StringVar(&d.dir, "dir", "", "keep the data under `path` instead of in a temporary folder")
	g.IntVar(&d.shards, "shards", 1, "run `n` shards, with the slots spread evenly over them")
	g.IntVar(&d.port, "port", 6379, "the first node's client `port`; the other ports move with it")
	g.IntVar(&d.peerPort, "peer-port", 0, "the first node's peer `port` (default --port + 1000)")
	g.IntVar(&d.httpPort, "http-port", 0, "the first node's HTTP `port` (default --port + 2000)")
	g.IntVar(&d.sentinelPort, "sentinel-port", 0, "the first node's Sentinel `port` (default --port + 20000)")
	g.IntVar(&d.clusterPort, "cluster-port", 0, "the first node's Redis Cluster `port` (default --port + 3000)")
	withDemo := g.Bool("demo", false,
		"add a light load, under keys that begin with demo:, so that the dashboard has something to show")
	shared := declareNodeFlags(f, "error")

	return func(ctx context.Context, call invocation) (err error) {
		cfg, err := shared.config(call.stderr)
		if err != nil {
			return err
		}
		cfg.Settings["client-scope"] = cmp.Or(cfg.Settings["client-scope"], "cluster")
		cfg.DashboardWithoutLogin = cfg.DashboardWithoutLogin || cfg.Sources["dashboard-without-login"] == ""
		if f.node.file.path != "" && f.node.base.TLS != (node.TLS{}) {
			return usagef("%s asks for TLS, which dev does not have: use serve", f.node.file.path)
		}
		cfg.ACLFile, cfg.Users = f.node.base.ACLFile, f.node.file.users
		ctx, stop := signal.NotifyContext(ctx, syscall.SIGHUP) // its terminal has closed
		defer stop()
		if err := d.settlePorts(); err != nil {
			return err
		}
		data := "Data is kept in " + d.dir + "."
		if d.dir == "" {
			d.dir, err = os.MkdirTemp("", "mayfly-dev-")
			if err != nil {
				return err
			}
			defer func() { err = errors.Join(err, os.RemoveAll(d.dir)) }()
			data = "Data is temporary (--dir keeps it)."
		}
		go heap.Govern(ctx, heap.Unlimited)
		load, stopLoad := context.WithCancel(ctx)
		defer stopLoad()
		return d.run(ctx, cfg, func(nodes []*node.Node) error {
			if err := d.spread(ctx, nodes[0]); err != nil {
				return err
			}
			if *withDemo {
				var addrs []string
				for _, n := range nodes {
					addrs = append(addrs, n.Addr())
				}
				logging.Disable() // go-redis would report each call to a node that was shut down
				go demo.Run(load, addrs, cfg.Settings["requirepass"])
			}
			return call.print(d.banner(nodes, data))
		})
	}
}

func (d *devCluster) settlePorts() error {
	d.peerPort = cmp.Or(d.peerPort, d.port+1000)
	d.httpPort = cmp.Or(d.httpPort, d.port+2000)
	d.sentinelPort = cmp.Or(d.sentinelPort, d.port+20000)
	d.clusterPort = cmp.Or(d.clusterPort, d.port+3000)
	if d.shards < 1 || d.shards > mostDevShards {
		return usagef("--shards must be from 1 to %d", mostDevShards)
	}
	highest := math.MaxUint16 - devNodes*d.shards + 1
	ports := []int{d.port, d.peerPort, d.httpPort, d.sentinelPort}
	if slices.Min(ports) < 1 || slices.Max(ports) > highest {
		return usagef("--port %d, --peer-port %d, --http-port %d and --sentinel-port %d must each be from 1 to %d",
			d.port, d.peerPort, d.httpPort, d.sentinelPort, highest)
	}
	if d.clusterPort < 1 || d.clusterPort > highest {
		return usagef("--cluster-port %d must be from 1 to %d", d.clusterPort, highest)
	}
	return nil
}

func devName(i int) string { return fmt.Sprintf("n%d", i+1) }

func (d *devCluster) config(cfg node.Config, i int) node.Config {
	loopback := func(port int) string { return fmt.Sprintf("127.0.0.1:%d", port) }
	cfg.ID = devName(i)
	cfg.Dir = filepath.Join(d.dir, cfg.ID)
	cfg.Listen, cfg.PeerListen, cfg.HTTPListen = loopback(d.port+i), loopback(d.peerPort+i), loopback(d.httpPort+i)
	cfg.SentinelListen, cfg.ClusterListen = loopback(d.sentinelPort+i), loopback(d.clusterPort+i)
	cfg.BootstrapExpect = devNodes
	first := i - i%devNodes
	for peer := range devNodes {
		cfg.Join = append(cfg.Join, loopback(d.peerPort+first+peer))
		if first > 0 {
			cfg.Shard = string(rune('a' + first/devNodes))
			cfg.Join = append(cfg.Join, loopback(d.peerPort+peer))
		}
	}
	return cfg
}

// run serves until ctx ends, a node fails or all have been shut down. SHUTDOWN
// on one node leaves the others running, which is a way to watch a failover.
func (d *devCluster) run(ctx context.Context, base node.Config, ready func([]*node.Node) error) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	running, ctx := errgroup.WithContext(ctx)
	base.Logger = slog.New(untilDone{base.Logger.Handler(), ctx})
	abort := func(err error) error {
		stop()
		return cmp.Or(running.Wait(), err)
	}

	var nodes []*node.Node
	for i := range devNodes * d.shards {
		n, err := node.Start(d.config(base, i))
		if errors.Is(err, syscall.EADDRINUSE) {
			err = fmt.Errorf("%w (--port moves the cluster)", err)
		}
		if err != nil {
			return abort(err)
		}
		nodes = append(nodes, n)
		running.Go(func() error { return runUntilStopped(ctx, n) })
	}
	for _, n := range nodes {
		if err := n.WaitReady(ctx); ctx.Err() != nil {
			return running.Wait()
		} else if err != nil {
			return abort(err)
		}
	}
	if err := ready(nodes); err != nil {
		return abort(err)
	}
	return running.Wait()
}

// spread evens out the slots, unless there is one shard.
func (d *devCluster) spread(ctx context.Context, n *node.Node) error {
	if d.shards == 1 {
		return nil
	}
	if err := n.Rebalance(ctx); ctx.Err() == nil {
		return err
	}
	return nil
}

func (d *devCluster) banner(nodes []*node.Node, data string) string {
	var text strings.Builder
	fmt.Fprintf(&text, "Mayfly %s is ready. Connect any Redis client to any node:\n\n", node.Version)
	for i, n := range nodes {
		fmt.Fprintf(&text, "  %s  redis-cli -p %d   redis://%s   Sentinel %s\n",
			devName(i), d.port+i, n.Addr(), n.SentinelAddr())
	}
	fmt.Fprintf(&text, "\nIn Redis Cluster mode: redis-cli -c -p %d\n", d.clusterPort)
	fmt.Fprintf(&text, "Dashboard: http://%s/\n%s Press Ctrl-C to stop.\n", nodes[0].HTTPAddr(), data)
	return text.String()
}

// untilDone is a log handler that falls silent when a context ends. Nodes that
// stop together would otherwise each report the loss of the others.
type untilDone struct {
	slog.Handler
	ctx context.Context
}

func (h untilDone) Enabled(ctx context.Context, level slog.Level) bool {
	return h.ctx.Err() == nil && h.Handler.Enabled(ctx, level)
}

func (h untilDone) WithAttrs(attrs []slog.Attr) slog.Handler {
	return untilDone{h.Handler.WithAttrs(attrs), h.ctx}
}

func (h untilDone) WithGroup(name string) slog.Handler {
	return untilDone{h.Handler.WithGroup(name), h.ctx}
}
