package admin

import (
	"context"
	"slices"

	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/fsm/shard"
)

// errOneShard keeps a client that knows nothing of shards from taking a part for the whole.
const errOneShard resp.Error = "ERR the cluster is sharded, and this node has only its own shard's keys: " +
	"'mayfly backup' saves them all"

// pointElsewhere says where to go for a member of another shard. It returns nil for any other name.
func (a *service) pointElsewhere(ctx context.Context, member string) error {
	var found error
	for _, s := range a.Shards(ctx) {
		if !slices.ContainsFunc(s.Nodes, func(n shard.Node) bool { return n.Name == member || n.ID == member }) {
			continue
		}
		if s.Name == a.replica.Shard() {
			return nil
		}
		at := slices.IndexFunc(s.Nodes, func(n shard.Node) bool { return n.Name == s.Leader })
		found = resp.Errorf("ERR %.80q is a member of the shard %s: ask one of that shard's nodes, as with --addr %s",
			member, s.Name, s.Nodes[max(at, 0)].ClientAddr)
	}
	return found
}
