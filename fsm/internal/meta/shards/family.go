// Package shards is the replicated side of sharding: a shard's standing, main's map, and the steps of a move.
// Every command here is one that nodes send themselves. docs/design/sharding.md explains the whole.
//
//	source                      target
//	                            Open      makes way for the slots
//	(copies, while it serves)   Chunk...  parks the keys
//	Seal    stops serving       Chunk     the last changes
//	                            Own       or Refuse. This entry alone decides.
//	Settle  drops, or serves again
//	Sweep...                    Sweep...  drop what is left over
package shards

import (
	"encoding/json"
	"fmt"

	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/level"
	"github.com/mayfly/mayfly/fsm/shard"
)

// Name is the one command's. Its arguments are a shard.Order in JSON, and bytes for the orders that have some.
const Name = "mayfly.shard"

// Family declares the command.
var Family = &engine.Family{
	Group: command.Server, SectionName: "shards", SectionLevel: level.Two,
	Section:  func() engine.Section { return newSection() },
	Commands: []engine.Command{{Name: Name, Arity: 3, Flags: command.Internal, Level: level.Two, Run: run}},
}

func run(c *engine.Call) error {
	var o shard.Order
	if err := json.Unmarshal(c.Args[1], &o); err != nil {
		return err
	}
	step := &step{Call: c, section: sectionOf(c.State), next: *c.Standing, order: &o, data: c.Args[2]}
	handle := handlers[o.Kind]
	if handle == nil {
		return fmt.Errorf("unknown order %q", o.Kind)
	}
	return handle(step)
}

// step is one order being carried out. A handler changes next, and calls stand to put that in force.
type step struct {
	*engine.Call
	*section
	next  shard.Standing
	order *shard.Order
	data  []byte
}

func (s *step) stand() { s.Stand(new(s.next)) }

var handlers = map[shard.OrderKind]func(*step) error{
	shard.Lead:      (*step).lead,
	shard.Adopt:     (*step).adopt,
	shard.Admit:     changesMap((*step).admit),
	shard.Confirm:   changesMap((*step).confirm),
	shard.Rebalance: changesMap((*step).rebalance),
	shard.Drain:     changesMap((*step).drain),
	shard.Forget:    changesMap((*step).forget),
	shard.Cancel:    changesMap((*step).cancel),
	shard.Finish:    changesMap((*step).finish),
	shard.Open:      (*step).open,
	shard.Chunk:     (*step).chunk,
	shard.Own:       (*step).own,
	shard.Refuse:    (*step).refuse,
	shard.Seal:      (*step).seal,
	shard.Settle:    (*step).settle,
	shard.Sweep:     (*step).sweep,
}
