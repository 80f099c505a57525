package script

import (
	"cmp"
	"slices"
	"strings"

	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/internal/lua/level1"
	"github.com/mayfly/mayfly/fsm/internal/lua/vm"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace/meter"
)

const (
	functionChunk = "user_function"
	nameRule      = "Library names can only contain letters, numbers, or underscores(_) " +
		"and must be at least one character long"
	maxFunctions = 1000 // in a library
	maxNameBytes = 1024
)

// library is a loaded source. It keeps no Lua values: its top level runs afresh
// before each call, since what one call left in its variables would be missing
// on a node that had loaded a snapshot.
type library struct {
	*script
	name      string
	functions []*function
	// atLevelOne tells under which rules its functions were found.
	atLevelOne bool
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

// callback returns what the top level has registered for a function. Only in a library from level 1
// can that have moved or gone, where the level miscompiled it.
func (found *registry) callback(m *vm.VM, f *function) vm.Value {
	if f.position < len(found.functions) && found.functions[f.position].name == f.name {
		return found.callbacks[f.position]
	}
	i := slices.IndexFunc(found.functions, func(other *function) bool { return other.name == f.name })
	if i < 0 {
		fail(m, "the library's top level does not register this function; load it again with FUNCTION LOAD REPLACE")
	}
	return found.callbacks[i]
}

// loaderLibrary is the redis table at a library's top level.
var loaderLibrary = vm.Guard(vm.Library(
	map[string]vm.Func{"register_function": registerFunction, "log": log}, loaderConstants,
)).Value()

func isName(name string) bool {
	return name != "" && len(name) <= maxNameBytes && !strings.ContainsFunc(name, func(c rune) bool {
		return c != '_' && (c < '0' || c > '9') && (c|0x20 < 'a' || c|0x20 > 'z')
	})
}

// register runs a library's top level, which can see neither data nor chance.
func (r *runner) register(code program) *registry {
	found, random := &registry{}, r.Rand
	r.loading, r.Rand = found, nil
	r.bindRedis(loaderLibrary)
	r.Call(code.Load(r.VM))
	r.bindRedis(redisLibrary)
	r.loading, r.Rand = nil, random
	return found
}

func registerFunction(m *vm.VM) int {
	found := runnerOf(m).loading
	f, callback := &function{}, m.Arg(2)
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
		} else if callback.Type() != vm.FunctionType {
			fail(m, "second argument to redis.register_function must be a function")
		}
	}
	m.Charge(vm.Registration, 1)
	m.Charge(vm.ByteScanned, len(f.name))
	m.Charge(vm.RegisteredFunction, len(found.functions))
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
	t := m.Arg(1).AsTable()
	if t == nil {
		fail(m, "calling redis.register_function with a single argument is only applicable to Lua table "+
			"(representing named arguments).")
	}
	named := false
	for key, v := range m.Pairs(t) {
		name, _ := m.ToString(key)
		m.Charge(vm.ByteParsed, len(name))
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
			f.description = vm.String(strings.Clone(text))
		case "callback":
			callback = v
			if v.Type() != vm.FunctionType {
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
	} else if callback.IsNil() {
		fail(m, "redis.register_function must get a callback argument")
	}
	return callback
}

func (f *function) readFlags(m *vm.VM, v vm.Value) {
	names := v.AsTable()
	if names == nil {
		fail(m, "flags argument to redis.register_function must be a table representing function flags")
	}
	for i := 1; !names.At(i).IsNil(); i++ {
		name, _ := m.ToString(names.At(i))
		m.Charge(vm.ByteParsed, len(name))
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
		}
		name = string(word[5:])
		if i > 0 {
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

// discover runs a library's top level to find its functions, and returns the work that this took.
func (lib *library) discover(code *compiled) (meter.Work, error) {
	if code.err != nil {
		return 0, code.err
	}
	runners, limits := functionRunners.of(code), loadLimits
	if code.atLevelOne {
		limits = level1.Limits(maxLoadSteps)
	}
	r := runners.take()
	r.settled, lib.atLevelOne = limits.Work, code.atLevelOne
	failure, reusable := r.Run(functionChunk, limits, func() { lib.functions = r.register(code.program).functions })
	work := r.unsettled()
	runners.give(r, reusable)
	if failure != nil {
		return work, resp.Error("ERR Error registering functions: " + errorText(failure))
	}
	if len(lib.functions) == 0 {
		return work, resp.Error("ERR No functions registered")
	}
	for _, f := range lib.functions {
		f.library, f.name = lib, strings.Clone(f.name)
	}
	return work, nil
}

// discoverFor is discover for a command, which pays for it.
func discoverFor(c *engine.Call) func(lib *library) error {
	return func(lib *library) error {
		code, err := storeOf(c).newCode(c, lib.script)
		if err != nil {
			return err
		}
		work, err := lib.discover(code)
		return cmp.Or(charge(c, work), err)
	}
}
