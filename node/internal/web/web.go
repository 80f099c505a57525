// Package web serves a node's HTTP port.
package web

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/mayfly/mayfly/node/internal/metrics"
	"github.com/mayfly/mayfly/node/internal/server"
	"github.com/mayfly/mayfly/node/internal/stats"
)

// Options describe a site.
type Options struct {
	// Pprof serves Go's profiles.
	Pprof bool
	// Hosts are the names, beside localhost and addresses, that the node goes by.
	Hosts []string
	// CertificateRequired keeps clients with no TLS certificate to the health probes.
	CertificateRequired bool
}

// Site is the HTTP server of one node.
type Site struct {
	Options
	front *server.Server
	http  http.Server
}

// New is called before the replica starts.
func New(front *server.Server, o Options) *Site {
	s := &Site{Options: o, front: front}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", s.ready)
	lag := new(stats.Histogram)
	front.Keeper.OnLag(func(d time.Duration) { lag.Observe(d, 1) })
	mux.Handle("GET /metrics", s.guard(anyUser(metrics.Handler(front, lag)), "INFO"))
	if o.Pprof {
		mux.Handle("GET /debug/pprof/{name...}", s.guard(profile, "CONFIG", "GET", "*"))
	}
	mux.Handle("GET /", s.admit(anyUser(http.NotFoundHandler())))
	s.http = http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute,
		ErrorLog: slog.NewLogLogger(front.Logger.Handler(), slog.LevelDebug)}
	return s
}

// Serve begins to serve, once the replica has started.
func (s *Site) Serve(l net.Listener) {
	go func() {
		if err := s.http.Serve(l); !errors.Is(err, http.ErrServerClosed) {
			s.front.Logger.Error("stopped serving HTTP", "error", err)
		}
	}()
}

// Close stops serving.
func (s *Site) Close() error { return s.http.Close() }

func (s *Site) ready(w http.ResponseWriter, _ *http.Request) {
	if err := s.front.Ready(); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	_, _ = fmt.Fprintln(w, "ready")
}
