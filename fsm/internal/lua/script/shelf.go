package script

import (
	"maps"
	"slices"
	"strings"

	"github.com/mayfly/mayfly/fsm/resp"
)

// shelf is a set of libraries. The zero value is empty.
type shelf struct {
	byName map[string]*library
	// functions is by name in lower case.
	functions map[string]*function
	// bytes adds up the libraries' sizes, and sourceBytes the lengths of their sources.
	bytes, sourceBytes int
}

func (s *shelf) clone() shelf {
	return shelf{maps.Clone(s.byName), maps.Clone(s.functions), s.bytes, s.sourceBytes}
}

func (s *shelf) sorted() []*library {
	byName := func(a, b *library) int { return strings.Compare(a.name, b.name) }
	return slices.SortedFunc(maps.Values(s.byName), byName)
}

func (s *shelf) sources() (sources []string) {
	for _, lib := range s.sorted() {
		sources = append(sources, lib.source)
	}
	return sources
}

// size counts a library as at least 1/256 of the limit, which bounds their
// number, and with it the time that a restore takes.
func (lib *library) size() int {
	if lib == nil {
		return 0
	}
	return max(len(lib.source), maxLibraryBytes/256)
}

// load adds a library, whose functions discover finds, or changes nothing.
func (s *shelf) load(source string, replace bool, discover func(lib *library) error) (*library, error) {
	name, _, err := libraryName(source)
	if err != nil {
		return nil, err
	}
	lib, old := &library{name: name, script: &script{source: source}}, s.byName[name]
	if old != nil && !replace {
		return nil, resp.Errorf("ERR Library '%s' already exists", name)
	}
	if s.bytes+lib.size()-old.size() > maxLibraryBytes {
		const full = "ERR libraries would take more than %d MiB; FUNCTION DELETE removes one"
		return nil, resp.Errorf(full, maxLibraryBytes>>20)
	}
	if err := discover(lib); err != nil {
		return nil, err
	}
	own := map[string]*function{}
	for _, f := range lib.functions {
		key := strings.ToLower(f.name)
		if other := s.functions[key]; own[key] != nil || (other != nil && other.library != old) {
			return nil, resp.Errorf("ERR Function %s already exists", f.name)
		}
		own[key] = f
	}
	if old != nil {
		s.remove(old)
	} else if s.byName == nil {
		s.byName, s.functions = map[string]*library{}, map[string]*function{}
	}
	maps.Copy(s.functions, own)
	s.byName[name], s.bytes = lib, s.bytes+lib.size()
	s.sourceBytes += len(source)
	return lib, nil
}

func (s *shelf) remove(lib *library) {
	for _, f := range lib.functions {
		delete(s.functions, strings.ToLower(f.name))
	}
	delete(s.byName, lib.name)
	s.bytes -= lib.size()
	s.sourceBytes -= len(lib.source)
}
