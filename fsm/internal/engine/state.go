package engine

import (
	"errors"
	"maps"

	"github.com/mayfly/mayfly/fsm/level"
	"github.com/mayfly/mayfly/fsm/setting"
	"github.com/mayfly/mayfly/fsm/shard"
	"github.com/mayfly/mayfly/keyspace"
)

// State is everything that is a function of the log. One writer or many
// readers may use it at a time.
type State struct {
	*Host
	// Observer is the host's, except in a fork.
	Observer Observer
	Keys     *keyspace.Keyspace
	// Time is log time: the highest stamp applied.
	Time keyspace.Millis
	// Level is the highest level of any entry applied, and at least level.One.
	Level uint32
	// Settings is the replicated part of Layers, resolved.
	Settings *setting.Replicated
	Layers   Layers
	// Lock is the section of that type. It is nil in a fork.
	Lock *ImportLock
	// Tap is nil unless a mirror follows this node. It is no part of the state.
	Tap Tap
	// Export is nil unless this node is copying slots to another shard. It is no part of the state either.
	Export Export

	// Standing is the shard's place in the cluster, and is replaced by Stand. divided is the opposite of its Whole.
	Standing *shard.Standing
	divided  bool
	// Parked counts each database's keys that are arriving or left over.
	Parked [keyspace.MaxDatabases]int

	// seeded is false until the first entry has given the cluster its hash seed.
	seeded         bool
	sections       []namedSection
	keyWatchers    []KeyWatcher
	expiryWatchers []ExpiryWatcher
	recorder       Recorder
}

// Layers holds the replicated settings by name. The maps are replaced, never changed.
type Layers struct {
	// Leader has the start-up value of each shared setting on the latest leader.
	Leader map[string]string
	// Set has what CONFIG SET has given, and wins.
	Set map[string]string
}

// Equal reports whether both hold the same values.
func (l Layers) Equal(other Layers) bool {
	return maps.Equal(l.Leader, other.Leader) && maps.Equal(l.Set, other.Set)
}

type namedSection struct {
	name  string
	level uint32
	Section
}

// NewState returns the state before the first entry.
func NewState(host *Host) *State {
	s := &State{Host: host, Observer: host.Observer, Keys: keyspace.New(0), Level: level.One}
	s.Stand(shard.Alone())
	if err := s.Configure(Layers{}); err != nil {
		panic(err) // only a wrong default in the settings table
	}
	for _, f := range host.Catalog.families {
		if f.Section == nil {
			continue
		}
		section := f.Section()
		s.sections = append(s.sections, namedSection{f.SectionName, f.SectionLevel, section})
		if bound, ok := section.(Binder); ok {
			bound.Bind(s)
		}
		if lock, ok := section.(*ImportLock); ok {
			s.Lock = lock
		}
		if w, ok := section.(KeyWatcher); ok {
			s.keyWatchers = append(s.keyWatchers, w)
		}
		if w, ok := section.(ExpiryWatcher); ok {
			s.expiryWatchers = append(s.expiryWatchers, w)
		}
	}
	s.recorder = SectionOf[Recorder](s)
	return s
}

// Advance begins an entry.
func (s *State) Advance(stamp keyspace.Millis, seed uint64, entryLevel uint32) {
	if !s.seeded {
		s.Keys, s.seeded = keyspace.New(seed), true
	}
	s.Time = max(s.Time, stamp)
	// A build for fault tests announces a level that has a command, and no rules or format of its own.
	s.Level = max(s.Level, min(entryLevel, level.Newest))
}

// AtLevelOne reports whether the rules of the first release still hold.
func (s *State) AtLevelOne() bool { return s.Level == level.One }

// Configure replaces the replicated settings.
func (s *State) Configure(l Layers) error {
	values, err := setting.Resolve(l.Leader, l.Set)
	if err == nil {
		s.Settings, s.Layers = values.Replicated(), l
	}
	return err
}

// Forget drops what the sections hold for an origin.
func (s *State) Forget(o Origin) {
	for _, section := range s.sections {
		if f, ok := section.Section.(Forgetter); ok {
			f.Forget(o)
		}
	}
}

// SectionOf returns the first section of the given type or interface, or the
// zero value.
func SectionOf[T any](s *State) (found T) {
	for _, section := range s.sections {
		if t, ok := section.Section.(T); ok {
			return t
		}
	}
	return found
}

// Full reports whether commands that add data must be refused: the data is
// over maxmemory and the policy has no key to evict. While it has one they are
// let through, and it is their origin that waits for the leader to make room.
func (s *State) Full() bool {
	return s.Settings.MaxMemory != 0 && s.Keys.Used() > s.Settings.MaxMemory && s.cannotEvict()
}

// HasRoom is for a value that a few bytes of a command can make large. It reports whether one of that size,
// of which added is not counted yet, fits in maxmemory now or once other keys have been evicted.
func (s *State) HasRoom(size, added int64) bool {
	limit := s.Settings.MaxMemory
	return limit == 0 || s.Keys.Used()+added <= limit || (size <= limit && !s.cannotEvict())
}

func (s *State) cannotEvict() bool {
	switch s.Settings.Policy {
	case setting.NoEviction:
		return true
	case setting.AllKeysLRU, setting.AllKeysLFU, setting.AllKeysRandom:
		return false
	}
	for db := range s.Keys.Extent() {
		if s.Keys.DB(db).Volatile() > 0 {
			return false
		}
	}
	return true
}

var errNewer = errors.New("it was written by a newer Mayfly; upgrade this node")
