// Package stdlib is the part of Lua 5.1's library that scripts may use. Each
// function charges for its work, which gopher-lua's own do not.
package stdlib

import (
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"github.com/mayfly/mayfly/fsm/internal/lua/vm"
)

var (
	next     = vm.Function("next", nextPair)
	nextItem = vm.Function("?", func(m *vm.VM) int {
		i := m.Int(2) + 1
		if v := m.Table(1).At(i); v != lua.LNil {
			return m.Return(lua.LNumber(i), v)
		}
		return 0
	})
	stringMeta = vm.Library(nil, map[string]vm.Value{"__index": stringLibrary})
)

// Open adds the library to a VM's globals.
func Open(m *vm.VM) {
	m.Methods = stringLibrary
	m.Bind("_VERSION", lua.LString("Lua 5.1"))
	m.Bind("math", mathLibrary)
	m.Bind("string", stringLibrary)
	m.Bind("table", tableLibrary)
	m.Bind("next", next)
	for _, f := range []struct {
		name string
		run  vm.Func
	}{
		{"assert", assert},
		{"collectgarbage", collectGarbage},
		{"error", raise},
		{"gcinfo", collectGarbage},
		{"getmetatable", getMetatable},
		{"ipairs", func(m *vm.VM) int { return m.Return(nextItem, m.Table(1), lua.LNumber(0)) }},
		{"pairs", func(m *vm.VM) int { return m.Return(next, m.Table(1), lua.LNil) }},
		{"pcall", pcall},
		{"rawequal", func(m *vm.VM) int { return m.Return(lua.LBool(m.RawEqual(m.Any(1), m.Any(2)))) }},
		{"rawget", func(m *vm.VM) int { return m.Return(m.RawGet(m.Table(1), m.Any(2))) }},
		{"rawset", func(m *vm.VM) int { m.RawSet(m.Table(1), m.Any(2), m.Any(3)); return m.Return(m.Arg(1)) }},
		{"select", choose},
		{"setmetatable", setMetatable},
		{"tonumber", toNumber},
		{"tostring", toString},
		{"type", func(m *vm.VM) int { return m.Return(lua.LString(m.Any(1).Type().String())) }},
		{"unpack", unpack},
		{"xpcall", xpcall},
	} {
		m.Bind(f.name, vm.Function(f.name, f.run))
	}
}

func nextPair(m *vm.VM) int {
	if key, v := m.Next(m.Table(1), m.Arg(2)); key != lua.LNil {
		return m.Return(key, v)
	}
	return m.Return(lua.LNil)
}

func assert(m *vm.VM) int {
	switch {
	case lua.LVAsBool(m.Any(1)):
	case m.Arg(2) == lua.LNil:
		m.Raise("assertion failed!")
	default:
		m.Raise("%s", m.Text(2))
	}
	m.Step(m.Count())
	return m.Count()
}

// collectGarbage does nothing, and counts the kilobytes that the run has allocated.
func collectGarbage(m *vm.VM) int {
	if m.Count() == 0 || m.Text(1) != "count" {
		return m.Return(lua.LNumber(0))
	}
	return m.Return(lua.LNumber(vm.MaxBytes-m.BytesLeft()) / 1024)
}

func raise(m *vm.VM) int {
	v, level := m.Arg(1), m.IntOr(2, 1)
	if text, ok := m.ToString(v); ok && level > 0 {
		v = m.NewString(m.Where(level) + text)
	}
	m.Throw(v)
	return 0
}

func protected(m *vm.VM, fn vm.Value, args []vm.Value) (results []vm.Value, failure *vm.Failure) {
	failure = m.Try(func() { results = m.CallAll(fn, args) })
	return results, failure
}

// pcall gives the text of a command's error in place of its table, as in Redis.
func pcall(m *vm.VM) int {
	results, failure := protected(m, m.Any(1), m.Args(2))
	if failure == nil {
		return m.Return(lua.LTrue) + m.Return(results...)
	}
	if t, ok := failure.Value.(*vm.Table); ok && lua.LVCanConvToString(t.Field("err")) {
		return m.Return(lua.LFalse, t.Field("err"))
	}
	return m.Return(lua.LFalse, failure.Value)
}

func xpcall(m *vm.VM) int {
	handler := m.Any(2)
	results, failure := protected(m, m.Arg(1), nil)
	if failure == nil {
		return m.Return(lua.LTrue) + m.Return(results...)
	}
	results, failure = protected(m, handler, []vm.Value{failure.Value})
	if failure != nil {
		return m.Return(lua.LFalse, lua.LString("error in error handling"))
	}
	return m.Return(lua.LFalse, append(results, lua.LNil)[0])
}

func getMetatable(m *vm.VM) int {
	switch t, _ := m.Any(1).(*vm.Table); {
	case m.Arg(1).Type() == lua.LTString:
		return m.Return(stringMeta)
	case t == nil || t.Meta == nil:
		return m.Return(lua.LNil)
	case t.Meta.Field("__metatable") != lua.LNil:
		return m.Return(t.Meta.Field("__metatable"))
	default:
		return m.Return(t.Meta)
	}
}

func setMetatable(m *vm.VM) int {
	t := m.Table(1)
	meta, ok := m.Arg(2).(*vm.Table)
	if !ok && (m.Count() < 2 || m.Arg(2) != lua.LNil) {
		m.BadArg(2, "nil or table expected")
	}
	if t.Meta.Field("__metatable") != lua.LNil {
		m.Raise("cannot change a protected metatable")
	}
	m.Writable(t)
	t.Meta = meta
	return m.Return(t)
}

func choose(m *vm.VM) int {
	n := m.Count()
	if s, ok := m.Arg(1).(lua.LString); ok && strings.HasPrefix(string(s), "#") {
		return m.Return(lua.LNumber(n - 1))
	}
	i := m.Int(1)
	if i < 0 {
		i += n
	}
	if i < 1 {
		m.BadArg(1, "index out of range")
	}
	m.Step(n)
	return n - min(i, n)
}

func toNumber(m *vm.VM) int {
	base := m.IntOr(2, 10)
	if base == 10 {
		if n, ok := m.ToNumber(m.Any(1)); ok {
			return m.Return(lua.LNumber(n))
		}
		return m.Return(lua.LNil)
	}
	text := m.Text(1)
	if base < 2 || base > 36 {
		m.BadArg(2, "base out of range")
	}
	m.Step(len(text))
	text, negative := strings.CutPrefix(strings.ToLower(strings.Trim(text, vm.Spaces)), "-")
	text = strings.TrimPrefix(text, "+")
	if base == 16 {
		text = strings.TrimPrefix(text, "0x")
	}
	n, err := strconv.ParseUint(text, base, 64)
	if err != nil && n == 0 { // too large a number gives the largest, as in C
		return m.Return(lua.LNil)
	}
	if negative {
		n = -n
	}
	return m.Return(lua.LNumber(n))
}

func toString(m *vm.VM) int {
	if handler := vm.Metamethod(m.Any(1), "__tostring"); handler != lua.LNil {
		return m.Return(m.Call(handler, m.Arg(1)))
	}
	return m.Return(lua.LString(m.Describe(m.Arg(1))))
}

func unpack(m *vm.VM) int {
	t := m.Table(1)
	first, last := m.IntOr(2, 1), m.IntOr(3, t.Len())
	if last-first+1+m.Count() > vm.MaxValues {
		m.Raise("too many results to unpack")
	}
	for i := first; i <= last; i++ {
		m.Return(t.At(i))
	}
	return max(last-first+1, 0)
}
