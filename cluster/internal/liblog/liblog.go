// Package liblog passes the logs of Raft and memberlist to slog at debug
// level. They report each retry as an error, so the cluster logs for itself
// what an operator needs to know.
package liblog

import (
	"context"
	"io"
	"log"
	"log/slog"
	"strings"

	"github.com/hashicorp/go-hclog"
)

type writer struct{ log *slog.Logger }

func (w writer) Write(line []byte) (int, error) {
	w.log.Debug(strings.TrimSpace(string(line)))
	return len(line), nil
}

// Raft returns a logger for the Raft library.
func Raft(to *slog.Logger) hclog.Logger {
	if !to.Enabled(context.Background(), slog.LevelDebug) {
		return hclog.NewNullLogger()
	}
	return hclog.New(&hclog.LoggerOptions{Name: "raft", Level: hclog.Debug, Output: writer{to}, DisableTime: true})
}

// Gossip returns a logger for the memberlist library.
func Gossip(to *slog.Logger) *log.Logger {
	if !to.Enabled(context.Background(), slog.LevelDebug) {
		return log.New(io.Discard, "", 0)
	}
	return log.New(writer{to}, "", 0)
}
