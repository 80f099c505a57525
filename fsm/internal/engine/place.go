package engine

import (
	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/fsm/shard"
	"github.com/mayfly/mayfly/keyspace"
)

// This file keeps each command to the keys that its shard serves. None of it applies while main has every slot.
//
// A shard may store keys that it does not serve: those that are arriving, sealed, or left over from a move. They are
// parked. No command can name one, since it would be in the wrong place, and scans pass over them.

// The replies to a command that reaches further than its place allows.
const (
	ErrCrossSlot  resp.Error = "CROSSSLOT Keys in request don't hash to the same slot"
	ErrOtherSlot  resp.Error = "ERR the command reaches a key outside the slot of the keys that it names"
	ErrOtherKind  resp.Error = "ERR keys cannot pass between a sharded database and one that is not"
	errEveryShard resp.Error = "ERR a script cannot run a command over all the keys of a sharded database"
	errNotMain    resp.Error = "ERR settings, users, scripts, functions and feeds are changed through the shard main"
)

// Parking is the section that looks after parked keys.
type Parking interface {
	// Park is given a parked key that is due, in place of its expiry.
	Park(c *Call, key []byte)
	// Flushed follows the emptying of a database.
	Flushed(c *Call, db int)
}

// Sharer is a section whose content main decides for all shards.
type Sharer interface {
	// Share writes what the others are to have.
	Share(e *keyspace.Encoder)
	// Adopt replaces that part of the section, and reports a failure through d.
	Adopt(c *Call, d *keyspace.Decoder)
}

// Export hears of changes to the keys while this node copies slots to another shard. Like a Tap, it belongs to one
// node and changes nothing.
type Export interface {
	Touched(db int, key []byte)
	Flushed(db int)
}

// Stand replaces the shard's standing, which must not be changed afterwards.
func (s *State) Stand(standing *shard.Standing) {
	if s.Tap != nil && !s.Standing.Claim.Served.Contains(standing.Claim.Served) {
		s.Tap.Gained(standing.Claim.Served.Without(s.Standing.Claim.Served))
	}
	s.Standing, s.divided = standing, !standing.Whole()
}

// Divided reports whether some keys may belong to another shard.
func (s *State) Divided() bool { return s.divided }

// Serves reports whether a key belongs to this shard now.
func (s *State) Serves(db int, key []byte) bool { return !s.divided || s.Standing.Serves(db, key) }

// Size counts the keys of a database that are not parked, but for sealed ones.
func (s *State) Size(db int) int { return max(s.Keys.DB(db).Len()-s.Parked[db], 0) }

// Sharers returns the sections that main shares, in a fixed order.
func (s *State) Sharers() (all []Sharer) {
	for _, section := range s.sections {
		if sharer, ok := section.Section.(Sharer); ok {
			all = append(all, sharer)
		}
	}
	return all
}

// AdoptSeed gives a shard that has no keys yet main's hash seed, so that a SCAN cursor means the same on all.
func (s *State) AdoptSeed(seed uint64) {
	if s.Keys.Seed() != seed && s.Keys.Used() == 0 {
		s.Keys = keyspace.New(seed)
	}
}

// misplaced reports whether an op belongs to another shard, or must wait for a move.
func (s *Step) misplaced(op *Op) bool {
	standing := s.Standing
	if slot, ok := op.Place.Slot(); ok {
		return !standing.Claim.Served.Has(slot)
	}
	switch op.Place {
	case shard.Keyless:
		return false
	case shard.OnMain:
		return !standing.IsMain()
	}
	row, _ := s.Catalog.Resolve(op.Args)
	switch {
	case row == nil:
		return false // Run reports it
	case op.Place == shard.Unplaced:
		return !row.Is(command.Internal) || row.Group == command.Transactions
	case standing.FormerGroup != "":
		return true
	case op.Place != shard.Spanning:
		return op.Place != shard.AtVersion(standing.Claim.Version) || standing.Outgoing != nil
	case !row.Keys.Named():
		// A flush would take the only whole copy of sealed slots.
		return row.Is(command.Write) && standing.Outgoing != nil
	}
	served := true
	row.Keys.Each(op.Args, func(key []byte) { served = served && standing.Serves(op.DB, key) })
	return !served
}

// Reaches reports whether the command may touch a key that its origin did not know of.
func (c *Call) Reaches(db int, key []byte) bool {
	if !c.divided {
		return true
	}
	sharded := c.Standing.Databases.Has(db)
	if slot, ok := c.Place.Slot(); ok {
		return sharded && shard.Slot(key) == slot
	}
	switch {
	case c.Place == shard.Keyless:
		return false
	case sharded:
		return c.Place != shard.OnMain && c.Serves(db, key)
	}
	return c.Standing.IsMain()
}

// Sharded reports whether the keys of a database may be on several shards.
func (c *Call) Sharded(db int) bool { return c.divided && c.Standing.BySlot(db) }

// checkReach refuses what a command's origin could not: the commands inside a script or an import's step.
func (c *Call) checkReach(spec *command.Spec) error {
	switch {
	case spec.Is(command.Shared):
		if !c.Standing.IsMain() || (c.InScript && c.Place != shard.OnMain) {
			return errNotMain
		}
		return nil
	case !c.InScript && !c.Importing:
		return nil
	case c.InScript && spec.Is(command.AllSlots) && (c.Sharded(c.DB) || spec.Name == "flushall"):
		return errEveryShard
	}
	reached := true
	spec.Keys.Each(c.Args, func(key []byte) { reached = reached && c.Reaches(c.DB, key) })
	if !reached {
		return ErrOtherSlot
	}
	return nil
}

// handleShared runs a command that may change what main shares. A new edition has the other shards fetch that.
func (c *Call) handleShared(row *command.Row[Handler]) error {
	c.Unchanged = false
	err := c.run(row)
	if err == nil && !c.Unchanged && c.Standing.Map.Epoch > 0 {
		next := *c.Standing
		next.Edition++
		c.Stand(&next)
	}
	return err
}
