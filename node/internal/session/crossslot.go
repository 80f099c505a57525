package session

import (
	"slices"

	"github.com/mayfly/mayfly/fsm/shard"
)

// Before any shard is added, an operator needs to know whether sharding would refuse some of the applications'
// commands. So they are counted, on every cluster.

// splittable are the commands whose keys are divided among the shards, with the number of arguments for each key.
var splittable = map[string]int{"mget": 1, "mset": 2, "del": 1, "unlink": 1, "exists": 1, "touch": 1}

// SplitStride returns how many arguments go with each key of a command that is divided among the shards, or zero for
// one whose keys must be in one slot.
func SplitStride(name string) int { return splittable[name] }

// slotCheck finds whether some keys are in several slots.
type slotCheck struct {
	slot        int
	seen, mixed bool
}

func (s *slotCheck) add(key []byte) {
	if !s.mixed {
		slot := shard.Slot(key)
		s.slot, s.seen, s.mixed = slot, true, s.seen && slot != s.slot
	}
}

// countCrossSlot takes one command, or the commands of a transaction.
func (c *Session) countCrossSlot(commands ...queuedCommand) {
	var check slotCheck
	for _, q := range commands {
		q.Keys.Each(q.args, check.add)
	}
	if check.mixed && slices.Contains(c.srv.shardedDatabases(), c.db) {
		c.srv.Counters.CrossSlot.Add(1)
	}
}

// parsedDatabases is the setting sharded-databases, as text and as numbers.
type parsedDatabases struct {
	text    string
	numbers []int
}

func (s *Server) shardedDatabases() []int {
	parsed, text := s.sharded.Load(), s.backend.Settings().ShardedDatabases
	if parsed == nil || parsed.text != text {
		set, _ := shard.ParseSet(text, shard.Slots) // the setting has checked it
		parsed = &parsedDatabases{text, slices.Collect(set.All())}
		s.sharded.Store(parsed)
	}
	return parsed.numbers
}
