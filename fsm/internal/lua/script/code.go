package script

import (
	"container/list"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/internal/lua/compile"
	"github.com/mayfly/mayfly/fsm/internal/lua/level1"
	"github.com/mayfly/mayfly/fsm/internal/lua/vm"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace/meter"
)

const (
	// maxSource is the length of the longest script or library.
	maxSource = 512 << 10
	// maxCodeBytes bounds the compiled code that a node keeps.
	maxCodeBytes = 64 << 20
	// roomySources is how much source is sure to fit that, however densely it is written.
	roomySources = 2 << 20
	// The prices of a byte of source.
	compileWork, digestWork meter.Work = 150, 2
)

// script is the source of a script or library, which never changes, and its code while that is cached.
type script struct {
	// sha is empty for a library.
	sha, source string
	// The code is compiled when first needed.
	today, levelOne atomic.Pointer[compiled]
}

// compiled is the outcome of compiling a source.
type compiled struct {
	program    program
	flags      flags
	atLevelOne bool
	err        error
}

// program is the code of either level.
type program interface {
	Load(m *vm.VM) vm.Value
	Bytes() int
}

func compileChunk(chunk, source string, atLevelOne bool) (program, error) {
	switch {
	case len(source) > maxSource:
		return nil, fmt.Errorf("%s: the source is longer than %d KiB", chunk, maxSource>>10)
	case atLevelOne:
		return level1.Compile(chunk, source)
	}
	code, err := compile.Source(source)
	if err != nil {
		return nil, fmt.Errorf("%s:%w", chunk, err)
	}
	return vm.NewProgram(code), nil
}

func (sc *script) compile(atLevelOne bool) *compiled {
	code := &compiled{atLevelOne: atLevelOne}
	chunk, failed := scriptChunk, "ERR Error compiling script (new function): %v"
	var body string
	if sc.sha == "" {
		chunk, failed = functionChunk, "ERR Error compiling function: %v"
		_, body, code.err = libraryName(sc.source)
	} else {
		code.flags, body, code.err = scriptFlags(sc.source)
	}
	if code.err != nil {
		return code
	}
	var err error
	code.program, err = compileChunk(chunk, body, atLevelOne)
	if err != nil {
		code.err = resp.Errorf(failed, err)
	}
	return code
}

// codeCache bounds the compiled code that scripts hold, by taking away the oldest. It is not
// part of the state: no reply or charge depends on it. Readers use it at the same time.
type codeCache struct {
	// mu guards the rest.
	mu sync.Mutex
	// entries holds each codeEntry, oldest first.
	entries list.List
	bytes   int
}

type codeEntry struct {
	slot  *atomic.Pointer[compiled]
	bytes int
}

// get returns a script's code at one level.
func (cache *codeCache) get(sc *script, atLevelOne bool) *compiled {
	slot := &sc.today
	if atLevelOne {
		slot = &sc.levelOne
	}
	if code := slot.Load(); code != nil {
		return code
	}
	code := sc.compile(atLevelOne)
	// The entry keeps the source alive too.
	entry := codeEntry{slot, 512 + len(sc.source)}
	if code.err == nil {
		entry.bytes += code.program.Bytes()
	}
	cache.mu.Lock()
	defer cache.mu.Unlock()
	if slot.CompareAndSwap(nil, code) {
		cache.shrink(maxCodeBytes - entry.bytes)
		cache.entries.PushBack(entry)
		cache.bytes += entry.bytes
	}
	return code
}

// shrink is called with the lock held.
func (cache *codeCache) shrink(to int) {
	for cache.bytes > max(to, 0) {
		entry := cache.entries.Remove(cache.entries.Front()).(codeEntry)
		entry.slot.Store(nil)
		cache.bytes -= entry.bytes
	}
}

func (cache *codeCache) clear() {
	cache.mu.Lock()
	defer cache.mu.Unlock()
	cache.shrink(0)
}

// CodeBytes returns about how much memory the node's cache of compiled code holds.
func CodeBytes(s *engine.State) int {
	cache := engine.SectionOf[*store](s).code
	cache.mu.Lock()
	defer cache.mu.Unlock()
	return cache.bytes
}

// newCode compiles a source that is not stored, by today's rules alone.
func (s *store) newCode(c *engine.Call, sc *script) (*compiled, error) {
	if err := charge(c, compileWork*meter.Work(len(sc.source))); err != nil {
		return nil, err
	}
	code := s.code.get(sc, c.AtLevelOne())
	return code, code.err
}

// storedCode returns the code of a stored source. One from level 1 that is not Lua 5.1, such
// as one with an empty statement, goes on running as it did.
//
// Whether the cache has the code differs from node to node. So compiling is free while the cache
// has room for every stored source, and beyond that it is charged each time.
func (s *store) storedCode(c *engine.Call, sc *script) (*compiled, error) {
	if s.loadedBytes+s.cachedBytes+s.libraries.sourceBytes > roomySources {
		if err := charge(c, compileWork*meter.Work(len(sc.source))); err != nil {
			return nil, err
		}
	}
	code := s.code.get(sc, c.AtLevelOne())
	if code.err != nil {
		code = s.code.get(sc, true)
	}
	return code, code.err
}
