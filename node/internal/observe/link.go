package observe

import (
	"context"

	"github.com/mayfly/mayfly/node/internal/observe/fleet"
	"github.com/mayfly/mayfly/node/internal/replica"
	"github.com/mayfly/mayfly/node/internal/route"
)

// everyShard links the dashboard to the members of all shards, as this node last heard of them.
type everyShard struct{ router *route.Router }

func (e everyShard) Members() (members []fleet.Member) {
	for _, s := range e.router.Shards() {
		if s.Report == nil {
			continue
		}
		for _, m := range s.Report.Members {
			members = append(members, fleet.Member{
				ID: m.ID, Name: m.Name, Group: s.Name, Role: m.Role(s.Report.Leader), Voter: m.Voter,
				ClientAddr: m.Meta.ClientAddr, PeerAddr: m.PeerAddr, Version: m.Meta.Version,
			})
		}
	}
	return members
}

func (e everyShard) Ask(ctx context.Context, m fleet.Member, question []byte) ([]byte, error) {
	if m.Group == e.router.Shard() {
		return e.router.Ask(ctx, m.ID, replica.TopicDashboard, question)
	}
	return e.router.AskAt(ctx, m.Group, m.PeerAddr, replica.TopicDashboard, question)
}
