// Package pubsub keeps one node's subscriptions and delivers messages to them.
package pubsub

import (
	"bytes"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/mayfly/mayfly/fsm/resp"
)

// Kind is one of the three separate spaces of subscriptions.
type Kind uint8

// The kinds.
const (
	Channel Kind = iota
	Pattern
	Shard
	kinds
)

// Subscriber is a connection.
type Subscriber interface {
	// Push must not block. It may keep only a message longer than resp.ChunkBytes.
	Push(message []byte)
	RESP3() bool
	// Disconnect ends the connection soon. It must not block.
	Disconnect(reason string)
}

// ShardSubscriber is a Subscriber that may want the keyspace events of its node's shard only.
type ShardSubscriber interface {
	// OnClusterPort reports whether it does. As on Redis Cluster, such a client subscribes on every shard.
	OnClusterPort() bool
}

// Hub is safe for concurrent use. Its zero value has no subscriptions.
type Hub struct {
	total atomic.Int64
	round atomic.Uint64

	mu      sync.Mutex // guards what follows
	topics  [kinds]map[string]*topic
	budgets map[Subscriber]*budget // of those that have patterns
	frames  [2]resp.Writer         // the message in hand, in RESP2 and RESP3
	// foreignEvent is set if that message is a keyspace event of another shard.
	foreignEvent bool
}

// topic is a channel or a pattern that has subscribers.
type topic struct {
	subscribers map[Subscriber]struct{}
	// payer is charged for matching a pattern. It is chosen when it is needed.
	payer *budget
}

// Listening reports whether there is any subscription.
func (h *Hub) Listening() bool { return h.total.Load() > 0 }

// Subscribe adds a subscription that the subscriber does not have yet.
func (h *Hub) Subscribe(s Subscriber, kind Kind, name string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.topics[kind] == nil {
		h.topics[kind] = map[string]*topic{}
	}
	if h.topics[kind][name] == nil {
		h.topics[kind][name] = &topic{subscribers: map[Subscriber]struct{}{}}
	}
	h.topics[kind][name].subscribers[s] = struct{}{}
	if kind == Pattern {
		h.patternAdded(s)
	}
	h.total.Add(1)
}

// Unsubscribe removes one that it has. Nothing is pushed for it afterwards.
func (h *Hub) Unsubscribe(s Subscriber, kind Kind, name string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	t := h.topics[kind][name]
	delete(t.subscribers, s)
	if kind == Pattern {
		h.patternRemoved(s, t)
	}
	if len(t.subscribers) == 0 {
		delete(h.topics[kind], name)
	}
	h.total.Add(-1)
}

// Publish delivers a message and counts the deliveries.
func (h *Hub) Publish(channel, message []byte, sharded bool) int {
	return h.publish(channel, message, sharded, false)
}

// PublishForeign delivers a message of another shard. It knows a keyspace event by its channel.
func (h *Hub) PublishForeign(channel, message []byte, sharded bool) {
	isEvent := bytes.HasPrefix(channel, []byte("__keyspace@")) || bytes.HasPrefix(channel, []byte("__keyevent@"))
	h.publish(channel, message, sharded, isEvent && !sharded)
}

func (h *Hub) publish(channel, message []byte, sharded, foreignEvent bool) int {
	if !h.Listening() {
		return 0
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.foreignEvent = foreignEvent
	if sharded {
		return h.deliver(h.topics[Shard][string(channel)], channel, message, "smessage")
	}
	n := h.deliver(h.topics[Channel][string(channel)], channel, message, "message")
	for pattern, t := range h.topics[Pattern] {
		if h.matches(pattern, t, channel, message) {
			n += h.deliver(t, channel, message, "pmessage", pattern)
		}
	}
	return n
}

// Receivers returns what Publish would, and delivers nothing.
func (h *Hub) Receivers(channel []byte, sharded bool) int {
	if sharded {
		return h.Subscribers(Shard, string(channel))
	}
	n := h.Subscribers(Channel, string(channel))
	h.mu.Lock()
	defer h.mu.Unlock()
	for pattern, t := range h.topics[Pattern] {
		if h.matches(pattern, t, channel, nil) {
			n += len(t.subscribers)
		}
	}
	return n
}

func (h *Hub) deliver(to *topic, channel, message []byte, heading ...string) int {
	if to == nil {
		return 0
	}
	for s := range to.subscribers {
		if h.foreignEvent && ownShardOnly(s) {
			continue
		}
		frame := &h.frames[0]
		if s.RESP3() {
			frame = &h.frames[1]
			frame.RESP3 = true
		}
		if frame.Len() == 0 {
			frame.Push(len(heading) + 2)
			for _, word := range heading {
				frame.BulkString(word)
			}
			frame.Bulk(channel)
			frame.Bulk(message)
		}
		s.Push(frame.Buf)
	}
	for i := range h.frames {
		h.frames[i].Truncate(0)
		if cap(h.frames[i].Buf) > resp.ChunkBytes {
			h.frames[i].Buf = nil // subscribers may have kept it
		}
	}
	return len(to.subscribers)
}

func ownShardOnly(s Subscriber) bool {
	client, ok := s.(ShardSubscriber)
	return ok && client.OnClusterPort()
}

// Names returns, in order, the channels or patterns that have a subscriber.
func (h *Hub) Names(kind Kind) []string {
	h.mu.Lock()
	names := slices.Collect(maps.Keys(h.topics[kind]))
	h.mu.Unlock()
	slices.Sort(names) // outside the lock, which an entry that publishes waits for
	return names
}

// Topics counts the channels or patterns that have a subscriber.
func (h *Hub) Topics(kind Kind) int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.topics[kind])
}

// Subscribers counts those of one channel or pattern.
func (h *Hub) Subscribers(kind Kind, name string) int {
	h.mu.Lock()
	defer h.mu.Unlock()
	if t := h.topics[kind][name]; t != nil {
		return len(t.subscribers)
	}
	return 0
}
