package script_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/fsm/internal/lua/luatest"
)

const (
	breakAfterLoop = "local seen = 0; for i = 1, 2 do seen = seen + 1 end for _ in pairs({1}) do break end return seen"
	openingJump    = "local n = 0; while true do if false then n = 100 end " +
		"n = n + 1; if n > 2 then break end end return n"
)

func numbered(format string, n int) string {
	var b strings.Builder
	for i := range n {
		fmt.Fprintf(&b, format, i)
	}
	return b.String()
}

// meanings are what the generated programs leave out, and what level 1 got wrong. The
// transcript scripts-language.txt has the texts of errors.
var meanings = map[string]struct{ source, want string }{
	"a break after a loop":          {breakAfterLoop, "(integer) 2"},
	"a loop that opens with a jump": {openingJump, "(integer) 3"},
	"a capture before a break": {"local f for i=1,3 do if i==2 then local x=42 f=function() return x end " +
		"break end end local a,b,c,d,e,g=1,2,3,4,5,6 return f()", "(integer) 42"},
	"goto is a name":    {"local t = {goto = 3} return t.goto", "(integer) 3"},
	"10,000 statements": {"local a=1 " + strings.Repeat("a=a+1 ", 10_000) + "return a", "(integer) 10001"},
	"a long sum":        {"local a=1 return a" + strings.Repeat("+a", 200_000), "(integer) 200001"},
	"a long chain of fields and calls": {"local t = {n = 7} t.t = t function t:f() return self end return t" +
		strings.Repeat(".t:f()", 20_000) + ".n", "(integer) 7"},
	"a long or": {"local a, b = false, 5 if a" + strings.Repeat(" or a", 20_000) + " then return 0 end return a" +
		strings.Repeat(" or a", 20_000) + " or b", "(integer) 5"},
	"many constants": {"local t = {" + numbered("%d.5,", 30_000) + "} " +
		"if t[30000] == 29999.5 and t[1] < 77777 then return #t end", "(integer) 30000"},
	"200 locals": {numbered("local a%[1]d = %[1]d ", 200) + "return a199 + a0", "(integer) 199"},
	"deep recursion": {"local function f(n) if n == 0 then return 0 end return 1 + f(n - 1) end return f(15000)",
		"(integer) 15000"},
	"a million tail calls": {"local function f(n) if n == 0 then return 'end' end return f(n - 1) end return f(1e6)",
		`"end"`},
	"a stack that moves under a join": {`local function deep(n) return n > 0 and deep(n - 1) + 0 or 0 end
		local o = setmetatable({}, {__concat = function() return deep(2000) end})
		return 'a' .. 'b' .. o .. 'c'`, `"ab0"`},
	"zero as a key": {"local t, z = {}, 0 t[z] = 1 t[-z] = 2 return {t[z], next(t, z)}", "[2]"},
	"fields removed during a walk": {`local t, n = {}, 0 for i = 1, 100 do t['k' .. i] = i end
		for k, v in pairs(t) do t[k] = nil for _ in pairs(t) do end n = n + v end return {n, next(t)}`, "[5050]"},
	"items after keyed items": {"return {[1] = 'x', [3] = 'y', [4] = 4, unpack{1, 2, 3}}", "[1, 2, 3, 4]"},
}

func TestMeanings(t *testing.T) {
	for name, c := range meanings {
		if got := luatest.NewMachine(t).Eval(c.source); got != c.want {
			t.Errorf("%s: got %.200s, want %s", name, got, c.want)
		}
	}
}

func TestOversizedSourcesAndReplies(t *testing.T) {
	p := newPair(t)
	const notCompiled = "(error) ERR Error compiling script (new function): user_script:1: "
	p.expect("(error) ERR the script is longer than 512 KiB", "EVAL", strings.Repeat(" ", 600_000), "0")
	for _, opening := range []string{"return {", "x = (", "do ", "x = -", "f(function() ", "x = a .."} {
		source := opening + strings.Repeat(" "+strings.TrimPrefix(strings.TrimPrefix(opening, "return"), "x ="), 5000)
		p.expect(notCompiled+"chunk has too many syntax levels", "EVAL", source, "0")
	}
	p.expect(notCompiled+"function or expression too complex", "EVAL", "type("+numbered("%d,", 300)+"0)", "0")
	p.expect("(error) ERR reached lua stack limit", "EVAL", "local t = {} t[1] = t return t", "0")
	p.expectFailure("unknown error", 1, "error({})")
}
