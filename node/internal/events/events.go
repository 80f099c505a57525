// Package events tells one node's connections what its state machine applies.
//
//	                +--> pubsub:   messages, to subscribers
//	applied entry --+--> tracking: invalidations, to clients that cache
//	                +--> blocking: a turn to try again, to clients that wait for a key
//
// Every node applies every entry, so none of this is replicated: each node serves
// its own connections. The hubs are called under the state's lock, and so never
// wait for a client. Each has a lock of its own, taken after the state's.
package events

import (
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/node/internal/events/backlog"
	"github.com/mayfly/mayfly/node/internal/events/blocking"
	"github.com/mayfly/mayfly/node/internal/events/pubsub"
	"github.com/mayfly/mayfly/node/internal/events/tracking"
)

// Hubs are the places where connections sign up.
type Hubs struct {
	PubSub   pubsub.Hub
	Tracking tracking.Table
	Blocked  *blocking.Hub
	// Backlog has the messages for other shards' nodes.
	Backlog backlog.Backlog
	// OnPrefixes follows a rise in the prefixes that clients track. It is set before any client is served.
	OnPrefixes func()
	// OnGap is how subscribers learn of a Gap. It is set before anything is applied.
	OnGap func()

	// replacements counts the entry's calls of Replaced, and unannounced has the
	// databases of those that wait for its end. Only the applying goroutine uses them.
	replacements int
	unannounced  [keyspace.MaxDatabases]bool
}

// New returns hubs at which nobody has signed up.
func New() *Hubs { return &Hubs{Blocked: blocking.New(), OnGap: func() {}, OnPrefixes: func() {}} }

// promptReplacements is how many of an entry's flushes and swaps are announced at once.
//
// An announcement visits every tracker and every awaited key. The work meter cannot charge
// for that, since each node has its own, and a script can flush millions of times.
const promptReplacements = keyspace.Databases

// Replaced follows a flush or swap of a database.
func (h *Hubs) Replaced(db int) {
	h.replacements++
	if h.replacements > promptReplacements {
		h.unannounced[db] = true
		return
	}
	h.Blocked.Replaced(db)
	h.Tracking.Flush()
}

// EndEntry follows each entry, and announces together what Replaced has held back,
// and the keys that have changed under tracked prefixes.
func (h *Hubs) EndEntry() {
	h.Tracking.Broadcast()
	if h.replacements > promptReplacements {
		for db, replaced := range h.unannounced {
			if replaced {
				h.Blocked.Replaced(db)
			}
		}
		h.Tracking.Flush()
		clear(h.unannounced[:])
	}
	h.replacements = 0
}

// Gap follows a snapshot that has taken the place of entries, whose messages and
// changes the connections have therefore missed.
func (h *Hubs) Gap() {
	h.Tracking.Flush()
	h.Backlog.Gap()
	h.OnGap()
	for db := range keyspace.MaxDatabases {
		h.Blocked.Replaced(db)
	}
}

// PublishForeign delivers a message that another shard has published.
func (h *Hubs) PublishForeign(channel, message []byte, sharded bool) {
	h.PubSub.PublishForeign(channel, message, sharded)
}
