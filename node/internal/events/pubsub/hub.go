// Package pubsub keeps one node's subscriptions and delivers messages to them.
package pubsub

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/mayfly/mayfly/fsm/glob"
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
	// Push must not block or keep the message.
	Push(message []byte)
	RESP3() bool
}

// Hub is safe for concurrent use. Its zero value has no subscriptions.
type Hub struct {
	total atomic.Int64

	mu     sync.Mutex
	topics [kinds]map[string]map[Subscriber]struct{}
	frames [2]resp.Writer // the message in hand, in RESP2 and RESP3
}

// Listening reports whether there is any subscription.
func (h *Hub) Listening() bool { return h.total.Load() > 0 }

// Subscribe adds a subscription that the subscriber does not have yet.
func (h *Hub) Subscribe(s Subscriber, kind Kind, name string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.topics[kind] == nil {
		h.topics[kind] = map[string]map[Subscriber]struct{}{}
	}
	if h.topics[kind][name] == nil {
		h.topics[kind][name] = map[Subscriber]struct{}{}
	}
	h.topics[kind][name][s] = struct{}{}
	h.total.Add(1)
}

// Unsubscribe removes one that it has. Nothing is pushed for it afterwards.
func (h *Hub) Unsubscribe(s Subscriber, kind Kind, name string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.topics[kind][name], s)
	if len(h.topics[kind][name]) == 0 {
		delete(h.topics[kind], name)
	}
	h.total.Add(-1)
}

// Publish delivers a message and counts the deliveries.
func (h *Hub) Publish(channel, message []byte, sharded bool) int {
	if !h.Listening() {
		return 0
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if sharded {
		return h.deliver(h.topics[Shard][string(channel)], channel, message, "smessage")
	}
	n := h.deliver(h.topics[Channel][string(channel)], channel, message, "message")
	for pattern, subscribers := range h.topics[Pattern] {
		if glob.Match(pattern, channel) {
			n += h.deliver(subscribers, channel, message, "pmessage", pattern)
		}
	}
	return n
}

func (h *Hub) deliver(to map[Subscriber]struct{}, channel, message []byte, heading ...string) int {
	for s := range to {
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
		if cap(h.frames[i].Buf) > 64<<10 {
			h.frames[i].Buf = nil
		}
	}
	return len(to)
}

// Names returns, in order, the channels or patterns that have a subscriber.
func (h *Hub) Names(kind Kind) []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Sorted(maps.Keys(h.topics[kind]))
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
	return len(h.topics[kind][name])
}
