package luatest

const (
	words    = "local s = ('the quick brown fox, 12345; '):rep(40) "
	document = `local v = {id = 12345, name = 'a user', score = 1.25, tags = {'one', 'two', 'three'}, ok = true} `
)

// Workloads are ordinary loops, each of which takes Redis some tens of milliseconds.
var Workloads = map[string]string{
	"empty loop": "for i = 1, 1e7 do end",
	"arithmetic": "local x = 0 for i = 1, 3e6 do x = (x + i * 2) % 1000 end",
	"conditions": "local i, n = 0, 0 while i < 3e6 do i = i + 1 if i > n and n ~= 5 then n = i end end",
	"calls":      "local function fib(n) if n < 2 then return n end return fib(n - 1) + fib(n - 2) end fib(27)",
	"closures":   "for i = 1, 3e5 do local f = function() return i end f() end",
	"methods": "local C = {} C.__index = C function C:add(n) self.n = self.n + n end " +
		"local o = setmetatable({n = 0}, C) for i = 1, 1e6 do o:add(1) end",
	"varargs": "local function f(...) return select('#', ...) end for i = 1, 5e5 do f(i, i, i) end",
	"pcall":   "for i = 1, 5e5 do pcall(type, i) end",
	"errors":  "for i = 1, 1e5 do pcall(error, 'x') end",
	"items":   "local t, n = {}, 0 for i = 1, 1e6 do t[#t + 1] = i end for i = 1, #t do n = n + t[i] end",
	"sieve": "local t = {} for i = 1, 1e6 do t[i] = true end " +
		"for i = 2, 30 do for j = i, 1e6, i do t[j] = false end end",
	"small tables": "for i = 1, 2e5 do local t = {i, x = i, y = i} end",
	"fields":       "local t = {} for i = 1, 1e5 do t['key:' .. i] = i end",
	"counting": "local t, k = {}, {'a', 'bb', 'ccc'} " +
		"for i = 1, 1e6 do local w = k[i % 3 + 1] t[w] = (t[w] or 0) + 1 end",
	"ipairs": "local t = {} for i = 1, 1e3 do t[i] = i end for i = 1, 1e3 do for _ in ipairs(t) do end end",
	"pairs":  "local t = {} for i = 1, 1e3 do t['k' .. i] = i end for i = 1, 1e3 do for _ in pairs(t) do end end",
	"queue": "local t = {} for i = 1, 500 do t[i] = i end " +
		"for i = 1, 1e4 do table.insert(t, table.remove(t, 1)) end",
	"sort": "local t = {} for i = 1, 1e5 do t[i] = i * 7919 % 100003 end table.sort(t)",
	"sort by": "local t = {} for i = 1, 3e4 do t[i] = i * 7919 % 30011 end " +
		"table.sort(t, function(a, b) return a > b end)",
	"appending":    "local s = '' for i = 1, 1e4 do s = s .. 'abcdefgh' end",
	"joins":        "local a = 'user' for i = 1, 5e5 do local s = a .. ':' .. a end",
	"table.concat": "local t = {} for i = 1, 1e3 do t[i] = 'word' end for i = 1, 1e3 do table.concat(t, ',') end",
	"tostring":     "for i = 1, 1e5 do tonumber(tostring(i / 8)) end",
	"format":       "for i = 1, 1e5 do string.format('%s:%d:%.2f', 'k', i, i / 8) end",
	"bytes":        words + "for i = 1, 300 do for j = 1, #s do s:byte(j) s:sub(j, j + 1) end end",
	"find":         words + "for i = 1, 5e4 do s:find('fox!', 1, true) end",
	"gmatch":       words + "for i = 1, 1e3 do for w in s:gmatch('%a+') do end end",
	"match":        words + "for i = 1, 2e5 do s:match('^(.-),%s*([^;]+)') end",
	"gsub":         words + "for i = 1, 1e3 do s:gsub('%s', '_') end",
	"upper":        words + "for i = 1, 2e4 do s:upper() end",
	"math":         "for i = 1, 5e5 do math.max(math.floor(i / 3), math.abs(i)) end",
	"powers":       "for i = 1, 2e5 do local x = math.log(i) + math.exp(-i / 1e5) + i ^ 0.3 + math.sin(i) end",
	"bit":          "local x = 1 for i = 1, 5e5 do x = bit.bxor(x, bit.lshift(x, 3)) end",
	"cjson":        document + "for i = 1, 2e4 do cjson.decode(cjson.encode(v)) end",
	"cmsgpack":     document + "for i = 1, 2e4 do cmsgpack.unpack(cmsgpack.pack(v)) end",
	"sha1hex":      "for i = 1, 1e5 do redis.sha1hex('some text') end",
}
