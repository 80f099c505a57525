package node

import (
	"context"
	"log/slog"

	"github.com/mayfly/mayfly/cluster"
	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/node/internal/admin"
	"github.com/mayfly/mayfly/node/internal/observe"
	"github.com/mayfly/mayfly/node/internal/replica"
	"github.com/mayfly/mayfly/node/internal/route"
	"github.com/mayfly/mayfly/node/internal/session"
	"github.com/mayfly/mayfly/node/internal/shards"
)

// ReadStopped builds in memory the state that a stopped node's folder holds, as [cluster.Recovery.Replay]
// describes. It opens no port, and changes none of the data.
func ReadStopped(ctx context.Context, folder cluster.Recovery) (*fsm.Machine, cluster.Salvage, error) {
	// A script can store the error that it gets for a command of the node's own. So to replay
	// one exactly takes a node's table of commands, though nothing is served.
	sessions, err := idleSessions()
	if err != nil {
		return nil, cluster.Salvage{}, err
	}
	defer sessions.Close()
	return replica.Replay(ctx, folder, sessions.NodeCommands())
}

// idleSessions returns a server that serves nobody, for its table of commands.
func idleSessions() (*session.Server, error) {
	silent := slog.New(slog.DiscardHandler)
	idle, err := replica.New(replica.Options{Cluster: cluster.Config{Logger: silent}})
	if err != nil {
		return nil, err
	}
	sessions := session.NewServer(idle, session.Options{Logger: silent})
	shards.Register(route.New(idle, nil, silent), sessions, shards.Options{Logger: silent})
	admin.Register(idle, sessions, admin.Options{Logger: silent})
	observe.New(idle, sessions, observe.Options{Logger: silent})
	return sessions, nil
}
