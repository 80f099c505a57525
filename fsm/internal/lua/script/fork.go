package script

import (
	"maps"

	"github.com/mayfly/mayfly/fsm/internal/engine"
)

// Fork shares the scripts and libraries themselves, which never change. A read only finds a cached
// script, so the fork has no order of use.
func (s *store) Fork() engine.Section {
	f := &store{loaded: maps.Clone(s.loaded), cached: maps.Clone(s.cached), libraries: s.libraries.clone()}
	f.code, f.loadedBytes, f.cachedBytes = s.code, s.loadedBytes, s.cachedBytes
	for i := range s.passing {
		f.passing[i].Store(s.passing[i].Load())
	}
	return f
}
