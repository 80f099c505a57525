// Package stdlib is the part of Lua 5.1's library that scripts may use. Each
// function charges for its work.
package stdlib

import (
	"strconv"
	"strings"

	"github.com/mayfly/mayfly/fsm/internal/lua/number"
	"github.com/mayfly/mayfly/fsm/internal/lua/vm"
)

var (
	next     = vm.NewFunction("next", nextPair)
	nextItem = vm.NewFunction("?", func(m *vm.VM) int {
		i := m.Int(2) + 1
		if v := m.GetAt(m.Table(1), i); !v.IsNil() {
			return m.Return(vm.Int(i), v)
		}
		return 0
	})
	toStringEvent = vm.NewEvent("__tostring")
	stringMeta    = vm.Library(nil, map[string]vm.Value{"__index": stringLibrary.Value()})
)

// Open adds the library to a VM's globals.
func Open(m *vm.VM) {
	m.Methods = stringLibrary
	m.Bind("_VERSION", vm.String("Lua 5.1"))
	m.Bind("math", mathLibrary.Value())
	m.Bind("string", stringLibrary.Value())
	m.Bind("table", tableLibrary.Value())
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
		{"ipairs", func(m *vm.VM) int { return m.Return(nextItem, m.Table(1).Value(), vm.Number(0)) }},
		{"pairs", func(m *vm.VM) int { return m.Return(next, m.Table(1).Value(), vm.Nil) }},
		{"pcall", pcall},
		{"rawequal", func(m *vm.VM) int { return m.Return(vm.Bool(m.RawEqual(m.Any(1), m.Any(2)))) }},
		{"rawget", func(m *vm.VM) int { return m.Return(m.RawGet(m.Table(1), m.Any(2))) }},
		{"rawset", rawSet},
		{"select", choose},
		{"setmetatable", setMetatable},
		{"tonumber", toNumber},
		{"tostring", toString},
		{"type", func(m *vm.VM) int { return m.Return(vm.String(m.Any(1).TypeName())) }},
		{"unpack", unpack},
		{"xpcall", xpcall},
	} {
		m.Bind(f.name, vm.NewFunction(f.name, f.run))
	}
	if !m.AtLevelOne() {
		m.Bind("os", osLibrary.Value())
		m.Bind("coroutine", coroutineLibrary.Value())
	}
}

// osLibrary has a clock that counts work, since the time taken differs from node to node.
var osLibrary = vm.Library(map[string]vm.Func{
	"clock": func(m *vm.VM) int { return m.Return(vm.Number(float64(m.OwnWork()) / 1e9)) },
}, nil)

func nextPair(m *vm.VM) int {
	if key, v := m.Next(m.Table(1), m.Arg(2)); !key.IsNil() {
		return m.Return(key, v)
	}
	return m.Return(vm.Nil)
}

func rawSet(m *vm.VM) int {
	m.RawSet(m.Table(1), m.Any(2), m.Any(3))
	return m.Return(m.Arg(1))
}

func assert(m *vm.VM) int {
	switch {
	case m.Any(1).IsTrue():
	case m.Arg(2).IsNil():
		m.Raise("assertion failed!")
	default:
		m.Raise("%s", m.Text(2))
	}
	m.Charge(vm.ValueMoved, m.Count())
	return m.Count()
}

// collectGarbage does nothing, and counts the kilobytes that count against the run's limit.
func collectGarbage(m *vm.VM) int {
	if m.Count() == 0 || m.Text(1) != "count" {
		return m.Return(vm.Number(0))
	}
	return m.Return(vm.Number(float64(m.BytesCounted()) / 1024))
}

func raise(m *vm.VM) int {
	throwAt(m, m.Arg(1), m.IntOr(2, 1))
	return 0
}

// throwAt raises a value. A text gets the position of the function so many calls up.
func throwAt(m *vm.VM, v vm.Value, level int) {
	if text, ok := m.ToString(v); ok && level > 0 {
		v = m.NewString(m.Where(level) + text)
	}
	m.Throw(v)
}

// succeeded returns true and the results of a call, which lie just above the top of the stack.
func succeeded(m *vm.VM, results []vm.Value) int {
	var few [4]vm.Value
	return m.Return(append(append(few[:0], vm.True), results...)...)
}

// pcall gives the text of a command's error in place of its table, as in Redis.
func pcall(m *vm.VM) int {
	results, failure := m.TryCall(m.Any(1), m.Args(2))
	if failure == nil {
		return succeeded(m, results)
	}
	switch t := failure.Value.AsTable(); {
	case t.Field("err").IsText():
		return m.Return(vm.False, t.Field("err"))
	case t != nil && !m.AtLevelOne(): // Redis leaves what it found there as a third result
		return m.Return(vm.False, failure.Value, t.Field("err"))
	}
	return m.Return(vm.False, failure.Value)
}

func xpcall(m *vm.VM) int {
	handler := m.Any(2)
	results, failure := m.TryCall(m.Arg(1), nil)
	if failure == nil {
		return succeeded(m, results)
	}
	results, failure = m.TryCall(handler, []vm.Value{failure.Value})
	if failure != nil {
		return m.Return(vm.False, vm.String("error in error handling"))
	}
	if len(results) == 0 {
		return m.Return(vm.False, vm.Nil)
	}
	return m.Return(vm.False, results[0])
}

func getMetatable(m *vm.VM) int {
	switch t := m.Any(1).AsTable(); {
	case m.Arg(1).Type() == vm.StringType:
		return m.Return(stringMeta.Value())
	case t == nil || t.Meta == nil:
		return m.Return(vm.Nil)
	case !t.Meta.Field("__metatable").IsNil():
		return m.Return(t.Meta.Field("__metatable"))
	default:
		return m.Return(t.Meta.Value())
	}
}

func setMetatable(m *vm.VM) int {
	t := m.Table(1)
	meta := m.Arg(2).AsTable()
	if meta == nil && (m.Count() < 2 || !m.Arg(2).IsNil()) {
		m.BadArg(2, "nil or table expected")
	}
	if !t.Meta.Field("__metatable").IsNil() {
		m.Raise("cannot change a protected metatable")
	}
	m.Writable(t)
	t.Meta = meta
	return m.Return(t.Value())
}

func choose(m *vm.VM) int {
	n := m.Count()
	if s, ok := m.Arg(1).AsString(); ok && strings.HasPrefix(s, "#") {
		return m.Return(vm.Int(n - 1))
	}
	i := m.Int(1)
	if i < 0 {
		i += n
	}
	if i < 1 {
		m.BadArg(1, "index out of range")
	}
	m.Charge(vm.ValueMoved, n)
	return n - min(i, n)
}

func toNumber(m *vm.VM) int {
	base := m.IntOr(2, 10)
	if base == 10 {
		if n, ok := m.ToNumber(m.Any(1)); ok {
			return m.Return(vm.Number(n))
		}
		return m.Return(vm.Nil)
	}
	text := m.Text(1)
	if base < 2 || base > 36 {
		m.BadArg(2, "base out of range")
	}
	m.Charge(vm.ByteParsed, len(text))
	text, negative := strings.CutPrefix(strings.ToLower(strings.Trim(text, number.Spaces)), "-")
	text = strings.TrimPrefix(text, "+")
	if base == 16 {
		text = strings.TrimPrefix(text, "0x")
	}
	n, err := strconv.ParseUint(text, base, 64)
	if err != nil && n == 0 { // too large a number gives the largest, as in C
		return m.Return(vm.Nil)
	}
	if negative {
		n = -n
	}
	return m.Return(vm.Number(float64(n)))
}

func toString(m *vm.VM) int {
	if handler := toStringEvent.Of(m.Any(1)); !handler.IsNil() {
		return m.Return(m.Call(handler, m.Arg(1)))
	}
	return m.Return(vm.String(m.Describe(m.Arg(1))))
}

func unpack(m *vm.VM) int {
	t := m.Table(1)
	first, last := m.IntOr(2, 1), m.IntOr(3, m.Len(t))
	if last-first+1+m.Count() > vm.MaxValues {
		m.Raise("too many results to unpack")
	}
	m.Charge(vm.ResultMade, max(last-first+1, 0))
	for i := first; i <= last; i++ {
		m.Return(m.GetAt(t, i))
	}
	return max(last-first+1, 0)
}
