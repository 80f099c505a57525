package consensus

import (
	"context"
	"errors"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

func TestWaitForAnAbandonedFutureEndsWithItsContext(t *testing.T) {
	conf := raft.DefaultConfig()
	conf.LocalID, conf.Logger, conf.BatchApplyCh = "id", hclog.NewNullLogger(), true
	logs := raft.NewInmemStore()
	_, network := raft.NewInmemTransport("")
	r, err := raft.NewRaft(conf, new(raft.MockFSM), logs, logs, raft.NewInmemSnapshotStore(), network)
	if err != nil {
		t.Fatal(err)
	}
	if err := r.Shutdown().Error(); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	// About half of these go into a queue that nobody reads any more.
	for range 30 {
		if err := await(ctx, r.Apply(nil, 0)); !errors.Is(err, ErrStopped) {
			t.Fatalf("the wait returned %v", err)
		}
	}
}
