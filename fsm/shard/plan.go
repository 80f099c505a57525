package shard

import (
	"cmp"
	"errors"
	"slices"
)

// moveSlots is the most slots in one move. Each move reads all the source's keys once, which calls for few moves.
// But the copy must catch up with the writes to its slots, and a seal holds up their commands, which calls for small
// ones. It is part of the log's meaning.
const moveSlots = 1024

// Rebalance returns the moves that give every shard an equal number of slots.
func (m *Map) Rebalance() []Move {
	return m.evenOut(slices.DeleteFunc(slices.Clone(m.Shards), func(s Shard) bool { return s.Lost }), "")
}

// Drain returns the moves that empty a shard. They go to those that have slots, so that a shard which has been
// drained stays empty, or to main if there are none.
func (m *Map) Drain(name string) ([]Move, error) {
	if m.Find(name) == nil {
		return nil, m.unknown(name)
	}
	others := slices.DeleteFunc(slices.Clone(m.Shards), func(s Shard) bool { return s.Lost || s.Name == name })
	takers := slices.DeleteFunc(slices.Clone(others), func(s Shard) bool { return s.Slots.Empty() })
	switch {
	case len(takers) > 0:
	case name != Main:
		takers = []Shard{*m.Find(Main)}
	case len(others) > 0:
		takers = others
	default:
		return nil, errors.New("main is the only shard")
	}
	return m.evenOut(takers, name), nil
}

// evenOut fills the takers up to an equal share, from the named shard, or from all that have more than their share.
func (m *Map) evenOut(takers []Shard, only string) (plan []Move) {
	// Those that have the most keep the slots that do not divide evenly.
	slices.SortStableFunc(takers, func(a, b Shard) int { return cmp.Compare(b.Slots.Len(), a.Slots.Len()) })
	share := map[string]int{}
	for i, s := range takers {
		share[s.Name] = (Slots + len(takers) - 1 - i) / len(takers)
	}
	for _, giver := range m.Shards {
		if only != "" && giver.Name != only {
			continue
		}
		for i := range takers {
			taker := &takers[i]
			for {
				n := min(giver.Slots.Len()-share[giver.Name], share[taker.Name]-taker.Slots.Len(), moveSlots)
				if n <= 0 {
					break
				}
				slots := giver.Slots.highest(n)
				giver.Slots, taker.Slots = giver.Slots.Without(slots), taker.Slots.With(slots)
				plan = append(plan, Move{From: giver.Name, To: taker.Name, Slots: slots})
			}
		}
	}
	return plan
}
