// Package web serves a node's HTTP port.
package web

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/mayfly/mayfly/node/internal/observe"
	"github.com/mayfly/mayfly/node/internal/observe/console"
	"github.com/mayfly/mayfly/node/internal/observe/fleet"
	"github.com/mayfly/mayfly/node/internal/observe/metrics"
	"github.com/mayfly/mayfly/node/internal/observe/reports"
)

//go:embed page
var files embed.FS

// Options describe a site.
type Options struct {
	// Pprof serves Go's profiles.
	Pprof bool
	// Hosts are the names, beside localhost and addresses, that the node goes by.
	Hosts []string
	// CertificateRequired keeps clients with no TLS certificate to the health probes.
	CertificateRequired bool
	// MaxConnections is how many may be open at once. It is at least one.
	MaxConnections int
	// WithoutLogin shows values and takes actions for users that have no password.
	WithoutLogin bool
	// Console is a port of the node's sessions.
	Console *console.Port
	// Audit takes a line for each action.
	Audit *slog.Logger
}

// Site is the HTTP server of one node.
type Site struct {
	Options
	node *observe.Node
	http http.Server

	reports     *reports.Reports
	tickets     tickets
	askKill     fleet.Question[int64, bool]
	askKeys     fleet.Question[stretch, listing]
	askLead     fleet.Question[fleet.None, string]
	askSnapshot fleet.Question[fleet.None, bool]

	stop     context.CancelFunc
	sampling sync.WaitGroup
}

// New is called before the replica starts.
func New(node *observe.Node, o Options) *Site {
	s := &Site{Options: o, node: node, reports: reports.New(node), stop: func() {}}
	s.tickets.issued = map[string]ticket{}
	s.askKill = fleet.Declare(node.Fleet, "kill/1", node.Sessions.Kill)
	s.askKeys = fleet.Declare(node.Fleet, "keys/1", s.list)
	s.askLead = fleet.Declare(node.Fleet, "lead/1", s.takeLead)
	s.askSnapshot = fleet.Declare(node.Fleet, "snapshot/1", s.beginSnapshot)
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", s.ready)
	for name, view := range s.reports.Views {
		handler := serveView(view)
		if name == "memory" {
			handler = s.memory
		}
		mux.Handle("GET /api/v1/"+name, s.guard(handler, view.Needs...))
	}
	mux.Handle("GET /api/v1/history", s.guard(s.past, "INFO"))
	mux.Handle("GET /api/v1/keys", s.guard(s.keys, "SCAN", "0"))
	mux.Handle("GET /api/v1/user", s.guard(s.whoAmI))
	mux.Handle("GET /api/v1/key", reading(s, viewKey))
	mux.Handle("GET /api/v1/feeds", reading(s, listFeeds))
	mux.Handle("GET /api/v1/settings", reading(s, listSettings))
	mux.Handle("POST /api/v1/actions", s.unlocked(s.act))
	mux.Handle("GET /api/v1/backup", s.unlocked(s.downloadBackup))
	mux.Handle("GET /login", s.guard(s.logIn))
	mux.Handle("GET /metrics", s.guard(metrics.Handler(node, s.reports.History), "INFO"))
	if o.Pprof {
		mux.Handle("GET /debug/pprof/{name...}", s.guard(profile, "CONFIG", "GET", "*"))
	}
	// The page is the same on every node, so it can be served before catching up, to say why there are no figures.
	page, _ := fs.Sub(files, "page") // it fails only on a malformed name
	mux.Handle("GET /", s.admit(anyUser(http.FileServerFS(page))))
	open := &connections{limit: o.MaxConnections, changed: map[net.Conn]time.Time{}}
	s.http = http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute,
		MaxHeaderBytes: maxHeaderBytes, ConnState: open.track,
		ErrorLog: slog.NewLogLogger(node.Logger.Handler(), slog.LevelDebug)}
	return s
}

// Serve begins to serve, once the replica has started.
func (s *Site) Serve(l net.Listener) {
	ctx, stop := context.WithCancel(context.Background())
	s.stop = stop
	s.sampling.Go(func() { s.reports.History.Run(ctx) })
	go func() {
		if err := s.http.Serve(l); !errors.Is(err, http.ErrServerClosed) {
			s.node.Logger.Error("stopped serving HTTP", "error", err)
		}
	}()
}

// Close stops serving.
func (s *Site) Close() error {
	s.stop()
	s.sampling.Wait()
	return s.http.Close()
}

func (s *Site) ready(w http.ResponseWriter, _ *http.Request) {
	if err := s.node.Replica.Ready(); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	// Whoever restarts the nodes in turn takes "ready" as leave to stop the next.
	if s.node.Replica.Cluster.AwaitsVote() {
		http.Error(w, "the node has caught up, and has no vote yet", http.StatusServiceUnavailable)
		return
	}
	_, _ = fmt.Fprintln(w, "ready")
}
