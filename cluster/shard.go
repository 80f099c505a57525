package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/mayfly/mayfly/cluster/internal/peer"
	"github.com/mayfly/mayfly/cluster/internal/store"
)

// ErrNotSent means that AskShard did not reach the node.
var ErrNotSent = peer.ErrNotSent

// AskShard returns the answer of Config.ServeShard on whichever node is at a peer address. That node proves the
// cluster secret, if there is one. The message itself must say which node may act on it.
func (c *Cluster) AskShard(ctx context.Context, peerAddr string, timeout time.Duration, msg ...[]byte) ([]byte, error) {
	return c.net.CallShard(ctx, peerAddr, timeout, msg...)
}

func (c *Cluster) serveShard(call peer.Request) ([]byte, error) {
	if c.cfg.ServeShard == nil {
		return nil, errors.New("this node takes no requests from other shards")
	}
	return c.cfg.ServeShard(call.Body)
}

// fixShard keeps a node's data from being served as another shard's.
func (c *Cluster) fixShard(id store.Identity) error {
	switch {
	case id.Shard == c.cfg.Shard:
		return nil
	case id.Cluster != "" || id.Pledge != nil:
		return fmt.Errorf("data folder %s belongs to the shard %s, not %s: "+
			"correct --shard, or give the node a new folder",
			c.cfg.Dir, cmp.Or(id.Shard, "main"), cmp.Or(c.cfg.Shard, "main"))
	}
	c.folder.Update(func(id *store.Identity) bool {
		id.Shard = c.cfg.Shard
		return true
	})
	return nil
}
