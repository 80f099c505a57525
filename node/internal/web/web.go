// Package web serves a node's HTTP port.
package web

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/mayfly/mayfly/node/internal/server"
)

// Site is the HTTP server of one node.
type Site struct {
	front *server.Server
	http  http.Server
}

// New is called before the replica starts.
func New(front *server.Server) *Site {
	s := &Site{front: front}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", s.ready)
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
