package luatest

import "strings"

// largeValues are the names that a case may use, each with the code that makes it.
var largeValues = [][2]string{
	{"TEXT", "('ab c'):rep(25000)"},
	{"TWIN", "('ab c'):rep(25000)"},
	{"DIGITS", "('1'):rep(100000)"},
	{"SPACES", "(' '):rep(100000) .. 1"},
	{"ZEROS", "('\\0'):rep(100000)"},
	{"LIST", "{} for i = 1, 7000 do LIST[i] = i * 7919 % 251 end"},
	{"WORDS", "{} for i = 1, 3000 do WORDS[i] = 'w' .. i * 7919 % 3001 end"},
	{"FIELDS", "{} for i = 1, 3000 do FIELDS['k' .. i] = i + 0.25 end"},
	{"HOLES", "{} for i = 1, 20000 do HOLES[i] = i end for i = 1, 20000 do HOLES[i] = nil end"},
	{"JSON", `'[' .. ('{"a":-1.5,"b":"x\\n","c":[0,12,true]},'):rep(1000) .. '1]'`},
	{"PACKED", "cmsgpack.pack(1, 'abc', {1.5}):rep(2000)"},
	{"YIELDER", "coroutine.create(function(...) while true do coroutine.yield(...) end end)"},
	{"NOTHING", "function() end"},
}

// LibraryScript returns a script that calls a library function, between two other pieces of code.
func LibraryScript(function, arguments, before, after string) string {
	var script strings.Builder
	for _, v := range largeValues {
		if strings.Contains(arguments, v[0]) {
			script.WriteString("local " + v[0] + " = " + v[1] + "\n")
		}
	}
	if arguments != "" {
		function += ", "
	}
	return script.String() + before + " pcall(" + function + arguments + ") " + after
}

var (
	numbers    = []string{"0.7, 3", "DIGITS, SPACES"}
	angles     = []string{"0.7", "1e300", "DIGITS"}
	manyValues = []string{"unpack(LIST)", "DIGITS, SPACES"}
	texts      = []string{"TEXT"}
	nothing    = []string{""}
	patterns   = []string{
		"TEXT, 'c.-z'", "TEXT, '[%d%pq-z]'", "TEXT, '(%a+) (%a)'", "TEXT, '%bac'", "TEXT, '^(.*)%1z'", "TEXT, '%f[z]'",
		"TEXT, TWIN", "'b', '[' .. DIGITS .. ']'",
	}
	options  = []string{"", "DIGITS"}
	commands = []string{"'echo', TEXT", "'ping', unpack(LIST)", "TEXT", "'set', 'k', 1.5"}
)

// LibraryCases holds, for every function that a script can reach, the arguments that make it work hardest.
var LibraryCases = map[string][]string{
	"assert": {"unpack(LIST)", "false, TEXT"}, "collectgarbage": {"TEXT", "'count'"}, "gcinfo": nothing,
	"error": {"TEXT", "'x', 1e9", "{}"}, "getmetatable": {"FIELDS", "TEXT"}, "setmetatable": {"LIST, FIELDS"},
	"ipairs": {"LIST"}, "pairs": {"FIELDS"}, "next": {"HOLES", "FIELDS, TEXT", "FIELDS, 'k7'"},
	"pcall": {"NOTHING, unpack(LIST)", "unpack, LIST"}, "xpcall": {"error, NOTHING", "NOTHING, NOTHING"},
	"rawequal": {"TEXT, TWIN"}, "rawget": {"FIELDS, TEXT"}, "rawset": {"FIELDS, TEXT, 1"},
	"select": {"2, unpack(LIST)", "SPACES"}, "type": texts, "unpack": {"LIST", "FIELDS, 1, 7000", "HOLES"},
	"tonumber": {"DIGITS", "SPACES", "TEXT", "DIGITS, 2", "'1e-320'", "'2.4e-324'", "'0.1'", "'x'",
		"'1.00000000000000011102230246251565404236316680908203125e-200'", "'0x' .. DIGITS"},
	"tostring": {"TEXT", "1e-310", "0.1", "12", "FIELDS"}, "os.clock": nothing,
	"loadstring": {"''", "TEXT", "'return {' .. ('1,'):rep(5000) .. '}'", "'', TEXT"},
	"load":       {"NOTHING", "function() return TEXT end", "function() return (' '):rep(50) end"},

	"coroutine.create": {"NOTHING"}, "coroutine.wrap": {"NOTHING"}, "coroutine.running": nothing,
	"coroutine.status": {"YIELDER"}, "coroutine.yield": {"unpack(LIST)"},
	"coroutine.resume": {"YIELDER", "YIELDER, unpack(LIST)", "coroutine.create(NOTHING), unpack(LIST)"},

	"string.byte": {"TEXT, 1, 7000"}, "string.char": {"unpack(LIST)"}, "string.len": texts,
	"string.lower": texts, "string.upper": texts, "string.reverse": texts, "string.sub": {"TEXT, 2", "TEXT, 2, 3"},
	"string.rep": {"'x', 1e6", "TEXT, 5", "'', 1e9"},
	"string.format": {"TEXT", "'%s %5s', TEXT, TEXT", "'%q', ZEROS", "'%.99f', 1e308", "'%.99e', 1e-308",
		"'%.2f', 12.5",
		"('%d'):rep(7000), unpack(LIST)", "('%5x'):rep(7000), unpack(LIST)", "('%%'):rep(50000)", "'%' .. DIGITS, 1"},
	"string.find": append([]string{"TEXT, 'z', 1, true", "DIGITS, '12', 1, true", "TEXT .. TEXT, TEXT .. 'z', 1, true"},
		patterns...),
	"string.match": patterns, "string.gmatch": {"TEXT, TWIN"}, "string.gfind": {"TEXT, TWIN"},
	"string.gsub": {"TEXT, '.', '%0%0'", "TEXT, '%a+', NOTHING", "TEXT, '.', FIELDS", "TEXT, '', ''", "'a', 'a', TEXT",
		"TEXT, '()', '%1'"},

	"table.concat": {"LIST, ','", "WORDS", "{TEXT, TEXT}, TEXT"}, "table.getn": {"HOLES"},
	"table.foreach": {"FIELDS, NOTHING", "HOLES, NOTHING"}, "table.foreachi": {"LIST, NOTHING"},
	"table.insert": {"LIST, 1, 0", "LIST, 0", "FIELDS, -5000, 0"}, "table.remove": {"{unpack(LIST)}, 1", "HOLES"},
	"table.maxn": {"FIELDS", "HOLES"},
	"table.sort": {"{unpack(LIST)}", "{unpack(WORDS)}", "LIST, NOTHING", "{TEXT, TWIN, TEXT, TWIN}"},

	"math.abs": numbers, "math.ceil": numbers, "math.floor": numbers, "math.sqrt": numbers, "math.deg": numbers,
	"math.rad": numbers, "math.frexp": numbers, "math.ldexp": numbers, "math.modf": numbers, "math.exp": numbers,
	"math.log": numbers, "math.log10": numbers, "math.pow": numbers, "math.acos": numbers, "math.asin": numbers,
	"math.atan": numbers, "math.atan2": numbers, "math.cosh": numbers, "math.sinh": numbers, "math.tanh": numbers,
	"math.sin": angles, "math.cos": angles, "math.tan": angles, "math.max": manyValues, "math.min": manyValues,
	"math.fmod": {"1e308, 3e-308", "1e9, 7"}, "math.mod": {"1e308, 3e-308"},
	"math.random": {"", "SPACES"}, "math.randomseed": {"1", "SPACES"},

	"bit.band": manyValues, "bit.bor": manyValues, "bit.bxor": manyValues, "bit.tobit": numbers, "bit.bnot": numbers,
	"bit.bswap": numbers, "bit.lshift": numbers, "bit.rshift": numbers, "bit.arshift": numbers, "bit.rol": numbers,
	"bit.ror": numbers, "bit.tohex": numbers,

	"cjson.encode": {"TEXT", "ZEROS", "LIST", "FIELDS", "HOLES", "{{}, {{}}, {a = true}}"},
	"cjson.decode": {"JSON", "SPACES", "DIGITS", `'"' .. TEXT .. '"'`, "'[' .. ('0x1p1,'):rep(5000) .. '1]'",
		"'[' .. ('1e5,'):rep(5000) .. '1]'", `'"' .. ('\\u00e9'):rep(5000) .. '"'`, "('['):rep(999)"},
	"cjson.encode_sparse_array": options, "cjson.encode_max_depth": options, "cjson.decode_max_depth": options,
	"cjson.encode_number_precision": options, "cjson.encode_keep_buffer": options,
	"cjson.encode_invalid_numbers": options, "cjson.decode_invalid_numbers": options,

	"cmsgpack.pack": {"TEXT", "LIST", "FIELDS", "HOLES"}, "cmsgpack.unpack": {"PACKED", "ZEROS", "('\\145'):rep(3000)"},
	"cmsgpack.unpack_one": {"PACKED, 1"}, "cmsgpack.unpack_limit": {"PACKED, 5000"},
	"struct.pack":   {"('i32'):rep(7000), unpack(LIST)", "'sc0', TEXT, TEXT", "('x'):rep(50000)"},
	"struct.unpack": {"('i8'):rep(7000), TEXT", "'s', TEXT", "'c99999', TEXT", "('x'):rep(50000), TEXT"},
	"struct.size":   {"('i8'):rep(7000)", "'c' .. DIGITS"},

	"redis.call": commands, "redis.pcall": commands, "redis.acl_check_cmd": {"'del', unpack(WORDS)", "'get', TEXT"},
	"redis.sha1hex": {"TEXT", "'x'"}, "redis.error_reply": texts, "redis.status_reply": texts,
	"redis.log": {"SPACES, TEXT"}, "redis.setresp": {"SPACES"}, "redis.set_repl": {"SPACES"},
	"redis.replicate_commands": nothing, "redis.breakpoint": nothing, "redis.debug": texts,
}
