package script

import (
	"maps"
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"github.com/mayfly/mayfly/fsm/internal/lua/vm"
	"github.com/mayfly/mayfly/fsm/resp"
)

const (
	functionChunk = "user_function"
	nameRule      = "Library names can only contain letters, numbers, or underscores(_) and must be at least one character long"
	maxFunctions  = 1000 // in a library
	maxNameBytes  = 1024
)

// library is a loaded source. It keeps no Lua values: its top level runs afresh
// before each call, since what one call left in its variables would be missing
// on a node that had loaded a snapshot.
type library struct {
	name, source string
	program      *vm.Program
	functions    []*function
}

type function struct {
	name string
	// description is a string or nil.
	description vm.Value
	flags       flags
	library     *library
	// position is its place in the order of registration.
	position int
}

// registry collects what a library's top level registers.
type registry struct {
	functions []*function
	callbacks []vm.Value
}

// loaderLibrary is the redis table at a library's top level.
var loaderLibrary = vm.Guard(vm.Library(map[string]vm.Func{"register_function": registerFunction, "log": log}, loaderConstants))

func isName(name string) bool {
	return name != "" && len(name) <= maxNameBytes && !strings.ContainsFunc(name, func(c rune) bool {
		return c != '_' && (c < '0' || c > '9') && (c|0x20 < 'a' || c|0x20 > 'z')
	})
}

// register runs a library's top level, which can see neither data nor chance.
func (r *runner) register(program *vm.Program) *registry {
	found, random := &registry{}, r.Rand
	r.loading, r.Rand = found, nil
	r.Bind("redis", loaderLibrary)
	r.Call(r.Load(program))
	r.Bind("redis", redisLibrary)
	r.loading, r.Rand = nil, random
	return found
}

func registerFunction(m *vm.VM) int {
	found := runnerOf(m).loading
	f, callback := &function{description: lua.LNil}, m.Arg(2)
	var ok bool
	switch {
	case found == nil:
		fail(m, "redis.register_function can only be called on FUNCTION LOAD command")
	case m.Count() == 1:
		callback = f.readNamed(m)
	case m.Count() != 2:
		fail(m, "wrong number of arguments to redis.register_function")
	default:
		f.name, ok = m.ToString(m.Arg(1))
		if !ok {
			fail(m, "first argument to redis.register_function must be a string")
		} else if callback.Type() != lua.LTFunction {
			fail(m, "second argument to redis.register_function must be a function")
		}
	}
	m.Step(10 + len(f.name)/8 + len(found.functions)/4)
	switch {
	case !isName(f.name):
		fail(m, nameRule)
	case slices.ContainsFunc(found.functions, func(other *function) bool { return other.name == f.name }):
		fail(m, "Function already exists in the library")
	case len(found.functions) == maxFunctions:
		fail(m, "Too many functions in the library")
	}
	f.position = len(found.functions)
	found.functions, found.callbacks = append(found.functions, f), append(found.callbacks, callback)
	return 0
}

// readNamed reads register_function's table of named arguments.
func (f *function) readNamed(m *vm.VM) (callback vm.Value) {
	const given = " given to redis.register_function must be "
	t, ok := m.Arg(1).(*vm.Table)
	if !ok {
		fail(m, "calling redis.register_function with a single argument is only applicable to Lua table (representing named arguments).")
	}
	named := false
	for key, v := range m.Pairs(t) {
		name, _ := m.ToString(key)
		m.Step(len(name))
		switch text, isText := m.ToString(v); strings.ToLower(name) {
		case "function_name":
			f.name, named = text, true
			if !isText {
				fail(m, "function_name argument"+given+"a string")
			}
		case "description":
			if !isText || len(text) > maxNameBytes {
				fail(m, "description argument"+given+"a string")
			}
			f.description = lua.LString(strings.Clone(text))
		case "callback":
			callback = v
			if v.Type() != lua.LTFunction {
				fail(m, "callback argument"+given+"a function")
			}
		case "flags":
			f.readFlags(m, v)
		default:
			fail(m, "unknown argument given to redis.register_function")
		}
	}
	if !named {
		fail(m, "redis.register_function must get a function name argument")
	} else if callback == nil {
		fail(m, "redis.register_function must get a callback argument")
	}
	return callback
}

func (f *function) readFlags(m *vm.VM, v vm.Value) {
	names, ok := v.(*vm.Table)
	if !ok {
		fail(m, "flags argument to redis.register_function must be a table representing function flags")
	}
	for i := 1; names.At(i) != lua.LNil; i++ {
		name, _ := m.ToString(names.At(i))
		m.Step(len(name))
		if !f.flags.add(strings.ToLower(name)) {
			fail(m, "unknown flag given")
		}
	}
}

// libraryName reads a library's first line.
func libraryName(source string) (name, body string, err error) {
	if !strings.HasPrefix(source, "#!") {
		return "", "", resp.Error("ERR Missing library metadata")
	}
	words, body, ok := shebang(source)
	if !ok {
		return "", "", resp.Error("ERR Invalid library metadata")
	}
	for i, word := range words[1:] {
		if len(word) < 5 || !resp.Is(word[:5], "name=") {
			return "", "", resp.Errorf("ERR Invalid metadata value given: %s", word)
		} else if name = string(word[5:]); i > 0 {
			return "", "", resp.Error("ERR Invalid metadata value, name argument was given multiple times")
		}
	}
	switch {
	case len(words) == 1:
		err = resp.Error("ERR Library name was not given")
	case !isName(name):
		err = resp.Error("ERR " + nameRule)
	case !resp.Is(words[0][2:], "lua"):
		err = resp.Errorf("ERR Engine '%s' not found", words[0][2:])
	}
	return name, body, err
}

func (lib *library) compile(body string) (err error) {
	lib.program, err = vm.Compile(functionChunk, body)
	if err != nil {
		return resp.Errorf("ERR Error compiling function: %v", err)
	}
	failure := functionRunners.with(func(r *runner) {
		r.Step(vm.MaxSteps - maxLoadSteps)
		lib.functions = r.register(lib.program).functions
	})
	if failure != nil {
		text, ok := stringField(failure.Value, "err")
		if !ok {
			text = "ERR " + describe(failure.Value)
		}
		return resp.Error("ERR Error registering functions: " + errorLine(text))
	}
	if len(lib.functions) == 0 {
		return resp.Error("ERR No functions registered")
	}
	for _, f := range lib.functions {
		f.library, f.name = lib, strings.Clone(f.name)
	}
	return nil
}

// maxLoadSteps is what a library's top level may use.
const maxLoadSteps = 200_000

// shelf is a set of libraries. The zero value is empty.
type shelf struct {
	byName map[string]*library
	// functions is by name in lower case.
	functions map[string]*function
	bytes     int
}

func (s *shelf) clone() shelf { return shelf{maps.Clone(s.byName), maps.Clone(s.functions), s.bytes} }

func (s *shelf) sorted() []*library {
	return slices.SortedFunc(maps.Values(s.byName), func(a, b *library) int { return strings.Compare(a.name, b.name) })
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

// load adds a library, or changes nothing.
func (s *shelf) load(source string, replace bool) (*library, error) {
	name, body, err := libraryName(source)
	if err != nil {
		return nil, err
	}
	lib, old := &library{name: name, source: source}, s.byName[name]
	if old != nil && !replace {
		return nil, resp.Errorf("ERR Library '%s' already exists", name)
	}
	if s.bytes+lib.size()-old.size() > maxLibraryBytes {
		return nil, resp.Errorf("ERR libraries would take more than %d MiB; FUNCTION DELETE removes one", maxLibraryBytes>>20)
	}
	if err := lib.compile(body); err != nil {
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
	return lib, nil
}

func (s *shelf) remove(lib *library) {
	for _, f := range lib.functions {
		delete(s.functions, strings.ToLower(f.name))
	}
	delete(s.byName, lib.name)
	s.bytes -= lib.size()
}
