package cluster

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/mayfly/mayfly/cluster/internal/peer"
)

const (
	// maxTold is how many messages may wait for the leader before more are dropped.
	maxTold = 256
	// askTimeout bounds an Ask whose context does not.
	askTimeout = time.Minute
)

// Tell sends a copy of msg to the leader's Config.Serve. It never blocks, and
// the message may be lost.
func (c *Cluster) Tell(msg []byte) {
	select {
	case c.told <- bytes.Clone(msg):
	default:
	}
}

func (c *Cluster) deliverTold() {
	for {
		select {
		case msg := <-c.told:
			if v := c.consensus.AwaitLeader(); v != nil {
				_, _ = c.Ask(v.Ctx, v.Leader, msg) // best effort
			}
		case <-c.ctx.Done():
			return
		}
	}
}

// Ask returns the answer of a member's Config.Serve. The member may be this node.
func (c *Cluster) Ask(ctx context.Context, memberID string, msg []byte) ([]byte, error) {
	if memberID == c.origin.ID {
		return c.serve(msg), nil
	}
	reply, err := c.net.Call(ctx, memberID, askTimeout, peer.OpServe, msg)
	if err != nil {
		return nil, fmt.Errorf("ask member %s: %w", memberID, cmp.Or(ctx.Err(), err))
	}
	return reply, nil
}

func (c *Cluster) serve(msg []byte) []byte {
	if c.cfg.Serve == nil {
		return nil
	}
	return c.cfg.Serve(msg)
}
