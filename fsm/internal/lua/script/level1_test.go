package script_test

import (
	"strings"
	"testing"

	"github.com/mayfly/mayfly/fsm/internal/lua/luatest"
	"github.com/mayfly/mayfly/fsm/internal/lua/vm"
	"github.com/mayfly/mayfly/fsm/level"
)

func TestLevelOneKeepsItsLimitsAndMistakes(t *testing.T) {
	p := newPair(t)
	p.setLevel(level.One)
	p.expect("(integer) 1", "EVAL", openingJump, "0")
	p.expectFailure("Script exceeded the limit of 128 MiB of allocated memory", 1,
		"for i = 1, 200 do local s = ('x'):rep(1e6) end")
	p.expect("(error) ERR stack overflow", "EVAL", "local function f() return 1 + f() end pcall(f)", "0")
	p.expectFailure("user_script:1: Script attempted to access nonexistent global variable 'os'", 1, "return os")
	p.expect("(error) ERR Error compiling script (new function): user_script:1: chunk is too complex",
		"EVAL", meanings["10,000 statements"].source, "0")

	// The first release stops this loop after as many turns.
	p.expectFailure("Script exceeded the limit of 20000000 steps", 2, `redis.call('setrange', 's', 1e6, 'x')
		while true do redis.call('incr', 'n') redis.call('bitcount', 's', 0, 1.0) redis.pcall('keys', 'x') end`)
	p.expect(`"4787"`, "GET", "n")
	p.expectAlike()
}

func TestWhatKilledTheFirstReleaseEndsAtLevelOne(t *testing.T) {
	m := luatest.NewMachine(t)
	m.Level = level.One
	for _, c := range [][2]string{
		{breakAfterLoop, "(error) ERR " + vm.BugText},
		{nearMatches, "(nil)"},
		{"return 'alive'", `"alive"`},
	} {
		if got := m.Eval(c[0]); got != c[1] {
			t.Errorf("%s: got %s, want %s", c[0], got, c[1])
		}
	}
}

func TestWhatLevelOneStoredRunsAtLevelTwo(t *testing.T) {
	const notLua = "local n = 1;; return n"
	library := func(name, topLevel, body string) string {
		return "#!lua name=" + name + "\n" + topLevel +
			" redis.register_function('" + name + "', function() " + body + " end)"
	}
	// Its top level registers miscompiled1 at level 1, and miscompiled3 by Lua's rules.
	shifting := library("shifting", strings.Replace(openingJump, "return n",
		"redis.register_function('miscompiled' .. n, function() return n end)", 1), "return 'found'")
	p := newPair(t)
	p.setLevel(level.One)
	p.expect(`"`+sha(notLua)+`"`, "SCRIPT", "LOAD", notLua)
	p.expect("(integer) 1", "EVAL", openingJump, "0")
	p.expect(`"lax"`, "FUNCTION", "LOAD", library("lax", "", notLua))
	p.expect(`"jumping"`, "FUNCTION", "LOAD", library("jumping", "", openingJump))
	p.expect(`"shifting"`, "FUNCTION", "LOAD", shifting)
	p.expect("(integer) 1", "FCALL", "jumping", "0")
	p.restart(p.replica)
	listed := p.run("FUNCTION", "LIST")

	p.setLevel(level.Two)
	for range 2 {
		p.expect(listed, "FUNCTION", "LIST")
		p.expect("(integer) 1", "EVALSHA", sha(notLua), "0")
		p.expect("(integer) 1", "FCALL", "lax", "0")
		p.expect("(integer) 3", "EVALSHA", sha(openingJump), "0")
		p.expect("(integer) 3", "FCALL", "jumping", "0")
		p.expect(`"found"`, "FCALL", "shifting", "0")
		p.expect("(error) ERR the library's top level does not register this function; "+
			"load it again with FUNCTION LOAD REPLACE", "FCALL", "miscompiled1", "0")
		p.expectAlike()
		p.restart(p.origin)
	}

	p.expect(`"shifting"`, "FUNCTION", "LOAD", "REPLACE", shifting)
	p.restart(p.origin)
	p.expect("(integer) 3", "FCALL", "miscompiled3", "0")
	p.expect("OK", "SCRIPT", "FLUSH")
	p.expect("(error) ERR Error compiling script (new function): user_script:1: unexpected symbol near ';'",
		"EVAL", notLua, "0")
	p.expectAlike()
}
