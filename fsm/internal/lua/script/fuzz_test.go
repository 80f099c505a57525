package script_test

import (
	"strings"
	"testing"

	"github.com/mayfly/mayfly/fsm/internal/lua/luatest"
	"github.com/mayfly/mayfly/fsm/internal/lua/vm"
)

// fuzz checks that no input makes Go panic, which a script would report as a failure.
func fuzz(f *testing.F, seeds []string, command func(input string) []string) {
	for _, seed := range seeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, input string) {
		m := luatest.NewMachine(t)
		m.Set("script-work-limit", "3000000")
		if got := m.Do(command(input)...); got.Kind == '-' && strings.HasPrefix(got.Text, "ERR "+vm.BugText) {
			t.Fatal(got)
		}
	})
}

func withInput(source string) func(string) []string {
	return func(input string) []string { return []string{"EVAL", source, "0", input} }
}

// FuzzSource covers the lexer, the parser, the compiler and the interpreter.
func FuzzSource(f *testing.F) {
	seeds := []string{
		"#!lua flags=no-writes\nreturn 1",
		"local a, b = {1, x = 2, ...}, -2^3 for k, v in pairs(a) do a[k], b = v .. 'x', #a % 2 end return a, b",
		"--[=[ x ]=] local function f(a, ...) repeat local x = a until x return f, arg end " +
			"return f 'a\\10' {0x1, [[b]]}",
	}
	for seed := range uint64(10) {
		seeds = append(seeds, luatest.Program(seed))
	}
	for _, c := range meanings {
		seeds = append(seeds, c.source[:min(len(c.source), 500)])
	}
	fuzz(f, seeds, func(input string) []string { return []string{"EVAL", input, "0"} })
}

func FuzzLibrary(f *testing.F) {
	const seed = "#!lua name=a\nredis.register_function{function_name = 'f', callback = type, flags = {'no-writes'}}"
	fuzz(f, []string{seed}, func(input string) []string { return []string{"FUNCTION", "LOAD", input} })
}

func FuzzJSON(f *testing.F) {
	fuzz(f, []string{`{"a":[1,-2e3,0x1,null,"\ud83d\ude00\n"]}`},
		withInput("return cjson.encode(cjson.decode(ARGV[1]))"))
}

func FuzzMessagePack(f *testing.F) {
	fuzz(f, []string{"\x82\xa1a\x92\xd1\xff\x00\xc0\x01\xca\x00\x00\x00\x00"},
		withInput("return cmsgpack.pack(cmsgpack.unpack(ARGV[1]))"))
}

func FuzzFormats(f *testing.F) {
	fuzz(f, []string{"^(%a+)[^%d-]-%b()%f[%w]%1$", "%-5.2f %q %c", "!4>i3Bc0sxd"}, withInput(`
		local f, s = ARGV[1], 'ab (c) 12\0\3 ab'
		return {{pcall(string.gsub, s, f, f)}, {pcall(string.format, f, 1, 2, 3)},
			{pcall(struct.unpack, f, s)}, {pcall(struct.pack, f, 1, 2, 3)}}`))
}
