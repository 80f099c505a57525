package shards

import (
	"bytes"
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/internal/meta/feeds"
	"github.com/mayfly/mayfly/fsm/internal/meta/tx"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/fsm/shard"
	"github.com/mayfly/mayfly/keyspace"
)

// lead tells the state which shard it is. A group that differs from the last one is the work of "mayfly recover".
func (s *step) lead() error {
	self := &s.order.Shard
	switch {
	case s.next.Group == self.Group:
		return nil
	case s.next.Group == "" && self.Name != shard.Main:
		s.next = shard.Standing{Name: self.Name}
	case s.next.Map.Epoch > 0:
		s.next.FormerGroup = cmp.Or(s.next.FormerGroup, s.next.Group)
		s.next.Claim.Served, s.next.Claim.Sealed, s.next.Outgoing = shard.Set{}, shard.Set{}, nil
		s.next.Map.Spread = true // main may have forgotten the first move
		if s.next.IsMain() && s.next.Databases.Empty() {
			s.spread()
		}
	}
	s.next.Group = self.Group
	s.stand()
	return nil
}

// Share writes what main decides for all shards.
func Share(state *engine.State, e *keyspace.Encoder) {
	engine.EncodeMap(e, state.Layers.Leader)
	engine.EncodeMap(e, state.Layers.Set)
	for _, section := range state.Sharers() {
		section.Share(e)
	}
}

// adopt takes main's map and shared state.
func (s *step) adopt() error {
	s.AdoptSeed(s.order.Seed)
	s.next.Map = s.order.Map
	record, move := s.next.Map.Find(s.next.Name), s.next.Map.Moving()
	switch {
	case slices.Contains(s.next.Map.Retired, s.next.Group):
		// Its keys are kept, in case it was forgotten by mistake.
		s.next.Claim.Served, s.next.Claim.Sealed, s.next.Outgoing = shard.Set{}, shard.Set{}, nil
		defer s.dismissClients()
	case s.next.FormerGroup == "" || record == nil || record.Group != s.next.Group:
	case move == nil || (move.From != s.next.Name && move.To != s.next.Name):
		s.next.Databases = s.next.Map.Databases
		s.conform(record.Slots)
	}
	if len(s.data) > 0 {
		s.next.Edition = s.order.Edition
	}
	s.stand()
	if len(s.data) == 0 {
		return nil
	}
	d := keyspace.NewDecoder(bytes.NewReader(s.data))
	layers := engine.Layers{Leader: engine.DecodeMap(d), Set: engine.DecodeMap(d)}
	if !layers.Equal(s.Layers) {
		d.Fail(s.Configure(layers))
	}
	for _, section := range s.Sharers() {
		section.Adopt(s.Call, d)
	}
	feeds.ForgetDeleted(s.State)
	return d.Err()
}

// conform has a shard serve exactly the slots that the map gives it, after one of the two was recovered.
func (s *step) conform(slots shard.Set) {
	if s.next.Incoming != nil {
		s.turnAway("")
	}
	s.resume(&slots)
	s.next.FormerGroup, s.next.Leftover = "", shard.Set{}
	s.next.Claim = shard.Claim{Version: shard.SettledVersion(s.next.Map.Epoch), Served: slots}
	s.SweepDB, s.SweepCursor = 0, 0
	clear(s.Parked[:])
	if others := shard.AllSlots().Without(slots); !others.Empty() {
		s.leave(others)
	}
}

// changesMap makes a handler of a change to main's map.
func changesMap(change func(*step, *shard.Map) error) func(*step) error {
	return func(s *step) error {
		if !s.next.IsMain() {
			return resp.Error("ERR only main keeps the map")
		}
		s.next.Map = s.next.Map.Clone()
		m := &s.next.Map
		if m.Epoch == 0 {
			m.Family = s.next.Group
			m.Shards = []shard.Shard{{Name: shard.Main, Group: s.next.Group, Slots: shard.AllSlots()}}
		}
		if err := change(s, m); err != nil {
			return resp.Error("ERR " + err.Error())
		}
		s.Out.OK()
		if len(m.Shards) == 1 && s.Standing.Map.Epoch == 0 {
			return nil // a cluster of one shard has no map
		}
		s.followMap(m)
		s.stand()
		return nil
	}
}

// followMap brings main's own standing in line with a change to the map.
func (s *step) followMap(m *shard.Map) {
	m.Spread = m.Spread || s.next.FormerGroup != ""
	if m.Spread && !s.Standing.Map.Spread {
		s.spread()
	}
	if m.Moving() != nil || s.next.FormerGroup != "" || s.next.Outgoing != nil {
		return
	}
	if own := m.Find(shard.Main).Slots; own != s.next.Claim.Served {
		s.conform(own)
	}
}

// spread fixes the sharded databases. A watch there may have keys of several slots, so it cannot go on.
func (s *step) spread() {
	databases, _ := shard.ParseSet(s.Settings.ShardedDatabases, keyspace.MaxDatabases) // the setting has checked it
	s.next.Map.Databases, s.next.Databases = databases, databases
	tx.EndWatches(s.State, func(db int, _ []byte) bool { return databases.Has(db) })
}

func (s *step) admit(m *shard.Map) error {
	if in := &s.order.Shard; m.News(in) {
		return m.Admit(in)
	}
	return nil
}

// confirm ends main's recovery: the other shards' own claims overrule its map.
func (s *step) confirm(m *shard.Map) error {
	if s.next.FormerGroup == "" {
		return nil
	}
	m.Plan = nil
	names := slices.SortedFunc(maps.Keys(s.order.Claims), func(a, b string) int {
		return cmp.Or(cmp.Compare(s.order.Claims[a].Version, s.order.Claims[b].Version), cmp.Compare(a, b))
	})
	for _, name := range names {
		m.Believe(name, new(s.order.Claims[name]))
	}
	if err := m.Start(nil); err != nil {
		return err
	}
	s.next.Edition = max(s.next.Edition, s.order.Edition) + 1
	m.Find(shard.Main).Group = s.next.Group
	s.conform(m.Find(shard.Main).Slots)
	return nil
}

func (s *step) start(m *shard.Map, plan []shard.Move) error {
	if s.next.FormerGroup != "" {
		return errors.New("main has been recovered, and has yet to hear from every shard")
	}
	return m.Start(plan)
}

func (s *step) rebalance(m *shard.Map) error { return s.start(m, m.Rebalance()) }

func (s *step) drain(m *shard.Map) error {
	plan, err := m.Drain(s.order.Shard.Name)
	if err != nil {
		return err
	}
	return s.start(m, plan)
}

// forget gives the shard's slots away, unless a move must be decided first. It is then to be ordered again.
func (s *step) forget(m *shard.Map) error {
	err := m.Forget(s.order.Shard.Name)
	if err != nil || m.Find(s.order.Shard.Name) == nil || m.Moving() != nil || s.next.FormerGroup != "" {
		return err
	}
	return s.drain(m)
}

func (s *step) cancel(m *shard.Map) error {
	m.Cancel()
	return nil
}

func (s *step) finish(m *shard.Map) error {
	m.Finish(&s.order.Verdict)
	return nil
}
