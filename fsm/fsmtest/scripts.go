package fsmtest

import (
	"crypto/sha1"
	"fmt"

	"github.com/mayfly/mayfly/fsm/rdb"
)

// scripts take one key and two arguments.
var scripts = []string{
	"return redis.call('get', KEYS[1])",
	"return {redis.pcall('incrby', KEYS[1], ARGV[1]), redis.call('type', KEYS[1])}",
	"if redis.call('get', KEYS[1]) == ARGV[1] then return redis.call('del', KEYS[1]) end return 0",
	"redis.call('set', KEYS[1], ARGV[1]) error(ARGV[2] and 'after a write')",
	"redis.setresp(3) return {redis.call('mget', KEYS[1], KEYS[1]), {double = #ARGV / 4}, ARGV[1] == ARGV[2]}",
	"#!lua flags=no-writes\nreturn {pcall(redis.call, 'strlen', KEYS[1])}",
	"#!lua\nreturn redis.call('append', KEYS[1], table.concat(ARGV, ':'))",
	"local s = table.concat(ARGV) return {s:upper(), s:reverse(), redis.sha1hex(s), {s:find('%d+')}, " +
		"s:gsub('(%a)(%w?)', '%2%1')}",
	"redis.call('select', 1) return redis.call('exists', KEYS[1])",
}

// unrepeatable scripts store what Redis would not give twice.
var unrepeatable = []string{
	"return redis.call('set', KEYS[1], math.random() .. redis.call('time')[2] .. tostring({}))",
	"local t, s = {}, '' for i = 1, 20 do t[i .. 'k'] = i end " +
		"for k in pairs(t) do s = s .. k end return redis.call('set', KEYS[1], s)",
	"return redis.call('set', KEYS[1], redis.call('publish', 'news', 'x') .. collectgarbage('count'))",
}

const libraryFormat = `#!lua name=%[1]s
local function read(keys) return redis.call('get', keys[1]) end
redis.register_function{function_name = 'read_%[1]s', callback = read, flags = {'no-writes'}}
redis.register_function('write', function(keys, args) return redis.call('append', keys[1], args[1] or %[2]d) end)`

// counting keeps a variable between calls in Redis, and must not here.
const counting = `#!lua name=counting
local calls = 0
redis.register_function('count', function(keys) calls = calls + 1 return redis.call('incrby', keys[1], calls) end)`

func init() {
	register(family{
		name: "scripts",
		words: map[string]word{
			"script":       func(g *Generator) string { return g.pick(scripts...) },
			"unrepeatable": func(g *Generator) string { return g.pick(unrepeatable...) },
			"sha": func(g *Generator) string {
				return fmt.Sprintf("%x", sha1.Sum([]byte(g.pick(scripts...))))
			},
			"library": func(g *Generator) string {
				return fmt.Sprintf(libraryFormat, g.pick("one", "two"), g.rand.IntN(3))
			},
			"libraries": func(g *Generator) string {
				return string(rdb.AppendFunctions(nil, [][]byte{[]byte(words["library"](g))}))
			},
			"json-script":    func(g *Generator) string { return g.pick(jsonScripts...) },
			"number-script":  func(g *Generator) string { return g.pick(numberScripts...) },
			"pattern-script": func(g *Generator) string { return g.pick(patternScripts...) },
			"json":           damagedJSON,
			"lua-number":     luaNumber,
			"lua-pattern":    luaPattern,
			"counting":       func(*Generator) string { return counting },
		},
		rules: []rule{
			{syntax: "EVAL <script> 1 <string> <value> <value>", intact: 1, weight: 60},
			{syntax: "EVAL <unrepeatable> 1 <string>", intact: 1, own: true, random: true, weight: 20},
			{syntax: "EVAL <json-script> 1 <string> <json>", intact: 4, weight: 30},
			{syntax: "EVAL <number-script> 0 <lua-number> <lua-number>", intact: 4, weight: 30},
			{syntax: "EVAL <pattern-script> 0 <value> <lua-pattern>", intact: 4, weight: 20},
			{syntax: "EVALSHA <sha> 1 <string> <value> <value>", weight: 40},
			// Redis stores what EVAL_RO is given, so the flush makes the two alike again.
			{syntax: "EVAL_RO <script> 1 <string> <value> <value> ; SCRIPT FLUSH", intact: 1, weight: 5},
			{syntax: "EVALSHA_RO <sha> 1 <string> <value> <value>"},
			{syntax: "SCRIPT LOAD <script>", intact: 2},
			{syntax: "SCRIPT EXISTS <sha>..."},
			{syntax: "SCRIPT FLUSH [SYNC|ASYNC]", weight: 1},
			{syntax: "SCRIPT KILL", weight: 1},
			{syntax: "SCRIPT DEBUG NO", intact: 2, weight: 1},

			{syntax: "FUNCTION LOAD [REPLACE] <library>", intact: 1},
			{syntax: "FUNCTION LOAD REPLACE <counting> ; FCALL count 1 counter", own: true, weight: 3},
			{syntax: "FCALL count 1 <string>", own: true},
			{syntax: "FCALL (read_one|read_two|write|WRITE) 1 <string> [<value>]", weight: 30},
			{syntax: "FCALL_RO (read_one|read_two|write) 1 <string>"},
			{syntax: "FUNCTION DELETE (one|two)", weight: 3},
			{syntax: "FUNCTION FLUSH [SYNC|ASYNC]", weight: 1},
			{syntax: "FUNCTION LIST [LIBRARYNAME o*] [WITHCODE]", weight: 3, agree: sameCount},
			{syntax: "FUNCTION STATS", weight: 3},
			{syntax: "FUNCTION KILL", weight: 1},
			{syntax: "FUNCTION DUMP", weight: 1, agree: sameKind},
			{syntax: "FUNCTION RESTORE <libraries> [FLUSH|APPEND|REPLACE]", weight: 5},
		},
	})
}

// sameCount suits lists whose order, at every depth, is that of Redis's hash tables.
func sameCount(want, got Reply) bool { return len(want.Items) == len(got.Items) }

var (
	jsonScripts = []string{
		"redis.call('set', KEYS[1], cjson.encode(cjson.decode(ARGV[1]))) return redis.call('get', KEYS[1])",
		"return cmsgpack.pack(cjson.decode(ARGV[1]))",
		"local s = cmsgpack.pack({cjson.decode(ARGV[1])}) return {cmsgpack.unpack(s), " +
			"pcall(cmsgpack.unpack, s:sub(1, -2))}",
	}
	numberScripts = []string{
		"local a, b = ARGV[1] + 0, ARGV[2] + 0 return {a .. '', tostring(a * b), cjson.encode({a - b}), " +
			"cmsgpack.pack(a, b), a, a < b}",
		"local a, b = ARGV[1], ARGV[2] return {bit.bxor(a, b), bit.tohex(a), bit.rol(a, b), " +
			"struct.pack('>i3<dH', a, b, b)}",
		"return string.format('%d %5.2f %g %e %s', ARGV[1], ARGV[2], ARGV[1], ARGV[2], ARGV[1] % 7)",
	}
	patternScripts = []string{
		"return {string.match(ARGV[1], ARGV[2])}", "return {string.gsub(ARGV[1], ARGV[2], '<%1>', 5)}",
	}
)

func luaNumber(g *Generator) string {
	edge := g.pick("31", "32", "127", "128", "255", "256", "32768", "65536", "2147483648", "4294967296", "1e14", "1e15",
		"9007199254740993", "0.1", "1.5", "1e-5", "123456.789", "0x1F")
	return g.pick("", "-") + g.pick(edge, edge, g.between(1, 70000))
}

// jsonValue gives objects one key at most, since Redis orders keys by hash.
func jsonValue(g *Generator, depth int) string {
	switch {
	case depth < 4 && g.oneIn(3):
		return "[" + jsonValue(g, depth+1) + g.pick(",", " , ") + jsonValue(g, depth+1) + "]"
	case depth < 4 && g.oneIn(4):
		return `{"key":` + jsonValue(g, depth+1) + "}"
	}
	return g.pick(luaNumber(g), "true", "false", "null", "[]", "{}", `""`, `"a/b\n\u0000"`, `"\ud83d\ude00\u00e9"`,
		"\"\xff\x7f\"")
}

func damagedJSON(g *Generator) string {
	text := jsonValue(g, 0)
	if at := g.rand.IntN(len(text)); g.oneIn(3) {
		return text[:at] + g.pick("", ",", `"`, `\`, "]", "-", "e", " ") + text[at+1:]
	}
	return text
}

func luaPattern(g *Generator) (pattern string) {
	for range 1 + g.rand.IntN(4) {
		pattern += g.pick(".", "%a", "%d", "%W", "[a-m]", "[^%d]", "(%w+)", "(.-)", "()", "%1", "^", "$",
			"%f[%a]", "(", "[")
		pattern += g.pick("", "", "*", "+", "-", "?")
	}
	return pattern
}
