// Package backlog keeps the messages that a node has lately published, by the index of their log entry, for the nodes
// of other shards. Every member of a shard has the same ones, so a follower that loses one goes on at another.
package backlog

import (
	"bytes"
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
)

const (
	// keptBytes bounds the backlog, but for its newest entry. A message counts as its bytes and messageBytes.
	keptBytes    = 16 << 20
	messageBytes = 64
	// sentBytes ends what one call of After returns.
	sentBytes = 1 << 20
)

// Message is what PUBLISH or a keyspace event has sent.
type Message struct {
	Channel, Text []byte
	Sharded       bool
}

type entry struct {
	index    uint64
	messages []Message
	bytes    int
}

// Backlog is safe for concurrent use. Its zero value records nothing.
type Backlog struct {
	// wanted is set while there are other shards, and recording while an entry is applied as well.
	wanted, recording atomic.Bool

	mu      sync.Mutex // guards what follows
	entries []entry
	open    entry
	bytes   int
	// It has every message after the index floor, up to applied. That is zero after a snapshot, until the next entry.
	floor, applied uint64
	grown          chan struct{}
}

// Keep turns the backlog on or off, from the next entry.
func (b *Backlog) Keep(wanted bool) { b.wanted.Store(wanted) }

// Recording reports whether Add keeps a message now.
func (b *Backlog) Recording() bool { return b.recording.Load() }

// BeginEntry comes before each entry is applied.
func (b *Backlog) BeginEntry() { b.recording.Store(b.wanted.Load()) }

// Add copies a message of the entry.
func (b *Backlog) Add(channel, text []byte, sharded bool) {
	if !b.Recording() {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.open.messages = append(b.open.messages, Message{bytes.Clone(channel), bytes.Clone(text), sharded})
	b.open.bytes += len(channel) + len(text) + messageBytes
}

// EndEntry follows each entry.
func (b *Backlog) EndEntry(index uint64) {
	recorded := b.recording.Swap(false)
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case !recorded:
		b.entries, b.bytes, b.floor = nil, 0, index
	case b.applied == 0:
		b.floor = index - 1
	}
	b.applied = index
	if b.open.bytes == 0 {
		return
	}
	for len(b.entries) > 0 && b.bytes+b.open.bytes > keptBytes {
		b.floor, b.bytes = b.entries[0].index, b.bytes-b.entries[0].bytes
		b.entries[0], b.entries = entry{}, b.entries[1:]
	}
	b.open.index = index
	b.entries, b.bytes, b.open = append(b.entries, b.open), b.bytes+b.open.bytes, entry{}
	if b.grown != nil {
		close(b.grown)
		b.grown = nil
	}
}

// Gap follows a snapshot that has taken the place of entries.
func (b *Backlog) Gap() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.entries, b.bytes, b.applied = nil, 0, 0
}

// Portion is what has followed an index.
type Portion struct {
	Messages []Message
	// Next is the index to ask with next time. Missed is set if some messages are no longer here.
	Next   uint64
	Missed bool
}

// Now stands for the index of the latest entry.
const Now = ^uint64(0)

// After returns the messages that have followed an index, and a channel that is closed when there are more.
func (b *Backlog) After(index uint64) (p Portion, grown <-chan struct{}) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.grown == nil {
		b.grown = make(chan struct{})
	}
	if b.applied == 0 {
		return Portion{Next: index}, b.grown
	}
	if index == Now {
		index = b.applied
	}
	p = Portion{Next: max(index, b.applied), Missed: index < b.floor}
	first, _ := slices.BinarySearchFunc(b.entries, index+1, func(e entry, index uint64) int {
		return cmp.Compare(e.index, index)
	})
	size := 0
	for _, e := range b.entries[first:] {
		p.Messages = append(p.Messages, e.messages...)
		size += e.bytes
		if size >= sentBytes {
			p.Next = e.index
			break
		}
	}
	return p, b.grown
}
