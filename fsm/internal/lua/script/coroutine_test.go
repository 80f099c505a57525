package script_test

import (
	"strings"
	"testing"
)

func TestCoroutinesAndLoadedCodeStayWithinTheLimits(t *testing.T) {
	const deep = "local function deep(n) if n == 0 then coroutine.yield() else deep(n - 1) end end "
	for source, want := range map[string]string{
		"coroutine.resume(coroutine.create(function() while true do end end))": "more work",
		"while true do loadstring('return 1') end":                             "more work",
		"load(function() return '--' end) return 'refused'":                    "refused",

		// What is held counts, wherever it is.
		"local t = {} while true do t[#t + 1] = coroutine.create(function() end) end":      "more memory",
		"local t = {} while true do t[#t + 1] = loadstring('return function() end')() end": "more memory",
		deep + "local t = {} for i = 1, 50 do t[i] = coroutine.wrap(deep) t[i](2000) end":  "more memory",
		"local function f() local s = ('x'):rep(1e5) coroutine.wrap(f)() return s end f()": "more memory",
		`local t = {} for i = 1, 50 do
			t[i] = coroutine.wrap(function() local s = ('x'):rep(1e5) coroutine.yield() end) t[i]()
		end`: "more memory",

		// What has been dropped does not.
		"for i = 1, 2000 do coroutine.wrap(function() coroutine.yield() end)() loadstring('') end return 'ok'": "ok",
	} {
		p := newPair(t)
		p.set("script-work-limit", "100000000")
		p.set("script-memory-limit", "2mb")
		if got := p.run("EVAL", source, "0"); !strings.Contains(got, want) {
			t.Errorf("%s: got %.200s, want %s", source, got, want)
		}
		p.expect("(nil)", "EVAL", "return coroutine.running()", "0")
		p.expectAlike()
	}
}
