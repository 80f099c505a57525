package script

import (
	"maps"

	"github.com/mayfly/mayfly/fsm/internal/engine"
)

// Fork shares the scripts and libraries themselves, which never change. A read only finds a cached
// script, so the fork has no order of use. Loaded scripts and functions may be very many and seldom
// change, so their maps are shared too, until unshare.
func (s *store) Fork() engine.Section {
	s.forked.Store(true)
	f := &store{loaded: s.loaded, cached: maps.Clone(s.cached), libraries: s.libraries}
	f.code, f.loadedBytes, f.cachedBytes = s.code, s.loadedBytes, s.cachedBytes
	for i := range s.passing {
		f.passing[i].Store(s.passing[i].Load())
	}
	return f
}

// unshare comes before a change to the maps of loaded scripts or of libraries.
func (s *store) unshare() {
	if s.forked.Swap(false) {
		s.loaded, s.libraries = maps.Clone(s.loaded), s.libraries.clone()
	}
}
