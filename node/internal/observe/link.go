package observe

import (
	"context"

	"github.com/mayfly/mayfly/node/internal/observe/fleet"
	"github.com/mayfly/mayfly/node/internal/replica"
)

// ownGroup links the dashboard to the members of this node's Raft group.
type ownGroup struct{ replica *replica.Replica }

func (g ownGroup) Members() (members []fleet.Member) {
	status := g.replica.Cluster.Status()
	for _, m := range status.Members {
		members = append(members, fleet.Member{ID: m.ID, Name: m.Name, Role: m.Role(status.LeaderID), Voter: m.Voter,
			ClientAddr: m.Meta.ClientAddr, Version: m.Meta.Version})
	}
	return members
}

func (g ownGroup) Ask(ctx context.Context, m fleet.Member, question []byte) ([]byte, error) {
	return g.replica.Ask(ctx, m.ID, replica.TopicDashboard, question)
}
