// Package node runs one Mayfly node inside a Go program: the Redis front end,
// its share of the cluster, and the HTTP port.
package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mayfly/mayfly/cluster"
	"github.com/mayfly/mayfly/node/internal/admin"
	"github.com/mayfly/mayfly/node/internal/observe"
	"github.com/mayfly/mayfly/node/internal/observe/console"
	"github.com/mayfly/mayfly/node/internal/observe/web"
	"github.com/mayfly/mayfly/node/internal/replica"
	"github.com/mayfly/mayfly/node/internal/route"
	"github.com/mayfly/mayfly/node/internal/sentinel"
	"github.com/mayfly/mayfly/node/internal/session"
	"github.com/mayfly/mayfly/node/internal/shards"
)

// Node is a running node.
type Node struct {
	replica *replica.Replica
	router  *route.Router
	shards  *shards.Service
	ports   listeners
	// config is replaced by Reload, which holds reloading.
	config    atomic.Pointer[Config]
	reloading sync.Mutex
	isCommand func(name []byte) bool
	// parts stop what has been started. They are called last to first.
	parts []func() error

	requestStop func()
	done        chan struct{}
	err         error
}

// Start starts a node and returns once it listens. It serves data when it has
// found its cluster and caught up, which WaitReady waits for.
func Start(cfg Config) (*Node, error) {
	if err := cfg.complete(); err != nil {
		return nil, err
	}
	stopping := make(chan struct{})
	n := &Node{requestStop: sync.OnceFunc(func() { close(stopping) }), done: make(chan struct{})}
	if err := n.start(&cfg); err != nil {
		return nil, errors.Join(err, n.stopParts())
	}
	go func() {
		defer close(n.done)
		select {
		case <-stopping:
			n.handOver()
		case n.err = <-n.replica.Cluster.Failed():
		}
		n.err = n.outliveRemoval(cmp.Or(n.err, n.stopParts()), stopping)
	}()
	return n, nil
}

func (n *Node) start(cfg *Config) (err error) {
	n.config.Store(cfg)
	n.parts = append(n.parts, n.ports.close)
	if err := n.ports.open(cfg); err != nil {
		return err
	}
	files, err := openFileLimit()
	if err != nil {
		return err
	}
	most, err := divideDescriptors(files, n.ports.sentinel != nil)
	if err != nil {
		return err
	}
	membership := cfg.clusterConfig()
	membership.Meta = cluster.Meta{ClientAddr: cmp.Or(cfg.Advertise, cfg.reachable(n.ports.advertised)),
		HTTPAddr: cfg.reachable(n.ports.http), Version: Version, Level: cfg.Host.level()}
	started := make(chan struct{})
	defer close(started)
	membership.ServeOperator = func(from string, msg []byte) error {
		select {
		case <-started:
			return n.unlock("holder of the cluster secret at "+from, msg)
		default:
			return errors.New("the node is starting")
		}
	}
	if n.ports.sentinel != nil {
		membership.Meta.SentinelAddr = cmp.Or(cfg.SentinelAdvertise, cfg.reachable(n.ports.sentinel))
	}
	membership.Meta.ClusterAddr = n.advertisedClusterAddr(cfg)
	n.replica, err = replica.New(replica.Options{
		Cluster: membership, Settings: cfg.startupSettings(), MostClients: most.redis, SetLogLevel: cfg.setLogLevel,
		Sources: cfg.Sources, Audit: cfg.AuditLogger,
	})
	if err != nil {
		return err
	}
	n.router = route.New(n.replica, cfg.Join, cfg.Logger)
	sessions := session.NewServer(n.router, session.Options{
		LocalReads: cfg.Reads == "local", MostClients: most.redis, Logger: cfg.Logger,
		AskOthers: n.askAboutClients, ClientIDBase: n.clientIDBase, Audit: cfg.AuditLogger,
	})
	n.replica.Handle(replica.TopicClients, sessions.AnswerPeer)
	n.shards = shards.Register(n.router, sessions, shards.Options{
		Logger: cfg.Logger, Started: started, AfterStep: cfg.Host.afterStep(),
	})
	monitor := n.newMonitor(cfg)
	admin.Register(n.replica, sessions, admin.Options{
		Version: Version, Startup: n.described, Logger: cfg.Logger, Shutdown: n.requestStop,
		Master: monitor.Master, Sources: n.sources, LoadUsers: n.loadUsers, Shards: n.surveyShards,
	})
	observed := observe.New(n.replica, sessions, observe.Options{
		Version: Version, Port: n.ports.port(), ConfigFile: cfg.ConfigFile, Logger: cfg.Logger, Monitor: monitor,
		CertificateExpiry: n.ports.certs.expiry, Router: n.router,
		Backups: cfg.backupSchedule(n.replica),
		Dir:     cfg.measuredDir(), SampleKeys: !cfg.NoKeySampling && cfg.Host.Disk == nil,
	})
	dashboardPort := console.NewPort()
	site := web.New(observed, web.Options{
		Pprof: cfg.Pprof, Hosts: cfg.httpHosts(), CertificateRequired: n.ports.certificateRequired(),
		MaxConnections: most.http, WithoutLogin: cfg.DashboardWithoutLogin, Console: dashboardPort,
		Audit: cfg.AuditLogger,
	})
	n.addClusterPort(sessions)
	n.isCommand = func(name []byte) bool { return sessions.Table().Named(name) != nil }
	if err := n.replica.Settings().Renames.Check(n.isCommand); err != nil {
		return err
	}
	users, err := cfg.fileUsers(n.isCommand)
	if err != nil {
		return err
	}
	if err := n.replica.Start(sessions.NodeCommands(), users); err != nil {
		return err
	}
	n.router.Start()
	n.parts = append(n.parts, n.replica.Close, n.router.Close, site.Close)
	sessions.Go(func() { observed.Run(sessions.Context()) })
	if observed.Backups != nil {
		sessions.Go(func() { observed.Backups.Run(sessions.Context()) })
	}
	if cfg.Host.Disk == nil {
		sessions.Go(func() { n.watchUnlock(sessions.Context(), cfg.Dir) })
	}
	sessions.Go(func() { monitor.Run(sessions.Context()) })
	sessions.Serve(append(slices.Clone(n.ports.clients), dashboardPort), n.ports.replica...)
	site.Serve(n.ports.http)
	if n.ports.sentinel != nil {
		port := sentinel.Serve(n.ports.sentinel, sentinel.Options{
			Monitor: monitor, Names: cfg.SentinelNames, CheckProtectedMode: sessions.CheckProtectedMode,
			Password: cfg.SentinelPassword, RedisVersion: session.RedisVersion, Logger: cfg.Logger,
			MaxClients: most.sentinel, Memory: &sessions.Memory,
		})
		n.parts = append(n.parts, port.Close)
	}
	n.parts = append(n.parts, func() error {
		// A client that hears of a new master resends what has no reply, so the replies go first.
		monitor.Stopping()
		sessions.Close()
		monitor.Resign()
		return nil
	})
	cfg.Logger.Info("listening", "clients", n.Addr(), "http", n.HTTPAddr(), "peers", n.PeerAddr(), "version", Version)
	return nil
}

func (n *Node) stopParts() (err error) {
	for _, stop := range slices.Backward(n.parts) {
		err = errors.Join(err, stop())
	}
	return err
}

// Addr is where the node listens for Redis clients.
func (n *Node) Addr() string { return n.ports.clients[0].Addr().String() }

// TLSAddr is where it listens for Redis clients with TLS, or empty.
func (n *Node) TLSAddr() string {
	if n.ports.secure == nil {
		return ""
	}
	return n.ports.secure.Addr().String()
}

// HTTPAddr is where it listens for HTTP.
func (n *Node) HTTPAddr() string { return n.ports.http.Addr().String() }

// SentinelAddr is where it answers the Sentinel protocol, or empty.
func (n *Node) SentinelAddr() string {
	if n.ports.sentinel == nil {
		return ""
	}
	return n.ports.sentinel.Addr().String()
}

// PeerAddr is where other nodes reach it.
func (n *Node) PeerAddr() string { return n.replica.Cluster.PeerAddr() }

// WaitReady returns once the node has caught up and a quorum answers it.
func (n *Node) WaitReady(ctx context.Context) error {
	for {
		err := n.replica.Ready()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", err, context.Cause(ctx))
		case <-n.done:
			return cmp.Or(n.err, errors.New("the node has stopped"))
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// Done is closed when the node has stopped: by Close, by a client's SHUTDOWN,
// or on a failure that it cannot go on from.
func (n *Node) Done() <-chan struct{} { return n.done }

// Err is why the node stopped. It is nil while it runs and after a clean stop.
func (n *Node) Err() error {
	select {
	case <-n.done:
		return n.err
	default:
		return nil
	}
}

// Close answers the commands in flight, stops the node, and returns Err.
func (n *Node) Close() error {
	n.requestStop()
	<-n.done
	return n.err
}
