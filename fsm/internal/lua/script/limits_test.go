package script_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/fsm/internal/lua/luatest"
	"github.com/mayfly/mayfly/fsm/level"
)

const (
	stopped   = "it was stopped, and the writes that it had made have taken effect"
	outOfWork = "the script needs more work than script-work-limit allows (30000000); " + stopped
	outOfRoom = "the script needs more memory than script-memory-limit allows (2097152); " + stopped

	nearMatches = "local u='ab'..('x'):rep(18) return u:rep(2e6):find(u:rep(1e6)..'z',1,true)"
)

// runaways never end by themselves. Each spends its time in another way.
var runaways = map[string]string{
	"loop":        "while true do end",
	"arithmetic":  "local x = 1.5 while true do x = (x * 3 + 1) % 1000 / 7 end",
	"denormals":   "local x, y = 1e-310, 0 while true do y = x * 0.5 y = x / 3 end",
	"powers":      "local x = 1.5 while true do local y = x ^ 0.3 end",
	"tail calls":  "local function f() return f() end f()",
	"calls":       "local function f(a) return a end while true do f(1) end",
	"recursion":   "local function f() return 1 + f() end while true do pcall(f) end",
	"pcalls":      "local function f() pcall(f) end while true do f() end",
	"metamethods": "local t = setmetatable({}, {__index = function() return 1 end}) while t.x do end",
	"chains":      "local t = {x = 1} for i = 1, 90 do t = setmetatable({}, {__index = t}) end while t.x do end",
	"arguments":   "local function f(...) return f(1, ...) end f()",
	"errors":      "while true do pcall(error, 'x') end",
	"mistakes":    "local function f(a) return a.b end while true do pcall(f) end",
	"closures":    "while true do local n = 0 local f = function() n = n + 1 end end",
	"tables":      "while true do local t = {1, x = 2} end",
	"fields":      "while true do local t = {} for i = 1, 1e4 do t['k' .. i] = i end end",
	"items":       "while true do local t = {} for i = 1, 1e4 do t[i] = i end end",
	"queue":       "local t = {} for i = 0.5, 1e18 do t[i] = i t[i - 100] = nil end",
	"walks":       "local t = {} for i = 1, 1e4 do t[i .. ''] = i end while true do for k in pairs(t) do end end",
	"holes": "local t = {} for i = 1, 1e4 do t[i] = i end for i = 1, 1e4 do t[i] = nil end " +
		"while not next(t) do end",
	"joins":       "local s = ('x'):rep(1e5) while true do local t = s .. 'y' end",
	"short joins": "local s = 'x' while true do local t = s .. 'y' .. s end",
	"coercions":   "local s = '12.5' while true do local t = s + 1 .. '' end",
	"comparison":  "local a, b = ('x'):rep(1e5), ('x'):rep(1e5) while a == b and a <= b do end",
	"long keys":   "local t, k = {}, ('x'):rep(1e5) while true do t[k] = 1 end",
	"pattern":     "return ('a'):rep(100):find(('a*'):rep(20) .. 'b')",
	"near match":  "local u = 'ab' .. ('x'):rep(18) while true do u:rep(2e4):find(u:rep(1e4) .. 'z', 1, true) end",
	"commands":    "while true do redis.call('incr', 'n') end",
	"failures":    "while true do redis.pcall('nope') end",
	"sweeps":      "redis.call('setrange', 's', 1e6, 'x') while true do redis.pcall('bitcount', 's') end",
	"searches": `for i = 1, 1000 do redis.call('geoadd', 'g', i / 1000, 0, i) end
		while true do redis.pcall('geosearch', 'g', 'fromlonlat', 0, 0, 'byradius', 500, 'km', 'count', 1) end`,
}

func expectStopped(t *testing.T, m *luatest.Machine, source, want string) {
	t.Helper()
	got := m.Eval("pcall(function() " + source + " end) return 'caught'")
	if !strings.HasPrefix(got, "(error) ERR "+want) {
		t.Fatalf("got %s, want %s", got, want)
	}
}

func TestRunawaysEndDespitePcall(t *testing.T) {
	for name, source := range runaways {
		t.Run(name, func(t *testing.T) {
			m := luatest.NewMachine(t)
			m.Set("script-work-limit", "30000000")
			expectStopped(t, m, source, outOfWork)
		})
	}
	p := newPair(t)
	p.set("script-work-limit", "30000000")
	p.expect("(error) ERR "+outOfWork, "EVAL", "local t = {} for i = 1, 60 do t = {t, t} end return t", "0")
	p.expectFailure(outOfWork, 1, nearMatches)
}

func TestWhatAScriptHoldsIsBounded(t *testing.T) {
	for name, source := range map[string]string{
		"doubling":   "local s = 'x' while true do s = s .. s end",
		"rep":        "return ('x'):rep(1e12)",
		"list":       "local t = {} for i = 1, 1e9 do t[i] = i end",
		"sparse":     "local t = {} for i = 1, 1e9 do t[i * 1000] = i end",
		"strings":    "local t = {} for i = 1, 1e9 do t[i] = ('x'):rep(1e4) end",
		"closures":   "local f while true do local g = f f = function() return g end end",
		"cells":      "local f while true do local g g = f f = function() return g end end",
		"metatables": "local t = {} while true do t = setmetatable({}, t) end",
		"stack":      "local function f() local s = ('x'):rep(1e4) return f() .. s end f()",
		"arguments":  "local function f(...) return f(('x'):rep(1e4), ...) end f()",
		"iterators":  "local t = {} for i = 1, 1000 do t[i] = ('x'):rep(1e4):gmatch('x') end",
		"named":      "while true do tostring({('x'):rep(1e4)}) end",
		"ARGV":       "for i = 1, 1e9 do _G.ARGV[i] = ('x'):rep(1e4) end",
		"gsub":       "local s = ('x'):rep(1e4) s:gsub('.', function() return s:upper() end)",
		"sort": `local function f() local t = {('x'):rep(1e5), 'y'}
			table.sort(t, function(a, b) a, b, t[1] = nil f() end) end f()`,
		"json":    "local t = {} for i = 1, 60 do t = {t, t} end return cjson.encode(t)",
		"replies": "redis.call('setrange', 's', 1e6, 'x') redis.pcall('mget', 's', 's', 's', 's')",
	} {
		t.Run(name, func(t *testing.T) {
			m := luatest.NewMachine(t)
			m.Set("script-memory-limit", "2mb")
			expectStopped(t, m, source, outOfRoom)
		})
	}
}

func TestWhatAScriptDropsIsNotCounted(t *testing.T) {
	p := newPair(t)
	p.set("script-memory-limit", "2mb")
	for _, source := range []string{
		"local s = '' for i = 1, 5000 do s = s .. 'abcd' end return #s / 20000",
		"for i = 1, 1e5 do local t = {i} t.self = t end return 1",
		"local s, t = ('x'):rep(1e6), {} for i = 1, 1e4 do t[i] = s end for i = 1, 99 do s:sub(1, 1e5) end return 1",
		"local t = {} for i = 1, 50 do t[i] = ('x'):rep(2e5):sub(1, 100) end return 1",
		"for i = 1, 100 do pcall(string.gsub, ('x'):rep(1e5) .. 'y', 'y', error) end return 1",
	} {
		p.expect("(integer) 1", "EVAL", source, "0")
	}
}

func TestALimitIsReachedAtTheSamePointEverywhere(t *testing.T) {
	for want, source := range map[string]string{
		outOfWork: "while true do redis.call('incr', 'n') for i = 1, 100 do tostring(i) end end",
		outOfRoom: "local t = {} for i = 1, 1e9 do redis.call('incr', 'n') t[i % 7 .. i] = {('x'):rep(i % 999)} end",
	} {
		p := newPair(t)
		p.set("script-work-limit", "30000000")
		p.set("script-memory-limit", "2mb")
		p.run("SCRIPT", "LOAD", source)
		p.expectFailure(want, 1, source)
		first := p.run("GETDEL", "n")
		p.restart(p.replica)
		p.expectFailure(want, 1, source)
		p.expectAlike()
		if second := p.run("GET", "n"); first != second || first == "(nil)" {
			t.Fatalf("the loop ran %s times when compiled and %s when cached", first, second)
		}
	}
}

func heapBytes() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestCompiledCodeIsSmall(t *testing.T) {
	source := "local a " + strings.Repeat("a=function() end ", 30_000)
	for at, most := range map[uint32]int{level.One: 16 << 20, level.Two: 4 << 20} {
		m := luatest.NewMachine(t)
		m.Level = at
		before := heapBytes()
		if got := m.Eval(source); got != "(nil)" {
			t.Fatal(got)
		}
		if grown := heapBytes() - before; grown > most {
			t.Errorf("level %d keeps %d bytes", at, grown)
		} else {
			t.Logf("level %d keeps %d bytes", at, grown)
		}
		runtime.KeepAlive(m)
	}
}

func TestCompiledCodeIsBounded(t *testing.T) {
	m := luatest.NewMachine(t)
	dense := func(i int) string { return fmt.Sprintf("local a = %d return a%s", i, strings.Repeat("+a", 250_000)) }
	before := heapBytes()
	for i := range 8 { // of 15 MB each
		m.Do("SCRIPT", "LOAD", dense(i))
	}
	if grown := heapBytes() - before; grown > 80<<20 {
		t.Errorf("the scripts keep %d bytes", grown)
	}
	if got := m.Do("EVALSHA", sha(dense(1)), "0").String(); got != "(integer) 250001" {
		t.Errorf("a script whose code made way gives %s", got)
	}
	// With more stored than is sure to stay compiled, each run pays for compiling.
	m.Set("script-work-limit", "30000000")
	if got := m.Do("EVALSHA", sha(dense(1)), "0").String(); got != "(error) ERR "+outOfWork {
		t.Errorf("got %s", got)
	}
}

func TestCompiledCodeIsCounted(t *testing.T) {
	m := luatest.NewMachine(t)
	source := "local n = 0 " + strings.Repeat("n = n + 1 ", 1000)
	m.Eval(source)
	held := m.CodeBytes()
	m.Do("SCRIPT", "FLUSH")
	if held < len(source) || held > 10*len(source) || m.CodeBytes() != 0 {
		t.Errorf("%d bytes of source count as %d, and as %d after a flush", len(source), held, m.CodeBytes())
	}
}
