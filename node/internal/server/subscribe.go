package server

import (
	"maps"
	"slices"

	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/glob"
	"github.com/mayfly/mayfly/node/internal/pubsub"
)

// Subscribing waits until the node has caught up, so the entries that it
// replays after a restart reach nobody.
func subscribeCommands() []local {
	const flags, leaving = command.NoScript, whileSubscribed | early
	return []local{
		{"subscribe", -2, flags, whileSubscribed, subscribe(pubsub.Channel, "subscribe"), "Listens to channels."},
		{"psubscribe", -2, flags, whileSubscribed, subscribe(pubsub.Pattern, "psubscribe"), "Listens to the channels that match patterns."},
		{"ssubscribe", -2, flags, whileSubscribed, subscribe(pubsub.Shard, "ssubscribe"), "Listens to shard channels."},
		{"unsubscribe", -1, flags, leaving, unsubscribe(pubsub.Channel, "unsubscribe"), "Stops listening to channels."},
		{"punsubscribe", -1, flags, leaving, unsubscribe(pubsub.Pattern, "punsubscribe"), "Stops listening to patterns."},
		{"sunsubscribe", -1, flags, leaving, unsubscribe(pubsub.Shard, "sunsubscribe"), "Stops listening to shard channels."},
		{"pubsub|channels", -2, 0, early, listChannels(pubsub.Channel), "Lists the channels with a subscriber on this node."},
		{"pubsub|shardchannels", -2, 0, early, listChannels(pubsub.Shard), "Lists the shard channels with a subscriber on this node."},
		{"pubsub|numsub", -2, 0, early, countSubscribers(pubsub.Channel), "Counts this node's subscribers to channels."},
		{"pubsub|shardnumsub", -2, 0, early, countSubscribers(pubsub.Shard), "Counts this node's subscribers to shard channels."},
		{"pubsub|numpat", 2, 0, early, countPatterns, "Counts the patterns with a subscriber on this node."},
	}
}

func subscribe(kind pubsub.Kind, verb string) handler {
	return func(c *session, args [][]byte) error {
		for _, arg := range args[1:] {
			name := string(arg)
			if _, known := c.subscriptions[kind][name]; !known {
				c.edit(func() {
					if c.subscriptions[kind] == nil {
						c.subscriptions[kind] = map[string]struct{}{}
					}
					c.subscriptions[kind][name] = struct{}{}
				})
				c.subscribed.Store(true)
				c.srv.PubSub.Subscribe(c, kind, name)
			}
			pubsub.Confirm(c.reply(), verb, arg, c.count(kind))
		}
		return nil
	}
}

func unsubscribe(kind pubsub.Kind, verb string) handler {
	return func(c *session, args [][]byte) error {
		for _, name := range pubsub.Leaving(args[1:], maps.Keys(c.subscriptions[kind])) {
			if c.leave(kind, string(name)) && c.queued < 0 {
				c.sendAndHold() // its last messages go ahead of the confirmation
			}
			pubsub.Confirm(c.reply(), verb, name, c.count(kind))
		}
		return nil
	}
}

func (c *session) leave(kind pubsub.Kind, name string) bool {
	_, known := c.subscriptions[kind][name]
	if known {
		c.srv.PubSub.Unsubscribe(c, kind, name)
		c.edit(func() { delete(c.subscriptions[kind], name) })
		c.subscribed.Store(c.count(pubsub.Channel)+c.count(pubsub.Shard) > 0)
	}
	return known
}

func (c *session) unsubscribeAll() {
	for kind, names := range c.subscriptions {
		for name := range names {
			c.leave(pubsub.Kind(kind), name)
		}
	}
}

// count is the number in a confirmation: shard channels are counted apart.
func (c *session) count(kind pubsub.Kind) int {
	if kind == pubsub.Shard {
		return len(c.subscriptions[kind])
	}
	return len(c.subscriptions[pubsub.Channel]) + len(c.subscriptions[pubsub.Pattern])
}

func listChannels(kind pubsub.Kind) handler {
	return func(c *session, args [][]byte) error {
		if len(args) > 3 {
			return subcommandSyntax(args)
		}
		c.reply().Strings(slices.DeleteFunc(c.srv.PubSub.Names(kind), func(name string) bool {
			return len(args) == 3 && !glob.Match(args[2], name)
		})...)
		return nil
	}
}

func countSubscribers(kind pubsub.Kind) handler {
	return func(c *session, args [][]byte) error {
		out := c.reply()
		out.Array(2 * len(args[2:]))
		for _, name := range args[2:] {
			out.Bulk(name)
			out.Int(c.srv.PubSub.Subscribers(kind, string(name)))
		}
		return nil
	}
}

func countPatterns(c *session, _ [][]byte) error {
	c.reply().Int(c.srv.PubSub.Topics(pubsub.Pattern))
	return nil
}
