package engine

import "github.com/mayfly/mayfly/keyspace"

// Fork returns the state as it is now, for reads that take no lock while writes go on. They report
// to the observer, which must take the lock itself. Fork may run beside readers. The caller
// releases the forked keys once the reads have ended.
func (s *State) Fork(observer Observer) (*State, *keyspace.Fork) {
	keys := s.Keys.Fork()
	forked := &State{
		Host: s.Host, Observer: observer, Keys: keys.Keys,
		Time: s.Time, Level: s.Level, Settings: s.Settings, Layers: s.Layers,
		Standing: s.Standing, divided: s.divided, Parked: s.Parked,
	}
	for _, section := range s.sections {
		section.Section = section.Fork()
		if section.Section != nil {
			forked.sections = append(forked.sections, section)
		}
	}
	return forked, keys
}
