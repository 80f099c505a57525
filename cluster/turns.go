package cluster

import (
	"context"

	"github.com/mayfly/mayfly/cluster/internal/peer"
	"github.com/mayfly/mayfly/cluster/internal/snapshot"
)

// savers lets the members take turns at snapshots. It implements snapshot.Peers.
type savers struct{ c *Cluster }

func (s savers) Members() (all []string, self string) {
	for _, m := range s.c.directory.Members() {
		all = append(all, m.ID)
	}
	return all, s.c.origin.ID
}

// Saving takes a refusal for a no: a build of level 1 does not know the question.
func (s savers) Saving(ctx context.Context, id string) bool {
	reply, err := s.c.net.Call(ctx, id, snapshot.AskTimeout, peer.OpSaving, nil)
	return err == nil && len(reply) > 0
}

func (s savers) serve(peer.Request) ([]byte, error) {
	if s.c.snapshots.Saving() {
		return []byte{1}, nil
	}
	return nil, nil
}
