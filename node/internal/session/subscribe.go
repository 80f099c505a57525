package session

import (
	"maps"

	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/node/internal/events/pubsub"
	"github.com/mayfly/mayfly/node/internal/wire"
)

// Subscribing waits until the node has caught up, so the entries that it
// replays after a restart reach nobody.
func subscribeCommands() []Command {
	const flags, leaving = command.NoScript, whileSubscribed | Early
	return []Command{
		{Name: "subscribe", Arity: -2, Flags: flags, Traits: whileSubscribed,
			Run: subscribe(pubsub.Channel, "subscribe"), Summary: "Listens to channels."},
		{Name: "psubscribe", Arity: -2, Flags: flags, Traits: whileSubscribed,
			Run: subscribe(pubsub.Pattern, "psubscribe"), Summary: "Listens to the channels that match patterns."},
		{Name: "ssubscribe", Arity: -2, Flags: flags, Traits: whileSubscribed,
			Run: subscribe(pubsub.Shard, "ssubscribe"), Summary: "Listens to shard channels."},
		{Name: "unsubscribe", Arity: -1, Flags: flags, Traits: leaving,
			Run: unsubscribe(pubsub.Channel, "unsubscribe"), Summary: "Stops listening to channels."},
		{Name: "punsubscribe", Arity: -1, Flags: flags, Traits: leaving,
			Run: unsubscribe(pubsub.Pattern, "punsubscribe"), Summary: "Stops listening to patterns."},
		{Name: "sunsubscribe", Arity: -1, Flags: flags, Traits: leaving,
			Run: unsubscribe(pubsub.Shard, "sunsubscribe"), Summary: "Stops listening to shard channels."},
		{Name: "pubsub|channels", Arity: -2, Traits: Early, Run: listChannels("channels"),
			Summary: "Lists the channels with a subscriber."},
		{Name: "pubsub|shardchannels", Arity: -2, Traits: Early, Run: listChannels("shardchannels"),
			Summary: "Lists the shard channels with a subscriber."},
		{Name: "pubsub|numsub", Arity: -2, Traits: Early, Run: countSubscribers("numsub"),
			Summary: "Counts the subscribers to channels."},
		{Name: "pubsub|shardnumsub", Arity: -2, Traits: Early, Run: countSubscribers("shardnumsub"),
			Summary: "Counts the subscribers to shard channels."},
		{Name: "pubsub|numpat", Arity: 2, Traits: Early, Run: countPatterns,
			Summary: "Counts the patterns with a subscriber."},
	}
}

func subscribe(kind pubsub.Kind, verb string) Handler {
	return func(c *Session, args [][]byte) error {
		if !c.hasRoomToSubscribe(kind, args[1:]) {
			return resp.Error("ERR the connection's subscriptions would be larger than client-query-buffer-limit")
		}
		for _, arg := range args[1:] {
			name := string(arg)
			if _, known := c.subscriptions[kind][name]; !known {
				if !c.conn.Memory.Add(wire.State, len(name)+subscriptionOverhead) {
					return wire.ErrEvicted
				}
				c.edit(func() {
					if c.subscriptions[kind] == nil {
						c.subscriptions[kind] = map[string]struct{}{}
					}
					c.subscriptions[kind][name] = struct{}{}
					c.subscriptionBytes += len(name) + subscriptionOverhead
				})
				c.subscribed.Store(true)
				c.srv.events.PubSub.Subscribe(c, kind, name)
			}
			c.confirm(kind, verb, arg)
		}
		return nil
	}
}

// confirm answers one subscription or its end. That is a push, which CLIENT REPLY does not turn off.
func (c *Session) confirm(kind pubsub.Kind, verb string, name []byte) {
	muted := c.muted
	c.muted = false
	pubsub.Confirm(c.Reply(), verb, name, c.count(kind))
	c.muted = muted
}

// subscriptionOverhead stands for the memory of a subscription beside its name.
const subscriptionOverhead = 256

func (c *Session) hasRoomToSubscribe(kind pubsub.Kind, names [][]byte) bool {
	size := c.subscriptionBytes
	for _, name := range names {
		if _, known := c.subscriptions[kind][string(name)]; !known {
			size += len(name) + subscriptionOverhead
		}
	}
	return size <= max(c.srv.backend.Settings().QueryBufferBytes, c.subscriptionBytes)
}

// Disconnect ends the connection for something that it has done, from any goroutine.
func (c *Session) Disconnect(reason string) {
	c.srv.options.Logger.Warn("closed a client", "client", c.conn.RemoteAddr(), "reason", reason)
	c.conn.Stop()
}

func unsubscribe(kind pubsub.Kind, verb string) Handler {
	return func(c *Session, args [][]byte) error {
		for _, name := range pubsub.Leaving(args[1:], maps.Keys(c.subscriptions[kind])) {
			if c.leave(kind, string(name)) && c.queued < 0 {
				c.sendAndHold() // its last messages go ahead of the confirmation
			}
			c.confirm(kind, verb, name)
		}
		return nil
	}
}

func (c *Session) leave(kind pubsub.Kind, name string) bool {
	_, known := c.subscriptions[kind][name]
	if known {
		c.srv.events.PubSub.Unsubscribe(c, kind, name)
		c.conn.Memory.Add(wire.State, -len(name)-subscriptionOverhead)
		c.edit(func() {
			delete(c.subscriptions[kind], name)
			c.subscriptionBytes -= len(name) + subscriptionOverhead
		})
		c.subscribed.Store(c.count(pubsub.Channel)+c.count(pubsub.Shard) > 0)
	}
	return known
}

func (c *Session) unsubscribeAll() {
	for kind, names := range c.subscriptions {
		for name := range names {
			c.leave(pubsub.Kind(kind), name)
		}
	}
}

// count is the number in a confirmation: shard channels are counted apart.
func (c *Session) count(kind pubsub.Kind) int {
	if kind == pubsub.Shard {
		return len(c.subscriptions[kind])
	}
	return len(c.subscriptions[pubsub.Channel]) + len(c.subscriptions[pubsub.Pattern])
}
