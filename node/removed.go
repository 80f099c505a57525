package node

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/mayfly/mayfly/cluster"
)

const removedNotice = "this node was removed from its cluster: stop it, or restart it to join as a new member"

// outliveRemoval is called once the node's parts have stopped, with the reason. Under StayWhenRemoved a removed node
// answers its probes, alive and not ready, until it is told to stop: a supervisor would restart one that exits.
func (n *Node) outliveRemoval(reason error, stopping <-chan struct{}) error {
	cfg := n.config.Load()
	if !cfg.StayWhenRemoved || !errors.Is(reason, cluster.ErrRemoved) {
		return reason
	}
	l, err := n.ports.listen("HTTP", n.HTTPAddr(), n.ports.certs.transport(), tls.VerifyClientCertIfGiven)
	if err != nil {
		return errors.Join(reason, err)
	}
	cfg.Logger.Warn(removedNotice)
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, "ok") })
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, removedNotice, http.StatusServiceUnavailable)
	})
	probes := &http.Server{
		Handler: mux, ReadTimeout: 10 * time.Second,
		ErrorLog: slog.NewLogLogger(cfg.Logger.Handler(), slog.LevelDebug),
	}
	failed := make(chan error, 1)
	go func() { failed <- probes.Serve(l) }()
	select {
	case err := <-failed:
		return errors.Join(reason, err, probes.Close())
	case <-stopping:
		closeErr := probes.Close()
		// Serve frees the port as it returns.
		if err := <-failed; !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return closeErr
	}
}
