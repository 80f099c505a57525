package script

import (
	"container/list"
	"crypto/sha1"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace"
)

// The store's limits, which are part of the log's meaning.
const (
	maxCached      = 500
	maxCachedBytes = 16 << 20
	// maxLoadedBytes counts each script as its source and scriptCost.
	maxLoadedBytes  = 64 << 20
	scriptCost      = 1024
	maxLibraryBytes = 4 << 20
)

func sha1Hex(b []byte) string {
	sum := sha1.Sum(b)
	return hex.EncodeToString(sum[:])
}

// store is the replicated scripts and libraries. A script that SCRIPT LOAD gave
// stays. One that came only by EVAL is cached, and the one that the log has used
// least recently makes way.
type store struct {
	loaded map[string]*script
	cached map[string]*list.Element
	// recency holds the cached scripts, least recently used first.
	recency                  list.List
	loadedBytes, cachedBytes int
	libraries                shelf
	// forked is set if a fork may share loaded and libraries. Readers set it.
	forked atomic.Bool

	code *codeCache
	// passing saves compiling again for EVAL_RO, which may store nothing. It is
	// not part of the state, and no reply depends on it.
	passing [32]atomic.Pointer[script]
}

func newStore() *store {
	s := &store{code: &codeCache{}}
	s.flushScripts()
	return s
}

func storeOf(c *engine.Call) *store { return engine.SectionOf[*store](c.State) }

// CountScripts returns the number of scripts, and the length of their sources.
func CountScripts(state *engine.State) (scripts, bytes int) {
	s := engine.SectionOf[*store](state)
	return len(s.loaded) + len(s.cached), s.loadedBytes - len(s.loaded)*scriptCost + s.cachedBytes
}

// CountLibraries returns the number of libraries and of their functions, and the length of their sources.
func CountLibraries(state *engine.State) (libraries, functions, bytes int) {
	s := &engine.SectionOf[*store](state).libraries
	return len(s.byName), len(s.functions), s.sourceBytes
}

func (s *store) flushScripts() {
	s.loaded, s.cached = map[string]*script{}, map[string]*list.Element{}
	s.loadedBytes, s.cachedBytes = 0, 0
	s.recency.Init()
}

// find returns a script or nil. Only a replicated command may touch it.
func (s *store) find(sha []byte, touch bool) *script {
	e := s.cached[string(sha)]
	if e == nil {
		return s.loaded[string(sha)]
	}
	if touch {
		s.recency.MoveToBack(e)
	}
	return e.Value.(*script)
}

// cache returns how many scripts made way.
func (s *store) cache(sc *script) (evicted int64) {
	s.cached[sc.sha] = s.recency.PushBack(sc)
	s.cachedBytes += len(sc.source)
	for len(s.cached) > maxCached || s.cachedBytes > maxCachedBytes {
		s.uncache(s.recency.Front())
		evicted++
	}
	return evicted
}

func (s *store) uncache(e *list.Element) {
	sc := s.recency.Remove(e).(*script)
	delete(s.cached, sc.sha)
	s.cachedBytes -= len(sc.source)
}

func (s *store) keep(sc *script) error {
	if s.loaded[sc.sha] != nil {
		return nil
	}
	size := s.loadedBytes + len(sc.source) + scriptCost
	if size > maxLoadedBytes {
		const full = "ERR loaded scripts would take more than %d MiB; SCRIPT FLUSH removes them"
		return resp.Errorf(full, maxLoadedBytes>>20)
	}
	if e := s.cached[sc.sha]; e != nil {
		s.uncache(e)
	}
	s.unshare()
	s.loaded[sc.sha], s.loadedBytes = sc, size
	return nil
}

// Freeze writes three lists of sources: loaded scripts, cached ones and libraries.
func (s *store) Freeze() func(*keyspace.Encoder) {
	var loaded, cached []string
	for sc := range maps.Values(s.loaded) {
		loaded = append(loaded, sc.source)
	}
	for e := s.recency.Front(); e != nil; e = e.Next() {
		cached = append(cached, e.Value.(*script).source)
	}
	libraries := s.libraries.records()
	return func(e *keyspace.Encoder) {
		slices.Sort(loaded)
		for _, sources := range [][]string{loaded, cached, libraries} {
			e.Uint(uint64(len(sources)))
			for _, source := range sources {
				e.String(source)
			}
		}
	}
}

func (s *store) Load(d *keyspace.Decoder) {
	named := func(source string) *script { return &script{sha: sha1Hex([]byte(source)), source: source} }
	for _, add := range []func(source string) error{
		func(source string) error { return s.keep(named(source)) },
		func(source string) error { s.cache(named(source)); return nil },
		s.loadRecord,
	} {
		for n := d.Uint(); n > 0 && d.Err() == nil; n-- {
			if source := d.String(); d.Err() == nil {
				if err := add(source); err != nil {
					d.Fail(fmt.Errorf("a stored script does not load: %w", err))
				}
			}
		}
	}
}

// Share leaves out the cached scripts, which are each shard's own.
func (s *store) Share(e *keyspace.Encoder) {
	(&store{loaded: s.loaded, libraries: s.libraries}).Freeze()(e)
}

// Adopt empties the cache too, since it cannot tell whether a SCRIPT FLUSH has come between two editions.
func (s *store) Adopt(_ *engine.Call, d *keyspace.Decoder) {
	s.flushScripts()
	s.libraries = shelf{}
	s.Load(d)
}

// levelTwoMark comes, in a snapshot, before the source of a library that was loaded at level 2.
// A source itself starts with #!. Which functions a library has is decided by the rules under
// which it was loaded, so a snapshot must load it under the same.
const levelTwoMark = "\x02"

func (s *shelf) records() (records []string) {
	for _, lib := range s.sorted() {
		if lib.atLevelOne {
			records = append(records, lib.source)
		} else {
			records = append(records, levelTwoMark+lib.source)
		}
	}
	return records
}

func (s *store) loadRecord(record string) error {
	source, marked := strings.CutPrefix(record, levelTwoMark)
	_, err := s.libraries.load(source, false, func(lib *library) error {
		_, err := lib.discover(s.code.get(lib.script, !marked))
		return err
	})
	return err
}
