package control

import (
	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/internal/engine"
)

// Publishing sends messages through the log, which gives them one order on all nodes.
var Publishing = &engine.Family{Group: command.PubSub, Commands: []engine.Command{
	{Name: "publish", Arity: 3, Flags: command.Logged | command.Fast, Run: publisher(false),
		Summary: "Sends a message to a channel's subscribers on every node."},
	{Name: "spublish", Arity: 3, Flags: command.Logged | command.Fast, Run: publisher(true),
		Summary: "Sends a message to a shard channel's subscribers on every node."},
}}

func publisher(sharded bool) engine.Handler {
	return func(c *engine.Call) error {
		receivers := c.Observer.Publish(c.Args[1], c.Args[2], sharded)
		if c.ReplyIsReplicated() {
			receivers = 0 // each node counts its own, and a script or a token could store the count
		}
		c.Out.Int(receivers)
		return nil
	}
}
