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
	"github.com/mayfly/mayfly/node/internal/observe/history"
	"github.com/mayfly/mayfly/node/internal/observe/metrics"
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
}

// Site is the HTTP server of one node.
type Site struct {
	Options
	node *observe.Node
	http http.Server

	history  *history.Recorder
	stop     context.CancelFunc
	sampling sync.WaitGroup
}

// New is called before the replica starts.
func New(node *observe.Node, o Options) *Site {
	s := &Site{Options: o, node: node, history: history.New(node), stop: func() {}}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", s.ready)
	mux.Handle("GET /api/v1/overview", s.guard(s.overview, "INFO"))
	mux.Handle("GET /api/v1/slowlog", s.guard(s.slowlog, "SLOWLOG", "GET"))
	mux.Handle("GET /api/v1/keys", s.guard(s.keys, "SCAN", "0"))
	mux.Handle("GET /metrics", s.guard(anyUser(metrics.Handler(node, &s.history.ExpiryLag)), "INFO"))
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
	s.sampling.Go(func() { s.history.Run(ctx) })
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
